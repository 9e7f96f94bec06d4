//! The resolver's view of what is installed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use machinery::decode::{footprint, stored_json};
use machinery::json::kind_of;
use machinery::metadata;
use serde_json::Value;

use super::capability::Capability;
use super::index::Definitions;
use super::mentions::mentions;

/// The kind of OAM's ApplicationConfigurations.
pub const CONFIGURATION: &str = "ApplicationConfiguration";
/// The kind of OAM's HealthScopes.
pub const HEALTH_SCOPE: &str = "HealthScope";
/// The kind of v1alpha1's components.
pub const SCHEMATIC: &str = "ComponentSchematic";
/// The kinds of component. If both have an object of one name, the first kind takes precedence.
pub const COMPONENT_KINDS: [&str; 2] = ["Component", SCHEMATIC];
/// All the hints from one [`FixedLibrary`] may together search this many names.
const MAX_NAMES_SEARCHED: usize = 2_000_000;
/// The approximate memory of an entry in one of a [`FixedLibrary`]'s indexes.
const INDEX_ENTRY_BYTES: usize = 256;

/// Read access to the stored objects, each in its storage version.
pub trait Library {
    /// Returns the namespaces in which a name is looked up after the object's own, in order.
    fn platform_namespaces(&self) -> &[String];

    /// Returns the definitions of one namespace.
    fn definitions(&self, namespace: &str) -> Arc<Definitions>;

    /// Returns a decoded copy of one object.
    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value>;

    /// Returns the names of at most `limit` objects of a kind in a namespace.
    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String>;

    /// Finds at least the objects whose [`mentions`] include this one. A `namespace` of `None` means all namespaces.
    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a>;

    /// Whether the resolver may still search for a name that is similar to an unknown one. A library that serves one
    /// long run bounds the work of all those searches together.
    fn allows_hints(&self) -> bool {
        true
    }

    /// Records how many names one search for a similar name went through.
    fn count_hint(&self, _names: usize) {}
}

/// A library of given objects, such as those of some files. It keeps them as JSON text, which takes far less memory
/// than decoded values.
#[derive(Default)]
pub struct FixedLibrary {
    platform_namespaces: Vec<String>,
    /// The objects by kind and namespace, then by name.
    objects: HashMap<(String, String), BTreeMap<String, Json>>,
    /// The objects by their kind and each of their mentions.
    mentioned: HashMap<(String, String), Vec<InNamespace>>,
    definitions: HashMap<String, Arc<Definitions>>,
    names_searched: AtomicUsize,
}

type Json = Arc<str>;
type InNamespace = (Arc<str>, Json);

fn decode(object: &Json) -> Option<Value> {
    stored_json(object.as_bytes()).ok()
}

impl FixedLibrary {
    /// Builds a library. Each object has its namespace and is in its storage version. A later object replaces an
    /// earlier one of the same kind, namespace and name.
    pub fn new(platform_namespaces: Vec<String>, objects: impl IntoIterator<Item = Value>) -> Self {
        Self::of_json(platform_namespaces, objects.into_iter().map(|object| object.to_string().into()).collect())
    }

    /// Does what [`FixedLibrary::new`] does, for objects that are encoded already.
    pub fn of_json(platform_namespaces: Vec<String>, objects: Vec<Json>) -> Self {
        let mut library = FixedLibrary { platform_namespaces, ..FixedLibrary::default() };
        let mut capabilities: HashMap<String, Vec<Arc<Capability>>> = HashMap::new();
        // The loop runs from the last object to the first, so that an object which is replaced is never indexed.
        for json in objects.into_iter().rev() {
            let Some(object) = decode(&json) else { continue };
            let kind = kind_of(&object);
            let namespace = metadata::text(&object, "namespace");
            let name = metadata::text(&object, "name");
            let objects_by_name = library.objects.entry((kind.to_owned(), namespace.to_owned())).or_default();
            if objects_by_name.contains_key(name) {
                continue;
            }
            objects_by_name.insert(name.to_owned(), json.clone());
            if let Some(capability) = Capability::read(&object) {
                capabilities.entry(namespace.to_owned()).or_default().push(Arc::new(capability));
            }
            let namespace: Arc<str> = namespace.into();
            for mention in mentions(&object) {
                library
                    .mentioned
                    .entry((kind.to_owned(), mention))
                    .or_default()
                    .push((namespace.clone(), json.clone()));
            }
        }
        for mentioning in library.mentioned.values_mut() {
            mentioning.reverse();
        }
        let definitions = capabilities.into_iter().map(|(name, all)| (name, Arc::new(all.into_iter().collect())));
        library.definitions = definitions.collect();
        library
    }

    /// Estimates how much memory a library takes for an object, beside its JSON.
    pub fn overhead_of(object: &Value) -> usize {
        let index_entries = 1 + mentions(object).len();
        let decoded = if Capability::read(object).is_some() { footprint::of(object) } else { 0 };
        index_entries * INDEX_ENTRY_BYTES + decoded
    }

    fn objects_by_name(&self, kind: &str, namespace: &str) -> Option<&BTreeMap<String, Json>> {
        self.objects.get(&(kind.to_owned(), namespace.to_owned()))
    }
}

impl Library for FixedLibrary {
    fn platform_namespaces(&self) -> &[String] {
        &self.platform_namespaces
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        self.definitions.get(namespace).cloned().unwrap_or_default()
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        decode(self.objects_by_name(kind, namespace)?.get(name)?)
    }

    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String> {
        self.objects_by_name(kind, namespace).into_iter().flat_map(BTreeMap::keys).take(limit).cloned().collect()
    }

    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a> {
        let namespace = namespace.map(str::to_owned);
        let objects = self.mentioned.get(&(kind.to_owned(), mention.to_owned())).into_iter().flatten();
        let wanted = objects.filter(move |(own, _)| namespace.as_deref().is_none_or(|wanted| wanted == &**own));
        Box::new(wanted.filter_map(|(_, object)| decode(object)))
    }

    fn allows_hints(&self) -> bool {
        self.names_searched.load(Ordering::Relaxed) < MAX_NAMES_SEARCHED
    }

    fn count_hint(&self, names: usize) {
        self.names_searched.fetch_add(names, Ordering::Relaxed);
    }
}
