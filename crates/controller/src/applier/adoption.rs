//! Taking over an object that has no owner, for users who could change that object themselves.

use machinery::field::shorten;
use machinery::json::items;
use machinery::metadata;
use machinery::user::User;
use oam::render::{Reference, label};
use serde_json::{Value, json};

use super::{Applier, EventType, UnknownWriter};
use crate::client::{FIELD_MANAGER, Kind, RequestError, Target};

const MAX_TRIES: usize = 5;

/// An owner's wish to adopt the objects that it wants and that have no owner.
pub struct Adoption<'a> {
    /// Each of these users has had a say in the object, and must be allowed to change it.
    pub writers: Result<Vec<User>, UnknownWriter>,
    /// Tells whether the owner of the given name still uses a retained object.
    pub is_used_by: &'a (dyn Fn(&str, &Reference) -> bool + Sync),
}

#[derive(Debug, thiserror::Error)]
pub enum AdoptionError {
    #[error("it exists already, and cannot be adopted because it belongs to the {0}")]
    HasOwner(String),
    #[error("it exists already, and cannot be adopted because {} may not patch it", shorten(.0))]
    WriterRefused(String),
    #[error("it exists already, and cannot be adopted until the spec of the {} {} has a recorded writer", .0.kind, shorten(&.0.name))]
    UnknownWriter(UnknownWriter),
    #[error("cannot ask the cluster whether it may be adopted: {0}")]
    Request(#[from] RequestError),
}

impl Applier<'_> {
    pub(super) async fn check_adoption(
        &self,
        adoption: &Adoption<'_>,
        kind: &Kind,
        live: &Value,
    ) -> Result<(), AdoptionError> {
        if let Some(owner) = items(live, "/metadata/ownerReferences").first() {
            let [kind, name] = ["kind", "name"].map(|field| shorten(owner[field].as_str().unwrap_or_default()));
            return Err(AdoptionError::HasOwner(format!("{kind} {name}")));
        }
        let other_owner = label(live, self.owner.kind.name_label).filter(|name| *name != self.owner.safe_name());
        if let Some(name) = other_owner.filter(|name| (adoption.is_used_by)(name, &Reference::to(live))) {
            return Err(AdoptionError::HasOwner(format!("{} {name}", self.owner.kind.noun)));
        }
        for writer in adoption.writers.as_ref().map_err(|unknown| AdoptionError::UnknownWriter(unknown.clone()))? {
            if !self.context.api().may(writer, "patch", kind, live.into()).await? {
                return Err(AdoptionError::WriterRefused(writer.name.clone()));
            }
        }
        Ok(())
    }

    /// Records an adoption, and takes the fields away from the object's earlier writers. A field that they shared with us
    /// would otherwise stay when the owner no longer wants it.
    pub(super) async fn finish_adoption(&self, kind: &Kind, adopted: &Value) {
        let message = format!("adopted the {}", Reference::to(adopted));
        self.events().record_once(EventType::Normal, "Adopted", &message, metadata::text(adopted, "uid")).await;
        let mut latest = adopted.clone();
        // The object's own controller is likely to write its status right after our change.
        for _ in 0..MAX_TRIES {
            let stays = |entry: &&Value| entry["manager"] == FIELD_MANAGER || entry.get("subresource").is_some();
            let managers = Vec::from_iter(items(&latest, "/metadata/managedFields").iter().filter(stays));
            let patch = json!({"metadata": {"managedFields": managers}});
            let Err(error) = self.context.merge(kind, (&latest).into(), Target::Object, patch).await else { return };
            match self.context.api().get(kind, &self.owner.namespace, metadata::text(adopted, "name")).await {
                Ok(stored) if error.is_conflict() && metadata::get(&stored, "uid") == metadata::get(adopted, "uid") => {
                    latest = stored;
                }
                _ => break,
            }
        }
        tracing::warn!(namespace = self.owner.namespace, message, "the object keeps its earlier field managers");
    }
}
