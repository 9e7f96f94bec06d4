//! The resolver's view of what is installed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::capability::{COMPONENT_DEFINITION, Capability, Role, split_resource};
use super::mentions::mentions;
use crate::machinery::metadata;

pub const CONFIGURATION: &str = "ApplicationConfiguration";
pub const HEALTH_SCOPE: &str = "HealthScope";
pub const SCHEMATIC: &str = "ComponentSchematic";
/// The one that wins a name comes first.
pub const COMPONENT_KINDS: [&str; 2] = ["Component", SCHEMATIC];

/// Of the definitions of one kind in one namespace, the others are found only by name.
const MAX_ALIKE: usize = 32;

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

/// The capabilities of one namespace. Of several that answer a question, the newer kind comes first.
#[derive(Debug, Default)]
pub struct Definitions {
    all: Vec<Arc<Capability>>,
    by_name: HashMap<(Role, String), Arc<Capability>>,
    by_stem: HashMap<(Role, String), Vec<Arc<Capability>>>,
    /// ComponentDefinitions, which are in neither of those.
    components: HashMap<String, Arc<Capability>>,
}

impl FromIterator<Arc<Capability>> for Definitions {
    fn from_iter<I: IntoIterator<Item = Arc<Capability>>>(capabilities: I) -> Self {
        let mut all: Vec<_> = capabilities.into_iter().collect();
        all.sort_by(|a, b| {
            (a.role, a.is_older_kind(), &a.name, a.kind).cmp(&(b.role, b.is_older_kind(), &b.name, b.kind))
        });
        let mut definitions = Definitions::default();
        for capability in &all {
            if capability.kind == COMPONENT_DEFINITION {
                definitions.components.insert(capability.name.clone(), capability.clone());
                continue;
            }
            definitions.by_name.entry((capability.role, capability.name.clone())).or_insert_with(|| capability.clone());
            for stem in capability.stems() {
                let (plural, group) = split_resource(&capability.name);
                let has_usual_name = stem == super::capability::stem(plural, group);
                let alike = definitions.by_stem.entry((capability.role, stem)).or_default();
                if alike.len() < MAX_ALIKE || (has_usual_name && alike.len() < 2 * MAX_ALIKE) {
                    alike.push(capability.clone());
                }
            }
        }
        Definitions { all, ..definitions }
    }
}

impl Definitions {
    pub fn all(&self) -> &[Arc<Capability>] {
        &self.all
    }

    pub fn named(&self, role: Role, name: &str) -> Option<&Arc<Capability>> {
        self.by_name.get(&(role, name.to_owned()))
    }

    pub(super) fn component(&self, name: &str) -> Option<&Arc<Capability>> {
        self.components.get(name)
    }

    pub(super) fn with_stem(&self, role: Role, stem: &str) -> &[Arc<Capability>] {
        self.by_stem.get(&(role, stem.to_owned())).map_or(&[], Vec::as_slice)
    }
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
