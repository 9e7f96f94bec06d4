//! Pruning and defaulting of an object in one version of its resource.

use serde_json::Value;

use super::Version;
use crate::metadata;

/// How an object reached us. kube-apiserver treats each way a little differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Body,
    Patch,
    Apply,
}

impl Version {
    /// Prunes and defaults, and returns the paths of the fields that it pruned.
    pub fn normalize(&self, object: &mut Value) -> Vec<String> {
        self.normalize_from(Source::Body, object)
    }

    /// As [`Self::normalize`], for an object that came from `source`.
    pub fn normalize_from(&self, source: Source, object: &mut Value) -> Vec<String> {
        let declared = self.schema.property("metadata");
        metadata::tidy(object, |name| declared.is_some_and(|declared| declared.property(name).is_some()));
        let mut unknown =
            if source == Source::Apply { self.schema.prune_applied(object) } else { self.schema.prune(object) };
        // The order in which kube-apiserver reports them.
        unknown.sort_by_cached_key(|path| (!path.starts_with("metadata."), path.clone()));
        self.schema.apply_defaults(object);
        (self.strategy.prepare)(object);
        unknown
    }
}
