//! Retained objects. They have no owner reference, so that nothing deletes them, and their labels say whose they are.

use machinery::json::items;
use machinery::metadata;
use oam::render::{RETAINED_LABEL, Reference, label, must_retain};
use oam::status::non_empty;
use serde_json::{Value, json};

use super::{Applier, LiveObject};
use crate::client::{RequestError, Target};
use crate::indexes::Index;

#[derive(Debug, thiserror::Error)]
#[error("cannot retain the {object}: {error}")]
pub struct RetainError {
    object: Reference,
    error: RequestError,
}

impl Applier<'_> {
    /// Returns the objects that were applied for the owner and that it still owns.
    pub fn owned_objects(&self) -> Vec<LiveObject> {
        let mut owned = self.objects_in(Index::OwnedBy(&self.owner.uid));
        owned.retain(|object| label(&object.content, self.owner.kind.name_label).is_some());
        owned
    }

    /// Returns the objects that an owner of this name has retained.
    pub fn retained_objects(&self) -> Vec<LiveObject> {
        let label = self.owner.kind.name_label;
        self.objects_in(Index::RetainedBy { namespace: &self.owner.namespace, label, value: &self.owner.safe_name() })
    }

    /// The objects of which the cache has only a summary are left out. None of those is ever applied.
    fn objects_in(&self, index: Index<'_>) -> Vec<LiveObject> {
        let reader = self.context.reader();
        let mut objects = Vec::new();
        for entry in reader.list(index) {
            let key = entry.key();
            if *key.namespace == self.owner.namespace
                && let Some(content) = reader.decode(&entry)
            {
                objects.push(LiveObject { kind: key.kind.clone(), reference: key.kind.reference(&key.name), content });
            }
        }
        objects
    }

    /// Takes the owner reference off each owned object that has to be retained, and returns what went wrong.
    ///
    /// `desired` finds the form in which the owner still wants an object. For an object that is no longer wanted,
    /// `inherits_keep` says whether a mark on something else asks to keep it. Call this before anything that may have
    /// to wait, because the owner may be deleted meanwhile.
    pub async fn detach_retained<'v>(
        &self,
        desired: impl Fn(&Reference) -> Option<&'v Value>,
        inherits_keep: impl Fn(&LiveObject) -> bool,
    ) -> Vec<RetainError> {
        let mut errors = Vec::new();
        for live in self.owned_objects() {
            let desired = desired(&live.reference);
            let is_retained = must_retain(desired, Some(&live.content)) || (desired.is_none() && inherits_keep(&live));
            if !is_retained || metadata::is_deleting(&live.content) {
                continue;
            }
            if let Err(error) = self.detach(&live).await {
                self.context.retry();
                if !error.is_conflict() && !error.is_not_found() {
                    errors.push(RetainError { object: live.reference, error });
                }
            }
        }
        errors
    }

    async fn detach(&self, live: &LiveObject) -> Result<Value, RequestError> {
        let owners = items(&live.content, "/metadata/ownerReferences");
        let others = non_empty(owners.iter().filter(|owner| owner["uid"] != self.owner.uid).collect());
        let patch = json!({"metadata": {"ownerReferences": others, "labels": {RETAINED_LABEL: "true"}}});
        self.context.merge(&live.kind, live.content.as_ref().into(), Target::Object, patch).await
    }
}
