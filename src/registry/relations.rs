//! The seam for rules that look at more than one object.

use async_trait::async_trait;
use serde_json::Value;

use super::{Warnings, Write};
use crate::machinery::field::Faults;
use crate::machinery::status::ApiError;
use crate::storage::Premise;

/// Asked only about writes that change something outside metadata and status. Objects are in the
/// request's version.
#[async_trait]
pub trait Relations: Send + Sync {
    /// `Some` if neither of the others would have anything to say, judging by a state that may be
    /// out of date. The write must then be committed on that premise.
    async fn presume(&self, write: &Write, old: Option<&Value>, new: &Value) -> Option<Premise>;

    /// Runs even if `object` has faults of its own, so that one reply lists all.
    async fn check(
        &self,
        write: &Write,
        old: Option<&Value>,
        object: &Value,
        faults: &mut Faults,
    ) -> Result<(), ApiError>;

    /// What a valid write does to other objects. `old` is `None` for a create, and `new` for a delete.
    async fn consequences(&self, write: &Write, old: Option<&Value>, new: Option<&Value>) -> Warnings;
}
