//! Nobody gains a privilege through the controller: what the platform has not granted is first tried as each writer.

use machinery::field::shorten;
use machinery::metadata;
use machinery::user::User;
use oam::render::Reference;
use serde_json::Value;

use super::apply::needs_new_job;
use crate::client::{Api, Kind, Propagation, RequestError};
use crate::engine::ReconcileContext;

/// The ground on which an object may be written.
pub enum Authority {
    /// A platform namespace defines the object's kind.
    Granted,
    /// Each of these users has had a say in the object, and must be allowed to write it.
    Writers(Result<Vec<User>, UnknownWriter>),
}

impl Authority {
    pub fn is_granted(&self) -> bool {
        matches!(self, Authority::Granted)
    }
}

/// An object that has a say in what is applied, and whose last writer is not recorded.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "no platform namespace grants its kind, and the {kind} {} has no recorded writer; a change to its spec records one",
    shorten(.name)
)]
pub struct UnknownWriter {
    pub kind: String,
    pub name: String,
}

pub async fn may_all_read(context: &ReconcileContext<'_>, users: &[User], namespace: &str, object: &Reference) -> bool {
    let Ok(kind) = context.discovery().kind_of(object).await else { return false };
    for user in users {
        if context.api().acting_as(user).get(&kind, namespace, &object.name).await.is_err() {
            return false;
        }
    }
    true
}

/// Tries, as a dry run by `writer`, the apply of `body` that the controller is about to send.
pub(super) async fn try_write_as(
    api: &Api,
    writer: &User,
    kind: &Kind,
    body: &Value,
    live: Option<&Value>,
) -> Result<(), RequestError> {
    let dry_run = api.acting_as(writer).dry_run();
    let Some(live) = live else {
        let mut new = body.clone();
        metadata::set(&mut new, "ownerReferences", None);
        metadata::set(&mut new, "resourceVersion", None);
        return match dry_run.create(kind, &new).await {
            // The apply finds out whether the object that has the name is the owner's, and then asks again.
            Err(error) if error.is_conflict() => Ok(()),
            created => created.map(drop),
        };
    };
    match dry_run.apply(kind, body).await {
        Err(error) if needs_new_job(kind, &error) => {
            dry_run.delete(kind, live.into(), Propagation::Background).await.map(drop)
        }
        applied => applied.map(drop),
    }
}
