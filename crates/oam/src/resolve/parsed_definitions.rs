//! A namespace's definitions together with the cached objects that they were parsed from.
//!
//! The server and the controller both replace a cached object when it is written. An object at the same address is
//! therefore unchanged, and its definition need not be parsed again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::{Capability, Definitions};

/// The definitions that were parsed from cached objects of the type `S`.
pub struct ParsedDefinitions<S> {
    parsed: Vec<Parsed<S>>,
    definitions: Arc<Definitions>,
}

struct Parsed<S> {
    /// Holding the object keeps its address from being reused.
    source: Arc<S>,
    /// This is `None` if the object is not a readable definition.
    capability: Option<Arc<Capability>>,
}

impl<S> Default for ParsedDefinitions<S> {
    fn default() -> Self {
        ParsedDefinitions { parsed: Vec::new(), definitions: Arc::default() }
    }
}

impl<S> ParsedDefinitions<S> {
    /// Returns the definitions, indexed for lookups.
    pub fn definitions(&self) -> Arc<Definitions> {
        self.definitions.clone()
    }

    /// Tells whether the definitions were parsed from exactly these objects, in this order.
    pub fn is_current(&self, sources: &[Arc<S>]) -> bool {
        let known = self.parsed.iter().map(|parsed| Arc::as_ptr(&parsed.source));
        known.eq(sources.iter().map(Arc::as_ptr))
    }

    /// Returns the definitions of `sources`. `decode` is called only for the objects that are new.
    pub fn updated(&self, sources: Vec<Arc<S>>, mut decode: impl FnMut(&S) -> Option<Value>) -> Self {
        let mut unseen: HashMap<_, _> =
            self.parsed.iter().map(|parsed| (Arc::as_ptr(&parsed.source), &parsed.capability)).collect();
        let mut parsed = Vec::with_capacity(sources.len());
        let mut added = Vec::new();
        for source in sources {
            let capability = match unseen.remove(&Arc::as_ptr(&source)) {
                Some(known) => known.clone(),
                None => {
                    let capability = decode(&source).and_then(|object| Capability::read(&object)).map(Arc::new);
                    added.extend(capability.clone());
                    capability
                }
            };
            parsed.push(Parsed { source, capability });
        }
        let gone: HashSet<_> = unseen.into_values().flatten().map(Arc::as_ptr).collect();
        let definitions = self.definitions.changed(|capability| gone.contains(&Arc::as_ptr(capability)), added);
        ParsedDefinitions { parsed, definitions: Arc::new(definitions) }
    }
}
