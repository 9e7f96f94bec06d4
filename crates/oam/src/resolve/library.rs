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

pub const CONFIGURATION: &str = "ApplicationConfiguration";
pub const HEALTH_SCOPE: &str = "HealthScope";
pub const SCHEMATIC: &str = "ComponentSchematic";
/// The kinds of component. The kind that wins a name comes first.
pub const COMPONENT_KINDS: [&str; 2] = ["Component", SCHEMATIC];
/// The names that all hints from one [`FixedLibrary`] may go through.
const MAX_NAMES_SEARCHED: usize = 2_000_000;
/// About the memory of an entry in one of a [`FixedLibrary`]'s indexes.
const INDEX_ENTRY_BYTES: usize = 256;

/// Stored objects by kind, each in its storage version.
pub trait Library {
    /// Where a name is looked up after the object's own namespace, in order.
    fn platform_namespaces(&self) -> &[String];

    fn definitions(&self, namespace: &str) -> Arc<Definitions>;

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value>;

    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String>;

    /// Finds at least the objects whose [`mentions`] include this one.
    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a>;

    /// Whether an unknown name is still worth a search for a near one. A library that serves one long run bounds
    /// the work of all its searches together.
    fn allows_hints(&self) -> bool {
        true
    }

    /// Is told how many names each of those searches goes through.
    fn count_hint(&self, _names: usize) {}
}

/// A library of given objects, such as those of some files. It keeps them as JSON, which takes a small part of the
/// memory of decoded values.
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
    /// Each object has its namespace and is in its storage version. A later one replaces its namesake.
    pub fn new(platform_namespaces: Vec<String>, objects: impl IntoIterator<Item = Value>) -> Self {
        Self::of_json(platform_namespaces, objects.into_iter().map(|object| object.to_string().into()).collect())
    }

    /// Does what [`FixedLibrary::new`] does, for objects that are encoded already.
    pub fn of_json(platform_namespaces: Vec<String>, objects: Vec<Json>) -> Self {
        let mut library = FixedLibrary { platform_namespaces, ..FixedLibrary::default() };
        let mut capabilities: HashMap<String, Vec<Arc<Capability>>> = HashMap::new();
        // From the last to the first, so that an object which is replaced is never indexed.
        for json in objects.into_iter().rev() {
            let Some(object) = decode(&json) else { continue };
            let kind = kind_of(&object);
            let namespace = metadata::text(&object, "namespace");
            let name = metadata::text(&object, "name");
            let shelf = library.objects.entry((kind.to_owned(), namespace.to_owned())).or_default();
            if shelf.contains_key(name) {
                continue;
            }
            shelf.insert(name.to_owned(), json.clone());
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

    /// About how much memory a library takes for an object, beside its JSON.
    pub fn overhead_of(object: &Value) -> usize {
        let index_entries = 1 + mentions(object).len();
        let decoded = if Capability::read(object).is_some() { footprint::of(object) } else { 0 };
        index_entries * INDEX_ENTRY_BYTES + decoded
    }

    fn shelf(&self, kind: &str, namespace: &str) -> Option<&BTreeMap<String, Json>> {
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
        decode(self.shelf(kind, namespace)?.get(name)?)
    }

    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String> {
        self.shelf(kind, namespace).into_iter().flat_map(BTreeMap::keys).take(limit).cloned().collect()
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
