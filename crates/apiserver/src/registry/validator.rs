//! The extension point for rules that look at more than one object.

use async_trait::async_trait;
use machinery::field::Faults;
use machinery::status::ApiError;
use serde_json::Value;

use super::{Warnings, Write};
use crate::storage::{self, MarkerPrecondition};

/// Makes a write's commit depend on the stored state that its check has read.
pub struct CommitCondition {
    /// The commit fails if any other write has been stored since the snapshot that this precondition came from.
    pub precondition: MarkerPrecondition,
    /// The refresher is asked when the precondition fails. Without one, the write is checked again.
    pub refresher: Option<Box<dyn PreconditionRefresher>>,
}

/// Saves a second check when a precondition has failed only because of unrelated writes.
#[async_trait]
pub trait PreconditionRefresher: Send + Sync {
    /// Returns the precondition of the latest state, or `None` if something that the check read has changed.
    async fn refresh(&self) -> Result<Option<MarkerPrecondition>, storage::Error>;
}

/// What [`CrossObjectValidator::check`] returns for a valid write.
#[derive(Default)]
pub struct CheckResult {
    /// The condition for the commit, if the check holds only for the state that it read.
    pub condition: Option<CommitCondition>,
    /// The warnings about what the write does to other objects.
    pub impact_warnings: Warnings,
}

/// Checks writes against other objects. By default, each method allows the write and gives no warning.
///
/// The validator is asked about creates, deletes, and updates that change something outside metadata and status.
/// Objects are in the request's version, except that a repeated `authorize` gets them in the storage version.
#[async_trait]
pub trait CrossObjectValidator: Send + Sync {
    /// Checks the write against the cache, which may be stale. If `check` would find no fault and give no warning,
    /// this may return a precondition. `check` then runs only if the commit fails that precondition.
    ///
    /// This spares a read of the backend. Through the aggregator, that is about 20% of the server's CPU for a create
    /// while no other write is in flight.
    async fn check_optimistically(
        &self,
        _write: &Write,
        _old: Option<&Value>,
        _new: &Value,
    ) -> Option<MarkerPrecondition> {
        None
    }

    /// Adds the faults of a create or an update to `faults`. It runs even if the object has faults of its own, so
    /// that one reply lists them all. If there is no fault, it must also do what `authorize` does.
    async fn check(
        &self,
        write: &Write,
        old: Option<&Value>,
        object: &Value,
        faults: &mut Faults,
    ) -> Result<CheckResult, ApiError> {
        if !faults.is_empty() {
            return Ok(CheckResult::default());
        }
        let condition = self.authorize(write, old, Some(object)).await?;
        Ok(CheckResult { condition, impact_warnings: Warnings::new() })
    }

    /// Refuses a write that needs a right which its user lacks. The old object is `None` for a create, and the new
    /// one for a delete. If this returns a condition, the write is committed only while that holds.
    async fn authorize(
        &self,
        _write: &Write,
        _old: Option<&Value>,
        _new: Option<&Value>,
    ) -> Result<Option<CommitCondition>, ApiError> {
        Ok(None)
    }

    /// Refuses a write of the status that needs a right which its user lacks.
    async fn authorize_status(&self, _write: &Write, _old: &Value, _new: &Value) -> Result<(), ApiError> {
        Ok(())
    }

    /// Returns the warnings about what a delete does to other objects. The last argument says whether the delete
    /// orphans the object's dependents, so that the garbage collector keeps them.
    async fn delete_impact_warnings(&self, _write: &Write, _old: &Value, _orphans: bool) -> Warnings {
        Warnings::new()
    }
}
