//! The seam for read-only subresources that are worked out from their object, such as `rendered`.

use async_trait::async_trait;
use machinery::encoded::Encoded;
use machinery::status::ApiError;
use serde_json::Value;

use crate::fairness::RequestQuota;
use crate::registry::Warnings;

#[async_trait]
pub trait Derived: Send + Sync {
    /// `object` is as it is stored. The reply is a `v1` List of what this returns.
    async fn items(
        &self,
        object: &Encoded,
        allowance: &RequestQuota,
        warnings: &mut Warnings,
    ) -> Result<Vec<Value>, ApiError>;
}
