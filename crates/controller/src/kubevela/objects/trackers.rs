//! An Application's ResourceTrackers: one for each generation that still has objects, and a root for the objects that
//! outlive updates.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

use machinery::json::{at, text};
use machinery::kinds::split_api_version;
use machinery::metadata::{self, annotation, set_field};
use oam::render::{Reference, label, mark, names};
use oam::vela::{NAME_LABEL, NAMESPACE_LABEL, PUBLISH_VERSION, REVISION_LABEL, compression};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::applier::Owner;
use crate::client::{Kind, Propagation, RequestError, Target};
use crate::engine::ReconcileContext;
use crate::kubevela::clusters::is_local;
use crate::kubevela::indexes::Index;

const UID_LABEL: &str = "app.oam.dev/uid";
const FINALIZER: &str = "resourcetracker.core.oam.dev/finalizer";

/// An entry has no `creator`. KubeVela writes none, and would take an entry that has one for that of another object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tracked {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub component: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub r#trait: String,
    /// The object as it is desired. Without it, the object is not repaired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
    #[serde(rename = "skipGC", skip_serializing_if = "std::ops::Not::not")]
    pub skip_gc: bool,
}

impl Tracked {
    pub fn reference(&self) -> Reference {
        Reference { api_version: self.api_version.clone(), kind: self.kind.clone(), name: self.name.clone() }
    }

    /// Returns what is the same for every version of one object. The namespace comes last.
    pub fn identity(&self) -> [&str; 5] {
        let cluster = if is_local(&self.cluster) { "" } else { &self.cluster };
        [cluster, split_api_version(&self.api_version).0, &self.kind, &self.name, &self.namespace]
    }

    /// Returns the entry for `status.appliedResources`.
    pub fn summary(&self) -> Value {
        let Tracked { api_version, kind, namespace, name, cluster, .. } = self;
        let fields = [
            ("apiVersion", api_version),
            ("kind", kind),
            ("namespace", namespace),
            ("name", name),
            ("cluster", cluster),
        ];
        fields.into_iter().filter(|(_, text)| !text.is_empty()).map(|(field, text)| (field, text.as_str())).collect()
    }
}

pub struct Tracker {
    /// The ResourceTracker without its entries. It has no resourceVersion until it is stored.
    object: Value,
    entries: Vec<Tracked>,
    /// The index of each entry, by its identity.
    positions: HashMap<[String; 5], usize>,
    /// The namespace, the kind and the name of what each autoscaler scales. The kind may be empty.
    scaled: OnceLock<HashSet<[String; 3]>>,
    is_changed: bool,
}

pub struct Trackers {
    pub root: Tracker,
    pub current: Tracker,
    pub earlier: Vec<Tracker>,
    /// The name of the revision that runs.
    pub revision: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the ResourceTracker {0} cannot be read, so nothing is changed or deleted")]
pub struct UnreadableTracker(String);

impl Tracker {
    fn new(owner: &Owner, name: &str, spec: Value) -> Self {
        let labels = json!({NAME_LABEL: owner.reference.name, NAMESPACE_LABEL: owner.namespace, UID_LABEL: owner.uid});
        let metadata =
            json!({"name": format!("{name}-{}", owner.namespace), "labels": labels, "finalizers": [FINALIZER]});
        let object = json!({"apiVersion": Kind::RESOURCE_TRACKER.api_version(), "kind": Kind::RESOURCE_TRACKER.name(), "metadata": metadata, "spec": spec});
        Tracker::with_entries(object, Vec::new())
    }

    fn with_entries(object: Value, entries: Vec<Tracked>) -> Self {
        let (positions, scaled) = Default::default();
        let mut tracker = Tracker { object, entries: Vec::new(), positions, scaled, is_changed: false };
        // KubeVela adds a second entry when an object's API version, or the spelling of its cluster, changes. Only the
        // last is kept, since repairs would go back and forth between the two.
        entries.into_iter().for_each(|entry| tracker.put(entry));
        Tracker { is_changed: false, ..tracker }
    }

    fn read(mut object: Value) -> Result<Self, UnreadableTracker> {
        let unreadable = UnreadableTracker(metadata::text(&object, "name").to_owned());
        let plain = object.pointer_mut("/spec/managedResources").map(Value::take);
        let Ok(packed) = compression::unpack(&object) else { return Err(unreadable) };
        let entries = serde_json::from_value::<Option<Vec<Tracked>>>(packed.or(plain).unwrap_or_default())
            .map_err(|_| unreadable)?;
        Ok(Tracker::with_entries(object, entries.unwrap_or_default()))
    }

    pub fn entries(&self) -> &[Tracked] {
        &self.entries
    }

