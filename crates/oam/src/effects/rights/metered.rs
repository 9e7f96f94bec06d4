//! A library that counts what a search decodes, including the objects that the search then leaves out.

use std::cell::Cell;
use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::decode::Extent;
use serde_json::Value;

use crate::resolve::{Definitions, Library};

/// Decoding an object costs far less than resolving it.
pub const DECODED_BYTES_PER_STEP: usize = 16;

/// A library that counts the cost of each object that [`Library::mentioning`] decodes.
pub struct MeteredLibrary<'a> {
    library: &'a dyn Library,
    /// The steps that have not been charged yet.
    uncharged: Cell<u64>,
    /// A search ends early once `uncharged` exceeds this limit, and the next `charge` then fails.
    limit: u64,
}

impl<'a> MeteredLibrary<'a> {
    /// Wraps a library. Searches are limited to what is left of `budget` now.
    pub fn new(library: &'a dyn Library, budget: &Budget) -> Self {
        MeteredLibrary { library, uncharged: Cell::new(0), limit: budget.left() }
    }

    /// Charges the steps that were counted since the last call. A search is known to be complete only if this succeeds
    /// after its end.
    pub fn charge(&self, budget: &mut Budget) -> Result<(), Exhausted> {
        budget.spend(self.uncharged.take())
    }
}

impl Library for MeteredLibrary<'_> {
    fn platform_namespaces(&self) -> &[String] {
        self.library.platform_namespaces()
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        self.library.definitions(namespace)
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        self.library.get(kind, namespace, name)
    }

    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String> {
        self.library.names(kind, namespace, limit)
    }

    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a> {
        let mut objects = self.library.mentioning(kind, namespace, mention);
        Box::new(std::iter::from_fn(move || {
            if self.uncharged.get() > self.limit {
                return None;
            }
            let object = objects.next()?;
            let steps = Extent::of(&object).bytes / DECODED_BYTES_PER_STEP;
            self.uncharged.set(self.uncharged.get().saturating_add(steps as u64));
            Some(object)
        }))
    }
}
