//! The owner of applied objects, and how its objects are told from those of others.

use machinery::metadata;
use oam::annotations::ADOPT;
use oam::render::{Reference, is_retained, label, names};
use serde_json::{Value, json};

use crate::indexes::controller_uid;

/// How the owners of one kind label their objects, and what messages call them.
#[derive(Debug, PartialEq, Eq)]
pub struct OwnerKind {
    pub noun: &'static str,
    /// The word for the part of an owner that an object belongs to, such as "instance".
    pub part_noun: &'static str,
    /// The label that holds the owner's name.
    pub name_label: &'static str,
    /// The labels that say which part of the owner an object belongs to.
    pub part_labels: &'static [&'static str],
    /// Whether an annotation lets such an owner adopt objects.
    pub can_adopt: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Owner {
    pub kind: &'static OwnerKind,
    pub reference: Reference,
    pub namespace: String,
    pub uid: String,
}

#[derive(Debug, thiserror::Error)]
pub enum OwnershipError {
    #[error("it exists already, and this {} does not own it", .0.noun)]
    NotOwned(&'static OwnerKind),
    #[error("it exists already, and this {noun} does not own it; to adopt it, annotate the {noun} with {ADOPT}=true", noun = .0.noun)]
    WithoutOwner(&'static OwnerKind),
    #[error(
        "it is retained for another {} or {}, and this one does not own it; to adopt it, label it {}",
        .kind.noun, .kind.part_noun, .labels.join(" ")
    )]
    RetainedForAnother { kind: &'static OwnerKind, labels: Vec<String> },
}

fn is_unowned_and_retained(live: &Value) -> bool {
    controller_uid(live).is_none() && is_retained(live)
}

impl Owner {
    pub fn of(object: &Value, kind: &'static OwnerKind) -> Self {
        Owner {
            kind,
            reference: Reference::to(object),
            namespace: metadata::text(object, "namespace").to_owned(),
            uid: metadata::text(object, "uid").to_owned(),
        }
    }

    /// Returns the owner's name in the form that labels and the names of other objects can hold.
    pub fn safe_name(&self) -> String {
        names::safe(&self.reference.name)
    }

    /// Returns the `ownerReferences` of an object that this owner controls.
    pub fn references(&self) -> Value {
        let Reference { api_version, kind, name } = &self.reference;
        json!([{
            "apiVersion": api_version,
            "kind": kind,
            "name": name,
            "uid": self.uid,
            "controller": true,
            "blockOwnerDeletion": true,
        }])
    }

    pub fn owns(&self, live: &Value) -> bool {
        controller_uid(live) == Some(&self.uid)
    }

    /// Whether this owner owns the object, or an owner of the same name has retained it.
    pub fn owns_or_retains(&self, live: &Value) -> bool {
        self.owns(live)
            || (is_unowned_and_retained(live) && label(live, self.kind.name_label) == Some(&self.safe_name()))
    }

    /// Checks that `desired` may be applied to `live`. Only the part that left a retained object adopts it again.
    pub(super) fn check_may_change(&self, live: &Value, desired: &Value) -> Result<(), OwnershipError> {
        if self.owns(live) {
            return Ok(());
        }
        if !is_unowned_and_retained(live) {
            let has_owner = metadata::get(live, "ownerReferences").is_some();
            return Err(if has_owner || !self.kind.can_adopt {
                OwnershipError::NotOwned(self.kind)
            } else {
                OwnershipError::WithoutOwner(self.kind)
            });
        }
        let keys = || std::iter::once(&self.kind.name_label).chain(self.kind.part_labels);
        if keys().all(|key| label(live, key) == label(desired, key)) {
            return Ok(());
        }
        let labels = keys().filter_map(|key| Some(format!("{key}={}", label(desired, key)?))).collect();
        Err(OwnershipError::RetainedForAnother { kind: self.kind, labels })
    }
}
