//! What mutating policies and mutating webhooks share: the object that they change in turn.

use machinery::metadata;
use serde_json::Value;

use super::Attributes;

/// Mutating admission runs a second time if the first may have changed the object, and never a third time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    First,
    /// Runs only those whose `reinvocationPolicy` is `IfNeeded`, and that ran in the first round.
    Reinvocation,
}

/// What is kept of an object from before admission changed it.
pub struct Mutated {
    pub managed_fields: Option<Value>,
}

/// The object of a write, in the request's version.
pub struct Target<'a> {
    /// `None` for a delete.
    object: Option<&'a mut Value>,
    changes: usize,
    mutated: Option<Mutated>,
}

impl<'a> Target<'a> {
    pub fn new(object: Option<&'a mut Value>) -> Self {
        Target { object, changes: 0, mutated: None }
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

    /// `None` if the object is as it was.
    pub fn finish(self) -> Option<Mutated> {
        self.mutated
    }
}

#[derive(Debug, thiserror::Error)]
#[error("changed the object's apiVersion or kind")]
pub struct ChangedType;

/// Takes an object that was patched in `version`, and gives it pruned, defaulted and in the request's version.
/// `None` if the patch changed nothing.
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
