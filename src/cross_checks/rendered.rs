//! `applicationconfigurations/rendered`.

use std::sync::Arc;

use apiserver::fairness::RequestQuota;
use apiserver::registry::Warnings;
use apiserver::rest::Derived;
use apiserver::storage::Freshness;
use async_trait::async_trait;
use machinery::encoded::Encoded;
use machinery::kinds::Kinds;
use machinery::status::ApiError;
use oam::render::{self, EmptyWorld};
use serde_json::Value;
use tokio::task::block_in_place;

use super::References;
use super::checks::USUAL_KINDS_AGE;

pub struct Rendered(pub Arc<References>);

#[async_trait]
impl Derived for Rendered {
    async fn items(
        &self,
        object: &Encoded,
        allowance: &RequestQuota,
        warnings: &mut Warnings,
    ) -> Result<Vec<Value>, ApiError> {
        let snapshot = self.0.snapshot(Freshness::Latest).await?;
        let work = |kinds: &dyn Kinds| {
            block_in_place(|| {
                object.decode().map(|configuration| render::render(&configuration, &snapshot, kinds, &EmptyWorld))
            })
        };
        allowance.acquire_cpu_permit().await;
        let rendering = self.0.kinds.with(USUAL_KINDS_AGE, work).await?;
        warnings.extend(rendering.remarks().into_iter().map(|remark| remark.message));
        Ok(rendering.objects().cloned().collect())
    }
}
