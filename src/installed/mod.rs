//! Reads what a cluster has installed, with the rights of whoever runs the command.

mod schemas;

use std::time::Duration;

use cluster::json_client::{JSON, JsonClient, Reply, Request, RequestError, collection_path, escaped, object_path};
use http::Method;
use machinery::kinds::join_api_version;
use machinery::metadata;
use machinery::resource::Resource;
use packages::resource::{API_VERSION, PLURAL};
use serde_json::Value;

pub use self::schemas::schemas;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const PAGE: usize = 250;
/// All the objects that one command reads may have this much JSON.
const MAX_BYTES: usize = 256 << 20;
/// No object refers to one of these kinds, and none of them renders to anything.
const UNREFERENCED_KINDS: [&str; 6] = [
    "ApplicationRelease",
    "ApplicationRevision",
    "ContainerizedWorkload",
    "ManualScalerTrait",
    "ResourceTracker",
    "WorkflowRun",
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {error}", path.split('?').next().unwrap_or_default())]
    Request { path: String, error: RequestError },
    #[error("the cluster's OAM objects have more than {} MiB", MAX_BYTES >> 20)]
    TooMuch,
    #[error("the cluster does not serve {}", oam::GROUP)]
    NotServed,
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Error::Request { error, .. } = self { error.code() } else { None }
    }
}

#[derive(Clone)]
pub struct Api(JsonClient);

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Api(JsonClient::new(client, REQUEST_TIMEOUT))
    }

    pub async fn get(&self, path: &str) -> Result<Value, Error> {
        self.get_as(path, JSON).await
    }

    /// Gets an object of which only the metadata is sent.
    pub async fn get_metadata(&self, path: &str) -> Result<Value, Error> {
        self.get_as(path, "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1").await
    }

    async fn get_as(&self, path: &str, media_type: &str) -> Result<Value, Error> {
        let reply =
            self.0.send(Request { method: Method::GET, path, media_type, body: None, impersonated: None }).await;
        reply.and_then(|reply| reply.json()).map_err(|error| Error::Request { path: path.to_owned(), error })
    }

    /// Returns the namespace and the digest of the ServicePackage that an instance in the namespace `own` runs. `pinned`
    /// is the digest with which it has run that version before.
    pub async fn find_package<'a>(
        &self,
        own: &'a str,
        platform_namespaces: &'a [String],
        name: &str,
        pinned: Option<&str>,
    ) -> Result<Option<(&'a str, String)>, Error> {
        for namespace in std::iter::once(own).chain(platform_namespaces.iter().map(String::as_str)) {
            let package = match self.get(&object_path(API_VERSION, namespace, PLURAL, name)).await {
                Err(error) if error.code() == Some(404) => continue,
                found => found?,
            };
            let digest = machinery::json::text(&package, "/spec/digest");
            if pinned.is_none_or(|pinned| pinned == digest) {
                return Ok(Some((namespace, digest.to_owned())));
            }
        }
        Ok(None)
    }

    /// Sends a write as a dry run. This type has no way to send a real one.
    pub async fn dry_run(
        &self,
        (method, media_type): (Method, &str),
        path: &str,
        options: &str,
        body: &Value,
    ) -> Result<Reply, RequestError> {
        let path = &format!("{path}?dryRun=All&{options}");
        self.0.send(Request { method, path, media_type, body: Some(body), impersonated: None }).await
    }
}

/// OAM objects of a cluster, in their storage versions.
#[derive(Default)]
pub struct Installed {
    pub objects: Vec<Value>,
    bytes: usize,
}

/// Whether [`Installed`] holds the objects of a resource.
pub fn is_read(resource: &Resource) -> bool {
    resource.namespaced && !UNREFERENCED_KINDS.contains(&resource.kind)
}

impl Installed {
    /// Adds the objects of a namespace that others can refer to, and its applications. An empty namespace stands for all.
    pub async fn read(
        &mut self,
        api: &Api,
        resources: impl IntoIterator<Item = &Resource>,
        namespace: &str,
    ) -> Result<(), Error> {
        let mut is_served = false;
        for resource in resources.into_iter().filter(|resource| is_read(resource)) {
            match self.list(api, resource, namespace).await {
                // An installation may leave out a version.
                Err(error) if error.code() == Some(404) => {}
                listed => is_served = listed.map(|()| true)?,
            }
        }
        if is_served { Ok(()) } else { Err(Error::NotServed) }
    }

    async fn list(&mut self, api: &Api, resource: &Resource, namespace: &str) -> Result<(), Error> {
        let api_version = join_api_version(resource.group, resource.storage_version);
        let collection = collection_path(&api_version, namespace, resource.plural);
        let mut token = String::new();
        loop {
            let mut page = api.get(&format!("{collection}?limit={PAGE}&continue={}", escaped(&token))).await?;
            token = metadata::text(&page, "continue").to_owned();
            let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) else { return Ok(()) };
            for mut object in items {
                metadata::set(&mut object, "managedFields", None);
                self.bytes += machinery::decode::Extent::of(&object).bytes;
                self.objects.push(object);
            }
            if self.bytes > MAX_BYTES {
                return Err(Error::TooMuch);
            }
            if token.is_empty() {
                return Ok(());
            }
        }
    }
}
