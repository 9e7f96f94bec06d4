//! Stored objects at one revision, as the resolver sees them.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};

use apiserver::storage::{self, Collection, Freshness, MarkerPrecondition, WatchStart};
use machinery::encoded::{self, Encoded, Revision};
use machinery::kinds::Kinds;
use machinery::selector::Filter;
use oam::effects::name_conflicts::Index;
use oam::resolve::{self, Capability, DefinitionKind, Definitions, Library, Role, Use};
use parking_lot::Mutex;
use serde_json::Value;

use super::ResolverInputs;
use super::read_set::Query;

/// The version of each collection of definitions. Two snapshots have equal versions only if they have the same
/// definitions.
pub type DefinitionsVersion = Vec<u64>;

#[derive(Clone)]
pub struct Snapshot {
    inputs: Arc<ResolverInputs>,
    stored: storage::Snapshot,
    version: OnceLock<DefinitionsVersion>,
    /// The queries that the snapshot has answered, or `None` if it does not record them.
    queries: Option<Arc<Mutex<HashSet<Query>>>>,
}

impl Snapshot {
    pub(super) fn new(inputs: Arc<ResolverInputs>, stored: storage::Snapshot) -> Self {
        Snapshot { inputs, stored, version: OnceLock::new(), queries: None }
    }

    /// Makes the snapshot record the queries that a check of rights can depend on. Lists of names are not recorded,
    /// because they serve only hints and warnings.
    pub(super) fn recording(self) -> Self {
        Snapshot { queries: Some(Arc::default()), ..self }
    }

    fn record(&self, query: impl FnOnce() -> Query) {
        if let Some(queries) = &self.queries {
            queries.lock().insert(query());
        }
    }

    pub(super) fn take_queries(&self) -> HashSet<Query> {
        self.queries.as_ref().map(|queries| std::mem::take(&mut *queries.lock())).unwrap_or_default()
    }

    /// Returns the stored objects from which a query is answered.
    pub(super) fn answer(&self, query: &Query) -> Vec<Arc<Encoded>> {
        match query {
            Query::Object { kind, namespace, name } => Vec::from_iter(self.find(kind, namespace, name)),
            Query::Definitions { namespace } => self.stored_definitions(namespace),
            Query::Mentioning { kind, namespace, mention } => {
                let Some(collection) = self.inputs.collections.get(kind.as_str()) else { return Vec::new() };
                self.stored.tagged(collection, namespace.as_deref(), mention).collect()
            }
        }
    }

    pub(super) fn inputs(&self) -> &Arc<ResolverInputs> {
        &self.inputs
    }

    pub fn revision(&self) -> Revision {
        self.stored.revision
    }

    pub(super) fn precondition(&self) -> MarkerPrecondition {
        self.stored.precondition.clone()
    }

    pub fn definitions_version(&self) -> DefinitionsVersion {
        self.definition_collections().map(|collection| self.stored.version(collection)).collect()
    }

    /// Resolves once the definitions or the packages, in any namespace, may differ from this snapshot's.
    pub async fn capabilities_changed(self) -> Result<(), storage::Error> {
        let collections: Vec<&Collection> =
            self.definition_collections().chain([&self.inputs.packages.objects]).collect();
        let start = WatchStart::Now(Freshness::Cached);
        let watches: Vec<_> = collections.iter().map(|each| each.watch(Filter::default(), start)).collect();
        let mut watches = futures::future::try_join_all(watches).await?;
        let now = self.inputs.snapshot(Freshness::Cached).await?.stored;
        if collections.iter().all(|each| now.version(each) == self.stored.version(each)) {
            drop(now);
            // A long wait must not keep replaced objects alive.
            drop(self);
            let _ = futures::future::select_all(watches.iter_mut().map(|watch| Box::pin(watch.next()))).await;
        }
        Ok(())
    }

    /// Returns the platform's definitions in lookup order, and then its packages. Each keeps its `Arc` until it is written again.
    pub fn platform_capabilities(&self) -> Vec<Arc<Capability>> {
        let namespaces = self.platform_namespaces();
        let definitions = namespaces.iter().flat_map(|namespace| self.definitions(namespace).all().to_vec());
        definitions.chain(self.inputs.latest_versions.capabilities(&self.stored, namespaces)).collect()
    }

