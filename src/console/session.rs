//! `/session`, which tells the pages who the user is and what kind of server they talk to.

use machinery::json::{items, text};
use machinery::status::ApiError;
use serde_json::json;

use super::Console;
use super::callers::{Caller, user_name};
use super::replies::{self, Response};
use crate::installed::Api;

impl Console {
    pub(super) async fn session(&self, caller: Caller) -> Result<Response, ApiError> {
        let _slot = self.limits.requests.take(&caller.name)?;
        let core = Api::new(caller.client.clone()).get("/api/v1").await;
        let core = core.map_err(|error| replies::failure(error.code(), error))?;
        // A standalone server has only namespaces in this group.
        let has_cluster = items(&core, "/resources").iter().any(|resource| text(resource, "/name") == "pods");
        let is_shared = self.mode.is_shared();
        let user = if is_shared { Some(caller.name) } else { user_name(&caller.client).await.ok() };
        replies::json(&json!({
            "mode": if is_shared { "shared" } else { "local" },
            "user": user,
            "namespace": caller.client.default_namespace(),
            "platformNamespaces": self.platform_namespaces,
            "hasCluster": has_cluster,
        }))
    }
}