    /// Whether an autoscaler among the entries sets the replicas of an object.
    pub fn scales(&self, namespace: &str, kind: &str, name: &str) -> bool {
        let target_of = |entry: &Tracked| {
            let target = entry.raw.as_ref()?.pointer("/spec/scaleTargetRef")?;
            Some([&entry.namespace, text(target, "/kind"), text(target, "/name")].map(str::to_owned))
        };
        let scaled = self.scaled.get_or_init(|| self.entries.iter().filter_map(target_of).collect());
        [kind, ""].into_iter().any(|kind| scaled.contains(&[namespace, kind, name].map(str::to_owned)))
    }

    pub fn revision(&self) -> Option<&str> {
        label(&self.object, REVISION_LABEL)
    }

    /// A tracker that is not stored yet has none.
    fn version(&self) -> Option<&str> {
        metadata::get(&self.object, "resourceVersion")?.as_str()
    }

    fn generation(&self) -> Option<i64> {
        self.object.pointer("/spec/applicationGeneration")?.as_i64()
    }

    pub fn find(&self, other: &Tracked) -> Option<&Tracked> {
        self.entries.get(*self.positions.get(&other.identity().map(str::to_owned))?)
    }

    pub fn put(&mut self, entry: Tracked) {
        let position = *self.positions.entry(entry.identity().map(str::to_owned)).or_insert(self.entries.len());
        match self.entries.get_mut(position) {
            Some(own) if *own == entry => return,
            Some(own) => *own = entry,
            None => self.entries.push(entry),
        }
        self.scaled.take();
        self.is_changed = true;
    }

    pub fn retain(&mut self, keep: impl Fn(&Tracked) -> bool) {
        if self.entries.iter().all(&keep) {
            return;
        }
        let kept = self.entries.drain(..).filter(keep).collect();
        *self = Tracker { is_changed: true, ..Tracker::with_entries(self.object.take(), kept) };
    }

    pub async fn save(&mut self, context: &ReconcileContext<'_>) -> Result<(), RequestError> {
        if !self.is_changed {
            return Ok(());
        }
        let mut body = self.object.clone();
        if let Some(spec) = body.get_mut("spec") {
            let entries = json!(self.entries);
            let packed = compression::pack_if_large(&entries);
            set_field(spec, "managedResources", packed.is_none().then_some(entries));
            set_field(spec, "compression", packed);
        }
        let kind = &Kind::RESOURCE_TRACKER;
        let mut written = match metadata::get(&body, "resourceVersion") {
            Some(_) => context.api().replace(kind, &body).await?,
            None => create(context, body).await?,
        };
        context.record_write(kind, &written);
        set_field(&mut self.object, "metadata", written.get_mut("metadata").map(Value::take));
        self.is_changed = false;
        Ok(())
    }

