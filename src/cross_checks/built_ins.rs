//! Creates the built-in capabilities.

use std::time::Duration;

use apiserver::PostStartContext;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

const RETRY_PAUSE: Duration = Duration::from_secs(5);

/// Creates the built-ins that are missing, and retries until all exist. It changes none that exists.
///
/// `tried` is cancelled after the first attempt, even if that failed: a full etcd must not keep the server from
/// becoming ready.
pub async fn install(mut missing: Vec<Value>, server: &PostStartContext, tried: &CancellationToken) {
    loop {
        let attempts = missing.iter().map(|object| server.create_if_missing(object.clone()));
        let results = futures::future::join_all(attempts).await;
        let mut failed = Vec::new();
        for (object, result) in missing.into_iter().zip(results) {
            if let Err(error) = result {
                let name = machinery::metadata::text(&object, "name");
                tracing::warn!(name, error = error.message, "cannot create a built-in capability yet");
                failed.push(object);
            }
        }
        tried.cancel();
        if failed.is_empty() {
            return;
        }
        missing = failed;
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
