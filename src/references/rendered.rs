//! `applicationconfigurations/rendered`.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tokio::task::block_in_place;

use super::References;
use super::checks::USUAL_KINDS_AGE;
use crate::fairness::Allowance;
use crate::machinery::encoded::Encoded;
use crate::machinery::kinds::Kinds;
use crate::machinery::status::ApiError;
use crate::oam::render::{self, EmptyWorld};
use crate::registry::Warnings;
use crate::rest::Derived;
use crate::storage::Freshness;

pub struct Rendered(pub Arc<References>);

#[async_trait]
impl Derived for Rendered {
    async fn items(
        &self,
        object: &Encoded,
        allowance: &Allowance,
        warnings: &mut Warnings,
    ) -> Result<Vec<Value>, ApiError> {
        let snapshot = self.0.snapshot(Freshness::Latest).await?;
        let work = |kinds: &dyn Kinds| {
            block_in_place(|| {
                object.decode().map(|configuration| render::render(&configuration, &snapshot, kinds, &EmptyWorld))
            })
        };
        allowance.take_turn().await;
        let rendering = self.0.kinds.with(USUAL_KINDS_AGE, work).await?;
        warnings.extend(rendering.remarks().into_iter().map(|remark| remark.message));
        Ok(rendering.objects().cloned().collect())
    }
}
