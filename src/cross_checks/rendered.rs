//! The subresource `applicationconfigurations/rendered`: a List of the objects that a configuration renders to.

use std::sync::Arc;

use apiserver::storage::Freshness;
use apiserver::{ComputedSubresource, SubresourceRequest, Warnings};
use async_trait::async_trait;
use machinery::kinds::Kinds;
use machinery::metadata::set_field;
use machinery::status::ApiError;
use oam::render::{self, EmptyLiveState};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::ResolverInputs;
use super::checks::USUAL_KINDS_AGE;

pub struct Rendered(pub Arc<ResolverInputs>);

#[async_trait]
impl ComputedSubresource for Rendered {
    async fn get(&self, request: SubresourceRequest<'_>, warnings: &mut Warnings) -> Result<Value, ApiError> {
        let snapshot = self.0.snapshot(Freshness::Latest).await?;
        let work = |kinds: &dyn Kinds| {
            block_in_place(|| {
                let decoded = request.object.decode();
                decoded.map(|configuration| render::render(&configuration, &snapshot, kinds, &EmptyLiveState))
            })
        };
        request.quota.acquire_cpu_permit().await;
        let rendering = self.0.kinds.with(USUAL_KINDS_AGE, work).await?;
        warnings.extend(rendering.diagnostics().into_iter().map(|remark| remark.message));
        let mut list = json!({"apiVersion": "v1", "kind": "List", "metadata": {}});
        // `json!` would copy the objects a second time.
        set_field(&mut list, "items", Some(rendering.objects().cloned().collect()));
        Ok(list)
    }
}
