//! The object that mutating policies and mutating webhooks change, one after another.

use machinery::metadata;
use serde_json::Value;

use super::Attributes;

/// Mutating admission runs a second time if the first may have changed the object, and never a third time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    First,
    /// The second round runs only the policies and webhooks whose `reinvocationPolicy` is `IfNeeded`, and that ran in
    /// the first round.
    Reinvocation,
}

/// The parts of an object that are remembered from before admission changed it.
pub struct Mutated {
    pub managed_fields: Option<Value>,
}

/// The object of a write, in the request's version.
pub struct MutationTarget<'a> {
    /// A delete has no object.
    object: Option<&'a mut Value>,
    changes: usize,
    mutated: Option<Mutated>,
}

impl<'a> MutationTarget<'a> {
    pub fn new(object: Option<&'a mut Value>) -> Self {
        MutationTarget { object, changes: 0, mutated: None }
    }

    pub fn object(&self) -> Option<&Value> {
        self.object.as_deref()
    }

    /// How many times the object has been changed.
    pub fn changes(&self) -> usize {
        self.changes
    }

    pub fn replace(&mut self, changed: Value) {
        let Some(object) = self.object.as_deref_mut() else { return };
        if self.mutated.is_none() {
            self.mutated = Some(Mutated { managed_fields: metadata::get(object, "managedFields").cloned() });
        }
        *object = changed;
        self.changes += 1;
    }

    /// Returns `None` if the object was not changed.
    pub fn finish(self) -> Option<Mutated> {
        self.mutated
    }
}

#[derive(Debug, thiserror::Error)]
#[error("changed the object's apiVersion or kind")]
pub struct ChangedType;

/// Takes an object that was patched in `version`, and gives it pruned, defaulted and in the request's version.
/// Returns `None` if the patch changed nothing.
pub fn accept_patched(
    write: &Attributes<'_>,
    version: &str,
    before: &Value,
    mut after: Value,
) -> Result<Option<Value>, ChangedType> {
    if after == *before {
        return Ok(None);
    }
    if ["apiVersion", "kind"].into_iter().any(|field| after.get(field) != before.get(field)) {
        return Err(ChangedType);
    }
    write.versions.normalize(&mut after);
    Ok(Some(if version == write.version { after } else { write.versions.convert(after, write.version) }))
}
