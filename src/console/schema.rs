//! `/schema`, which gives the form of a definition that is not in the catalog.

use std::time::Duration;

use cluster::ClusterKinds;
use machinery::kinds::Kinds;
use machinery::status::ApiError;
use oam::resolve::Capability;
use packages::resource::own_kinds;
use serde_json::{Value, json};

use super::Console;
use super::callers::Caller;
use super::limits::IfAbandoned;
use super::replies::{self, Response};
use super::requests::{self, Request};
use crate::catalog::original_schema;

/// The cluster's kinds are read anew for each request, so any age will do.
const KINDS_AGE: Duration = Duration::from_secs(60);

impl Console {
    pub(super) async fn schema(&self, caller: Caller, request: Request) -> Result<Response, ApiError> {
        let slot = self.limits.commands.take(&caller.name)?;
        let body = requests::body(request).await?;
        let work = async move || {
            let definition: Value = requests::decode(&body)?;
            let capability =
                Capability::read(&definition).ok_or_else(|| ApiError::bad_request("the body is no definition"))?;
            let texts =
                |kinds: &dyn Kinds| original_schema::texts(&capability, &definition, || capability.schema(kinds));
            let kinds = ClusterKinds::new(Some(caller.client), own_kinds());
            replies::json(&json!(kinds.with(KINDS_AGE, texts).await))
        };
        slot.run(IfAbandoned::Stop, work).await
    }
}
