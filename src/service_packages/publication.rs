//! The client's side of publishing a package.

use std::time::Duration;

use cluster::json_client::{JSON, JsonClient, Reply, Request, RequestError, collection_path, object_path};
use http::Method;
use packages::Package;
use packages::resource::{API_VERSION, ARCHIVE, PLURAL, object_name};
use serde_json::Value;

/// The server ends a request after a minute.
const TIMEOUT: Duration = Duration::from_secs(70);
/// How often a request is sent while the server says that it has too many.
const MAX_TRIES: usize = 10;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct Publication {
    client: JsonClient,
    pub namespace: String,
    /// The name of the ServicePackage.
    pub name: String,
}

impl Publication {
    pub fn new(client: kube::Client, namespace: String, package: &Package) -> Self {
        let name = object_name(&package.metadata.name, &package.metadata.version);
        Publication { client: JsonClient::new(client, TIMEOUT), namespace, name }
    }

    /// Uploads the archive and creates its ServicePackage. Returns what happened, in kubectl's words.
    ///
    /// Those of the server's warnings that `warnings` does not have yet are added to it.
    pub async fn publish(
        &self,
        archive: &[u8],
        dry_run: bool,
        warnings: &mut Vec<String>,
    ) -> Result<&'static str, RequestError> {
        let path = object_path(API_VERSION, &self.namespace, PLURAL, &self.name);
        let upload_path = format!("{path}/{}{}", ARCHIVE.name, if dry_run { "?dryRun=All" } else { "" });
        let object = send(warnings, async || self.client.upload(&upload_path, archive.to_vec()).await).await?;
        if dry_run {
            return Ok("can be published");
        }
        let collection = collection_path(API_VERSION, &self.namespace, PLURAL) + "?fieldValidation=Strict";
        let request = |method, path, body| Request { method, path, media_type: JSON, body, impersonated: None };
        let created =
            send(warnings, async || self.client.send(request(Method::POST, &collection, Some(&object))).await);
        match created.await {
            Ok(_) => Ok("published"),
            Err(conflict) if conflict.is_conflict() => {
                let existing =
                    send(warnings, async || self.client.send(request(Method::GET, &path, None)).await).await?;
                let is_same = existing.pointer("/spec/digest") == object.pointer("/spec/digest");
                let is_staying = !machinery::metadata::is_deleting(&existing);
                if is_same && is_staying { Ok("unchanged") } else { Err(conflict) }
            }
            Err(error) => Err(error),
        }
    }
}

/// Sends a request, and again if the server is busy.
async fn send(
    warnings: &mut Vec<String>,
    request: impl AsyncFn() -> Result<Reply, RequestError>,
) -> Result<Value, RequestError> {
    let mut result = request().await;
    for _ in 1..MAX_TRIES {
        if result.as_ref().err().and_then(RequestError::code) != Some(429) {
            break;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
        result = request().await;
    }
    let reply = result?;
    for warning in &reply.warnings {
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
    reply.json()
}
