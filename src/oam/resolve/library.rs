//! The resolver's view of what is installed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::capability::Capability;
use super::index::Definitions;
use super::mentions::mentions;
use crate::machinery::metadata;

pub const CONFIGURATION: &str = "ApplicationConfiguration";
pub const HEALTH_SCOPE: &str = "HealthScope";
pub const SCHEMATIC: &str = "ComponentSchematic";
/// The one that wins a name comes first.
pub const COMPONENT_KINDS: [&str; 2] = ["Component", SCHEMATIC];

/// Stored objects by kind, each in its storage version.
pub trait Library {
    /// Where a name is looked up after the object's own namespace, in order.
    fn platform_namespaces(&self) -> &[String];

    fn definitions(&self, namespace: &str) -> Arc<Definitions>;

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value>;

    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String>;

    /// At least the objects whose [`mentions`] include this one.
    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a>;
}

/// A library of given objects, such as those of some files.
#[derive(Default)]
pub struct FixedLibrary {
    platform_namespaces: Vec<String>,
    /// By kind and namespace, then by name.
    objects: HashMap<(String, String), BTreeMap<String, Arc<Value>>>,
    mentioned: HashMap<(String, String), Vec<Arc<Value>>>,
    definitions: HashMap<String, Arc<Definitions>>,
}

impl FixedLibrary {
    /// Each object has its namespace and is in its storage version. A later one replaces its namesake.
    pub fn new(platform_namespaces: Vec<String>, objects: impl IntoIterator<Item = Value>) -> Self {
        let mut library = FixedLibrary { platform_namespaces, ..FixedLibrary::default() };
        for object in objects {
            let [namespace, name] = ["namespace", "name"].map(|field| metadata::text(&object, field).to_owned());
            let shelf = library.objects.entry((kind_of(&object).to_owned(), namespace)).or_default();
            shelf.insert(name, Arc::new(object));
        }
        let mut capabilities: HashMap<&str, Vec<Arc<Capability>>> = HashMap::new();
        for ((kind, namespace), shelf) in &library.objects {
            for object in shelf.values() {
                capabilities.entry(namespace).or_default().extend(Capability::read(object).map(Arc::new));
                for mention in mentions(object) {
                    library.mentioned.entry((kind.clone(), mention)).or_default().push(object.clone());
                }
            }
        }
        let definitions =
            capabilities.into_iter().map(|(name, all)| (name.to_owned(), Arc::new(all.into_iter().collect())));
        library.definitions = definitions.collect();
        library
    }

    fn shelf(&self, kind: &str, namespace: &str) -> Option<&BTreeMap<String, Arc<Value>>> {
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
        self.shelf(kind, namespace)?.get(name).map(|object| Value::clone(object))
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
        let is_wanted = move |object: &&Arc<Value>| {
            namespace.as_ref().is_none_or(|namespace| namespace == metadata::text(object, "namespace"))
        };
        Box::new(objects.filter(is_wanted).map(|object| Value::clone(object)))
    }
}

pub fn kind_of(object: &Value) -> &str {
    object.get("kind").and_then(Value::as_str).unwrap_or_default()
}
