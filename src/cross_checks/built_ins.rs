//! Putting the built-in capabilities in place.

use std::sync::Arc;
use std::time::Duration;

use apiserver::registry::Endpoint;
use apiserver::storage::Store;
use machinery::json::kind_of;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

const RETRY_PAUSE: Duration = Duration::from_secs(5);

/// Creates those that are missing, and touches no other. `tried` is cancelled after the first
/// attempt, whatever came of it: a full etcd must not keep the server from becoming ready.
pub async fn install(mut missing: Vec<Value>, store: Store, endpoints: Vec<Arc<Endpoint>>, tried: CancellationToken) {
    store.loaded().await;
    loop {
        let attempts = missing.into_iter().map(async |object| {
            let is_for = |each: &&Arc<Endpoint>| {
                each.resource.kind == kind_of(&object)
                    && object.get("apiVersion").is_some_and(|own| *own == *each.api_version)
            };
            let error = endpoints.iter().find(is_for)?.seed(object.clone()).await.err()?;
            let name = machinery::metadata::text(&object, "name");
            tracing::warn!(name, error = error.message, "cannot create a built-in capability yet");
            Some(object)
        });
        missing = futures::future::join_all(attempts).await.into_iter().flatten().collect();
        tried.cancel();
        if missing.is_empty() {
            return;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
