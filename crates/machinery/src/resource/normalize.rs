//! Pruning and defaulting of an object in one version of its resource.

use serde_json::Value;

use super::Version;
use crate::field::FieldPath;
use crate::metadata;
use crate::schema::Nulls;

/// The kind of request that produced an object. kube-apiserver treats each a little differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Body,
    Patch,
    Apply,
}

impl Version {
    /// Prunes and defaults, and returns the paths of the fields that it pruned.
    pub fn normalize(&self, object: &mut Value) -> Vec<FieldPath> {
        self.normalize_from(Source::Body, object)
    }

    /// Works like [`Self::normalize`], for an object that came from `source`.
    pub fn normalize_from(&self, source: Source, object: &mut Value) -> Vec<FieldPath> {
        let declared = self.schema.property("metadata");
        metadata::normalize(object, |name| declared.is_some_and(|declared| declared.property(name).is_some()));
        let nulls = if source == Source::Apply { Nulls::KeepIfTyped } else { Nulls::Drop };
        let mut unknown = self.schema.prune(object, nulls);
        // kube-apiserver reports the fields of metadata first.
        unknown.sort_by_cached_key(|path| (!path.is_inside("metadata"), path.to_string()));
        self.schema.apply_defaults(object);
        (self.strategy.prepare)(object);
        unknown
    }
}
