//! The subresources of configurations and Applications. `rendered` is a List of the objects that one renders to.

use std::sync::Arc;

use apiserver::storage::Freshness;
use apiserver::{ComputedSubresource, SubresourceRequest, Upload, Warnings};
use async_trait::async_trait;
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata::{self, set_field};
use machinery::status::ApiError;
use oam::render::{self, EmptyLiveState};
use oam::resolve::APPLICATION;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::checks::USUAL_KINDS_AGE;
use super::cluster_version;
use crate::preview::{Previews, Writes};

pub struct Rendered {
    pub kind: &'static str,
    pub previews: Arc<Previews>,
}

#[async_trait]
impl ComputedSubresource for Rendered {
    async fn get(&self, request: SubresourceRequest<'_>, warnings: &mut Warnings) -> Result<Value, ApiError> {
        let application = request.object.decode()?;
        if request.subresource == oam::PREVIEW.name {
            let [namespace, name] = ["namespace", "name"].map(|field| metadata::text(&application, field));
            return self.previews.answer([self.kind, namespace, name], Writes::default(), request.quota).await;
        }
        let inputs = &self.previews.inputs;
        let snapshot = inputs.snapshot(Freshness::Latest).await?;
        let (objects, remarks) = if kind_of(&application) == APPLICATION {
            let version = cluster_version(&inputs.kinds).await;
            request.quota.acquire_cpu_permit().await;
            let work = |kinds: &dyn Kinds| {
                block_in_place(|| render::application::render(&application, &snapshot, kinds, &version))
            };
            let rendering = inputs.kinds.with(USUAL_KINDS_AGE, work).await;
            (rendering.objects, Vec::from_iter(rendering.diagnostics.iter().map(ToString::to_string)))
        } else {
            request.quota.acquire_cpu_permit().await;
            let work =
                |kinds: &dyn Kinds| block_in_place(|| render::render(&application, &snapshot, kinds, &EmptyLiveState));
            let rendering = inputs.kinds.with(USUAL_KINDS_AGE, work).await;
            let remarks = rendering.diagnostics().into_iter().map(|remark| remark.message);
            (rendering.objects().cloned().collect(), remarks.collect())
        };
        warnings.extend(remarks);
        let mut list = json!({"apiVersion": "v1", "kind": "List", "metadata": {}});
        // `json!` would copy the objects a second time.
        set_field(&mut list, "items", Some(objects.into()));
        Ok(list)
    }

    async fn put(&self, upload: Upload<'_>, _: &mut Warnings) -> Result<Value, ApiError> {
        let subject = [self.kind, &upload.write.namespace, upload.name];
        self.previews.answer(subject, Writes::decode(&upload.body)?, &upload.write.quota).await
    }
}
