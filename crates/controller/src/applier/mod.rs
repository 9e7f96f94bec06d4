//! Creating, changing and deleting the objects of an owner, such as an ApplicationConfiguration.
//!
//! A reconciler says which objects it wants and what each waits for. The applier holds the guards:
//!
//! - It never takes over an object that is not the owner's, unless the owner adopts it and its writers could change it.
//! - Each write names the uid of the object that was judged, and each deletion its resource version too.
//! - It never deletes a retained object, and it prunes nothing while pruning is suspended.
//! - It writes an object of a kind that the platform has not granted only if each of its writers could.

mod adoption;
mod apply;
mod events;
mod jobs;
mod object_status;
mod owner;
mod prune;
mod retention;
mod rights;
mod stuck_pods;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use oam::render::Reference;
use serde_json::Value;

pub use self::adoption::Adoption;
pub use self::apply::{Applied, Desired, Gate, digest_of, preview_body};
pub use self::events::{EventRecorder, EventType, record_collection};
pub use self::jobs::Jobs;
pub use self::object_status::{MAX_MESSAGE_CHARS, ObjectStatus};
pub use self::owner::{Owner, OwnerKind};
pub use self::prune::Pruned;
pub use self::rights::{Authority, UnknownWriter, may_all_read};
use crate::client::Kind;
use crate::engine::ReconcileContext;

/// The fingerprint of each object as the last apply left it. Losing these costs only applies that change nothing.
#[derive(Default)]
pub struct AppliedObjects(HashMap<Reference, String>);

impl AppliedObjects {
    pub fn into_references(self) -> Vec<Reference> {
        self.0.into_keys().collect()
    }
}

/// An object as the cache has it.
#[derive(Clone)]
pub struct LiveObject {
    pub kind: Kind,
    pub reference: Reference,
    pub content: Arc<Value>,
}

/// Acts for one owner during one reconcile.
pub struct Applier<'a> {
    context: &'a ReconcileContext<'a>,
    owner: &'a Owner,
    applied: &'a mut AppliedObjects,
    /// The reconciler stores these runs in the owner's status.
    pub jobs: Jobs<'a>,
    /// While there is a reason here, no object is pruned or stopped for its successor.
    pruning_suspension: Option<&'static str>,
    /// While there is a reason here, no object is created, changed or repaired either.
    suspension: Option<&'static str>,
}

impl<'a> Applier<'a> {
    pub fn new(
        context: &'a ReconcileContext<'a>,
        owner: &'a Owner,
        applied: &'a mut AppliedObjects,
        jobs: Jobs<'a>,
    ) -> Self {
        Applier { context, owner, applied, jobs, pruning_suspension: None, suspension: None }
    }

    /// Leaves every object as it is for the rest of this reconcile. Only retained objects are still detached.
    pub fn suspend(&mut self, reason: &'static str) {
        self.suspension = Some(reason);
        self.suspend_pruning(reason);
    }

    pub fn events(&self) -> EventRecorder<'a> {
        EventRecorder { api: self.context.api(), owner: self.owner }
    }

    /// Returns the cached object of this name in the owner's namespace, whoever owns it.
    pub fn cached(&self, object: &Reference) -> Option<Arc<Value>> {
        self.context.reader().object(&self.owner.namespace, object)
    }

    /// Drops the fingerprints of the objects that the owner no longer wants.
    pub fn forget_unwanted(&mut self, is_wanted: impl Fn(&Reference) -> bool) {
        self.applied.0.retain(|object, _| is_wanted(object));
    }
}