    pub async fn delete(&self, context: &ReconcileContext<'_>) -> Result<(), RequestError> {
        if self.version().is_none() {
            return Ok(());
        }
        let kind = &Kind::RESOURCE_TRACKER;
        match context
            .api()
            .merge(kind, (&self.object).into(), Target::Object, json!({"metadata": {"finalizers": null}}))
            .await
        {
            Err(error) if error.is_not_found() => Ok(()),
            written => context.api().delete(kind, (&written?).into(), Propagation::Background).await.map(drop),
        }
    }
}

/// KubeVela's names are ambiguous, as for `a-b` in `c` and `a` in `b-c`. A name that another has taken gets a suffix.
async fn create(context: &ReconcileContext<'_>, mut tracker: Value) -> Result<Value, RequestError> {
    let kind = &Kind::RESOURCE_TRACKER;
    let name = metadata::text(&tracker, "name").to_owned();
    let is_valid = machinery::names::dns_subdomain(&name).is_none();
    if is_valid {
        match context.api().create(kind, &tracker).await {
            Err(error) if error.is_conflict() => {
                if label(&context.api().get(kind, "", &name).await?, UID_LABEL) == label(&tracker, UID_LABEL) {
                    return Err(error);
                }
            }
            created => return created,
        }
    }
    let suffix: String = names::hash(&format!("{name} {:?}", label(&tracker, UID_LABEL))).chars().take(10).collect();
    let start = if is_valid { &name } else { label(&tracker, NAMESPACE_LABEL).unwrap_or_default() };
    let unique = format!("{start}-{suffix}");
    metadata::set(&mut tracker, "name", Some(unique.into()));
    context.api().create(kind, &tracker).await
}

impl Trackers {
    /// Reads the trackers of an Application that runs `revision`.
    pub fn load(
        context: &ReconcileContext<'_>,
        owner: &Owner,
        application: &Value,
        revision: &str,
    ) -> Result<Self, UnreadableTracker> {
        let name = &owner.reference.name;
        let stored = context.reader().list(Index::TrackersOf { namespace: &owner.namespace, application: name });
        let own = stored
            .iter()
            .filter_map(|entry| entry.decode())
            .filter(|it| label(it, UID_LABEL).is_none_or(|uid| uid == owner.uid));
        let mut earlier = own.map(Tracker::read).collect::<Result<Vec<_>, _>>()?;
        earlier.sort_by_key(Tracker::generation);
        let mut take = |is_it: &dyn Fn(&Tracker) -> bool| Some(earlier.remove(earlier.iter().rposition(is_it)?));
        let root = take(&|it| text(&it.object, "/spec/type") == "root");
        let generation = metadata::get(application, "generation").and_then(Value::as_i64);
        let version = annotation(application, PUBLISH_VERSION).filter(|version| !version.is_empty());
        let is_versioned = |it: &Tracker| text(&it.object, "/spec/type") == "versioned";
        let is_named = |it: &Tracker| match version {
            Some(_) => annotation(&it.object, PUBLISH_VERSION) == version,
            None => it.generation() == generation,
        };
        // A change that makes no new revision still raises the generation, and the workflow does not run for it.
        let has_run = text(application, "/status/latestRevision/name") == revision;
        let has_finished = has_run && *at(application, "/status/workflow/finished") == true;
        let stored = take(&|it| is_versioned(it) && is_named(it))
            .or_else(|| take(&|it| has_run && is_versioned(it) && it.revision() == Some(revision)))
            .or_else(|| take(&|it| has_finished && is_versioned(it)));
        let mut current = stored.unwrap_or_else(|| {
            let suffix = version.map_or_else(|| format!("v{}", generation.unwrap_or(0)), str::to_owned);
            let spec = json!({"type": "versioned", "applicationGeneration": generation});
            Tracker::new(owner, &format!("{name}-{suffix}"), spec)
        });
        // KubeVela finds its tracker by the generation or the version, and collects all the others.
        let before = current.object.clone();
        mark(&mut current.object, "labels", REVISION_LABEL, revision);
        match (version, current.object.get_mut("spec")) {
            (Some(version), _) => mark(&mut current.object, "annotations", PUBLISH_VERSION, version),
            (None, Some(spec)) => set_field(spec, "applicationGeneration", generation.map(Value::from)),
            (None, None) => {}
        }
        // A new tracker is stored even if it stays empty, so that no earlier one is taken for it.
        current.is_changed = if current.version().is_some() { current.object != before } else { !earlier.is_empty() };
        let root =
            root.unwrap_or_else(|| Tracker::new(owner, name, json!({"type": "root", "applicationGeneration": 0})));
        Ok(Trackers { root, current, earlier, revision: revision.to_owned() })
    }

    /// Returns the current tracker, the root, and then the earlier ones from the latest.
    pub fn all(&self) -> impl Iterator<Item = &Tracker> {
        [&self.current, &self.root].into_iter().chain(self.earlier.iter().rev())
    }

    /// Whether the cluster has just these trackers. Nothing may be deleted on the word of a cache that lags.
    pub async fn are_as_stored(&self, context: &ReconcileContext<'_>, owner: &Owner) -> Result<bool, RequestError> {
        let selector = format!("{NAME_LABEL}={},{NAMESPACE_LABEL}={}", owner.reference.name, owner.namespace);
        let stored = context.api().list_all(&Kind::RESOURCE_TRACKER, "", &selector).await?;
        let own = stored.iter().filter(|it| label(it, UID_LABEL).is_none_or(|uid| uid == owner.uid));
        let versions = BTreeSet::from_iter(own.map(|it| metadata::text(it, "resourceVersion")));
        Ok(versions == self.all().filter_map(Tracker::version).collect())
    }

    /// Returns the objects that the Application wants now.
    pub fn wanted(&self) -> impl Iterator<Item = &Tracked> {
        let of_root = self.root.entries.iter().filter(|entry| self.current.find(entry).is_none());
        self.current.entries.iter().chain(of_root).filter(|entry| !entry.deleted)
    }

    /// Returns the objects that only earlier trackers list.
    pub fn outdated(&self) -> Vec<&Tracked> {
        let mut seen: BTreeSet<_> = self.wanted().map(Tracked::identity).collect();
        let entries = self.earlier.iter().rev().flat_map(|tracker| &tracker.entries);
        entries.filter(|entry| !entry.deleted && seen.insert(entry.identity())).collect()
    }

    /// Returns the latest record of an object.
    pub fn latest(&self, other: &Tracked) -> Option<&Tracked> {
        self.all().find_map(|tracker| tracker.find(other))
    }

    pub async fn save(&mut self, context: &ReconcileContext<'_>) -> Result<(), RequestError> {
        self.root.save(context).await?;
        self.current.save(context).await
    }
}
