//! What a rendering needs from the cluster and the cache does not hold: archives, and the cluster's version and kinds.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cluster::json_client::{JSON, JsonClient, Request, object_path};
use machinery::json::{items, text};
use machinery::kinds::join_api_version;
use packages::resource::{API_VERSION, ARCHIVE, PLURAL};
use serde_json::Value;

use crate::charts::Target;
use crate::client::RequestError;

const TIMEOUT: Duration = Duration::from_secs(35);
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
/// The catalog has a kind for each capability, and no chart has a use for those.
const CATALOG_GROUP: &str = "catalog.oam.dev";

pub struct Sources(JsonClient);

impl Sources {
    pub fn new(client: kube::Client) -> Self {
        Sources(JsonClient::new(client, TIMEOUT))
    }

    async fn get(&self, path: &str, media_type: &str) -> Result<Value, RequestError> {
        self.0
            .send(Request { method: http::Method::GET, path, media_type, body: None, impersonated: None })
            .await?
            .json()
    }

    /// Returns the archive of a ServicePackage, or `None` if another package has taken the place of the one with `digest`.
    pub async fn archive(&self, namespace: &str, name: &str, digest: &str) -> Result<Option<Vec<u8>>, RequestError> {
        let reply =
            self.get(&format!("{}/{}", object_path(API_VERSION, namespace, PLURAL, name), ARCHIVE.name), JSON).await?;
        Ok(STANDARD.decode(text(&reply, "/data")).ok().filter(|_| text(&reply, "/digest") == digest))
    }

    pub async fn target(&self, namespace: &str, release: &str) -> Result<Target, RequestError> {
        let kube_version = text(&self.get("/version", JSON).await?, "/gitVersion").to_owned();
        let mut api_versions = Vec::new();
        for path in ["/api", "/apis"] {
            let discovery = self.get(path, DISCOVERY).await?;
            for group in
                items(&discovery, "/items").iter().filter(|group| text(group, "/metadata/name") != CATALOG_GROUP)
            {
                for version in items(group, "/versions") {
                    let api_version = join_api_version(text(group, "/metadata/name"), text(version, "/version"));
                    let kinds =
                        items(version, "/resources").iter().map(|resource| text(resource, "/responseKind/kind"));
                    api_versions.extend(kinds.map(|kind| format!("{api_version}/{kind}")));
                    api_versions.push(api_version);
                }
            }
        }
        Ok(Target { release: release.to_owned(), namespace: namespace.to_owned(), kube_version, api_versions })
    }
}
