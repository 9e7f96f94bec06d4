//! The seam for rules that look at more than one object.

use async_trait::async_trait;
use machinery::field::Faults;
use machinery::status::ApiError;
use serde_json::Value;

use super::{Warnings, Write};
use crate::storage::{self, MarkerPrecondition};

/// The state on which a verdict rests. The write is committed only while that state holds.
pub struct Basis {
    pub premise: MarkerPrecondition,
    /// Without one, any other write makes the verdict void.
    pub renewal: Option<Box<dyn Renewal>>,
}

/// Carries a verdict over to a later state without a new check.
#[async_trait]
pub trait Renewal: Send + Sync {
    /// The premise of the latest state, or `None` if something that the check read has changed.
    async fn renew(&self) -> Result<Option<MarkerPrecondition>, storage::Error>;
}

/// What a valid write gets from [`CrossObjectValidator::check`].
#[derive(Default)]
pub struct Clearance {
    /// Set if the write may be committed only while what was checked stays as it is.
    pub basis: Option<Basis>,
    /// What the write does to other objects.
    pub consequences: Warnings,
}

/// Asked only about writes that change something outside metadata and status. Objects are in the
/// request's version.
#[async_trait]
pub trait CrossObjectValidator: Send + Sync {
    /// `Some` if `check` would have nothing to say, judging by a state that may be
    /// out of date. The write must then be committed on that premise.
    async fn presume(&self, write: &Write, old: Option<&Value>, new: &Value) -> Option<MarkerPrecondition>;

    /// Runs even if `object` has faults of its own, so that one reply lists all. If there is no fault, it
    /// also does what `authorize` does.
    async fn check(
        &self,
        write: &Write,
        old: Option<&Value>,
        object: &Value,
        faults: &mut Faults,
    ) -> Result<Clearance, ApiError>;

    /// Refuses a write that needs a right which its user lacks. `old` is `None` for a create, and `new` for a
    /// delete. If this gives a basis, the write must be committed on it.
    async fn authorize(
        &self,
        write: &Write,
        old: Option<&Value>,
        new: Option<&Value>,
    ) -> Result<Option<Basis>, ApiError>;

    /// What a delete does to other objects. With `orphans`, the garbage collector keeps its dependents.
    async fn consequences_of_delete(&self, write: &Write, old: &Value, orphans: bool) -> Warnings;
}
