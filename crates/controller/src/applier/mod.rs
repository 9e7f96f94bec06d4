//! Creating, changing and deleting the objects of an owner, such as an ApplicationConfiguration.
//!
//! A reconciler says which objects it wants and what each waits for. The applier holds the guards:
//!
//! - It never takes over an object that is not the owner's.
//! - Each write names the uid of the object that was judged, and each deletion its resource version too.
//! - It never deletes a retained object, and it prunes nothing while pruning is suspended.
//! - It writes an object of a kind that the platform has not granted only if each of its writers could.

mod apply;
mod events;
mod jobs;
mod object_status;
mod owner;
mod prune;
mod retention;
mod rights;
mod singletons;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use oam::render::Reference;
use serde_json::Value;

pub use self::apply::{Desired, Gate, preview_body};
pub use self::events::{EventRecorder, EventType};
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
}

impl<'a> Applier<'a> {
    pub fn new(
        context: &'a ReconcileContext<'a>,
        owner: &'a Owner,
        applied: &'a mut AppliedObjects,
        jobs: Jobs<'a>,
    ) -> Self {
        Applier { context, owner, applied, jobs, pruning_suspension: None }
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
