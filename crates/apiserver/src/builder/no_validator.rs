//! The cross-object validator of a server that was given none.

use async_trait::async_trait;
use machinery::field::Faults;
use machinery::status::ApiError;
use serde_json::Value;

use crate::registry::{Basis, Clearance, CrossObjectValidator, Warnings, Write};
use crate::storage::MarkerPrecondition;

/// Allows every write, with no warning and no precondition.
pub struct NoValidator;

#[async_trait]
impl CrossObjectValidator for NoValidator {
    async fn presume(&self, _: &Write, _: Option<&Value>, _: &Value) -> Option<MarkerPrecondition> {
        None
    }

    async fn check(&self, _: &Write, _: Option<&Value>, _: &Value, _: &mut Faults) -> Result<Clearance, ApiError> {
        Ok(Clearance::default())
    }

    async fn authorize(&self, _: &Write, _: Option<&Value>, _: Option<&Value>) -> Result<Option<Basis>, ApiError> {
        Ok(None)
    }

    async fn consequences_of_delete(&self, _: &Write, _: &Value, _: bool) -> Warnings {
        Warnings::new()
    }
}
