//! The components and revisions that a rendering looked for, and whether the cluster still agrees.
//!
//! Each kind has its own watch, so the store can hold a mix of old and new objects that never existed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::machinery::metadata;
use crate::oam::history::REVISION;
use crate::oam::resolve::{COMPONENT_KINDS, CONFIGURATION, Definitions, Library};
use crate::runtime::api::{Api, Kind};
use crate::runtime::store::Reader;

/// A kind, a namespace and a name.
type Lookup = [String; 3];

#[derive(PartialEq)]
struct Edition {
    uid: String,
    generation: Option<i64>,
}

impl Edition {
    fn of(object: &Value) -> Self {
        let generation = metadata::get(object, "generation").and_then(Value::as_i64);
        Edition { uid: metadata::text(object, "uid").to_owned(), generation }
    }
}

#[derive(Default)]
pub struct Inputs(BTreeMap<Lookup, Option<Edition>>);

impl Inputs {
    fn note(&mut self, lookup: [&str; 3], found: Option<&Value>) {
        self.0.entry(lookup.map(str::to_owned)).or_insert_with(|| found.map(Edition::of));
    }

    /// Only an answer counts, so that a read which fails holds up no application.
    pub async fn are_outdated(&self, api: &Api) -> bool {
        for ([kind, namespace, name], seen) in &self.0 {
            let stored = match api.get(&Kind::own(kind), namespace, name).await {
                Ok(object) => Some(Edition::of(&object)),
                Err(failure) if failure.is_not_found() => None,
                Err(_) => return false,
            };
            if stored != *seen {
                return true;
            }
        }
        false
    }
}

/// A reader that notes the inputs of one configuration.
pub struct Noting<'a> {
    reader: &'a Reader,
    inputs: RefCell<Inputs>,
}

impl<'a> Noting<'a> {
    pub fn new(reader: &'a Reader, configuration: &Value) -> Self {
        let [namespace, name] = ["namespace", "name"].map(|field| metadata::text(configuration, field));
        let mut inputs = Inputs::default();
        inputs.note([CONFIGURATION, namespace, name], Some(configuration));
        Noting { reader, inputs: RefCell::new(inputs) }
    }

    pub fn into_inputs(self) -> Inputs {
        self.inputs.into_inner()
    }
}

impl Library for Noting<'_> {
    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        let found = self.reader.get(kind, namespace, name);
        if kind == REVISION || COMPONENT_KINDS.contains(&kind) {
            self.inputs.borrow_mut().note([kind, namespace, name], found.as_ref());
        }
        found
    }

    fn platform_namespaces(&self) -> &[String] {
        self.reader.platform_namespaces()
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        self.reader.definitions(namespace)
    }

    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String> {
        self.reader.names(kind, namespace, limit)
    }

    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a> {
        self.reader.mentioning(kind, namespace, mention)
    }
}