    /// Returns the uses of a capability. This decodes every configuration that may use it, so it must not run on an
    /// async thread.
    pub fn uses<'a>(
        &'a self,
        capability: &'a Capability,
        namespace: Option<&'a str>,
        kinds: &'a dyn Kinds,
    ) -> Box<dyn Iterator<Item = Use> + 'a> {
        if capability.role != Role::Service {
            return Box::new(resolve::uses(capability, namespace, self, kinds));
        }
        let packages = &self.inputs.packages;
        let is_public = move |instance: &Value| {
            let namespace = machinery::metadata::text(instance, "namespace");
            !packages.has_private_version(&self.stored, instance)
                || self.platform_namespaces().iter().any(|each| each == namespace)
        };
        Box::new(
            packages
                .instances(&self.stored, namespace, &capability.name)
                .filter(is_public)
                .map(Use::of_service_instance),
        )
    }

    /// Returns the definition or the ServicePackage that a capability was read from.
    pub fn definition_of(&self, capability: &Capability) -> Option<Value> {
        let collection = self.inputs.collections.get(capability.kind.name()).unwrap_or(&self.inputs.packages.objects);
        self.stored.get(collection, &encoded::key(&capability.namespace, capability.object_name()))?.decode().ok()
    }

    /// Returns the public versions of a package, or what may follow the `@` after a definition's name.
    pub fn versions_of(&self, capability: &Capability) -> BTreeSet<String> {
        if capability.role == Role::Service {
            let published =
                |namespace: &String| self.inputs.packages.published(&self.stored, namespace, &capability.name);
            return self
                .platform_namespaces()
                .iter()
                .flat_map(published)
                .map(|it| it.spec.version.to_string())
                .collect();
        }
        let Some(collection) = self.inputs.collections.get(resolve::DEFINITION_REVISION) else {
            return BTreeSet::new();
        };
        let version_in = |revision: Arc<Encoded>| {
            let version = revision.name().strip_prefix(&capability.name)?.strip_prefix('-')?;
            // The rest of another definition's name may begin with a v too.
            version.strip_prefix('v').filter(|number| number.starts_with(|first: char| first.is_ascii_digit()))?;
            let copy = resolve::definition_in(revision.decode().ok()?, capability.kind.name())?;
            let is_own = ["", &capability.name].contains(&machinery::metadata::text(&copy, "name"));
            is_own.then(|| version.to_owned())
        };
        self.stored.in_namespace(collection, &capability.namespace).filter_map(version_in).collect()
    }

    pub(super) fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<Arc<Encoded>> {
        self.stored.get(self.inputs.collections.get(kind)?, &encoded::key(namespace, name))
    }

    fn stored_definitions(&self, namespace: &str) -> Vec<Arc<Encoded>> {
        self.definition_collections().flat_map(|each| self.stored.in_namespace(each, namespace)).collect()
    }

    fn definition_collections(&self) -> impl Iterator<Item = &Collection> {
        DefinitionKind::ALL.into_iter().filter_map(|kind| self.inputs.collections.get(kind.name()))
    }
}

impl Library for Snapshot {
    fn platform_namespaces(&self) -> &[String] {
        &self.inputs.platform_namespaces
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        let is_platform = self.platform_namespaces().iter().any(|platform| platform == namespace);
        self.record(|| Query::Definitions { namespace: namespace.to_owned() });
        let stored = || self.stored_definitions(namespace);
        let version = self.version.get_or_init(|| self.definitions_version());
        self.inputs.definition_cache.definitions(namespace, is_platform, version, stored)
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        self.record(|| Query::Object { kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() });
        self.find(kind, namespace, name)?.decode().ok()
    }

    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String> {
        let Some(collection) = self.inputs.collections.get(kind) else { return Vec::new() };
        self.stored.in_namespace(collection, namespace).take(limit).map(|object| object.name().to_owned()).collect()
    }

    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a> {
        self.record(|| Query::Mentioning {
            kind: kind.to_owned(),
            namespace: namespace.map(str::to_owned),
            mention: mention.to_owned(),
        });
        let Some(collection) = self.inputs.collections.get(kind) else { return Box::new(std::iter::empty()) };
        Box::new(self.stored.tagged(collection, namespace, mention).filter_map(|object| object.decode().ok()))
    }
}

impl Index for Snapshot {
    fn names_with(&self, kind: &str, namespace: &str, entry: &str, limit: usize) -> Vec<String> {
        let Some(collection) = self.inputs.collections.get(kind) else { return Vec::new() };
        self.stored
            .tagged(collection, Some(namespace), entry)
            .take(limit)
            .map(|object| object.name().to_owned())
            .collect()
    }
}
