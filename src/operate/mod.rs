//! Looking at one running configuration, service instance or Application, and holding it or letting it go on. All of it uses the caller's rights.

pub mod actions;
mod changes;
mod entity;
pub mod history;
pub mod instance;
mod kind;
pub mod kubevela;
mod operations;
mod released;
mod suspension;
pub mod tree;
mod tree_text;

use std::time::Duration;

use cluster::json_client::{JSON, JsonClient, MERGE_PATCH, Request, RequestError, collection_path, escaped};
use http::Method;
use oam::OamKind;
use serde_json::Value;

pub use self::kind::Kind;

/// kube-apiserver gives up on a request before this.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const CONFIGURATION: OamKind = OamKind::ApplicationConfiguration;

/// An object of one of the [`Kind`]s in a cluster.
pub struct Subject {
    client: JsonClient,
    namespace: String,
    name: String,
    /// The resource version at which the caller has seen it. Reading it fails at any other.
    seen_version: Option<String>,
}

/// A list, of which the server may have sent only the beginning.
struct Page {
    items: Vec<Value>,
    is_complete: bool,
}

impl Subject {
    pub fn new(client: kube::Client, namespace: String, name: String) -> Self {
        Subject { client: JsonClient::new(client, REQUEST_TIMEOUT), namespace, name, seen_version: None }
    }

    pub fn as_seen_at(&self, seen_version: Option<String>) -> Self {
        Subject { seen_version, ..self.other(&self.namespace, &self.name) }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns another subject in the same cluster.
    fn other(&self, namespace: &str, name: &str) -> Self {
        Subject {
            client: self.client.clone(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            seen_version: None,
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Value, RequestError> {
        self.client.send(Request { method, path, media_type, body, impersonated: None }).await?.json()
    }

    async fn get(&self, path: &str) -> Result<Value, RequestError> {
        self.send(Method::GET, path, JSON, None).await
    }

    /// Returns `None` for what is missing, and for what the caller may not read.
    async fn get_if_readable(&self, path: &str) -> Result<Option<Value>, RequestError> {
        match self.get(path).await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => Ok(None),
            found => found.map(Some),
        }
    }

    fn path(&self) -> String {
        self.path_as(Kind::Configuration)
    }

    async fn configuration(&self) -> Result<Value, RequestError> {
        self.get_named(&self.path()).await
    }

    /// Gets the subject itself. If it is missing, the message says in which namespace it was looked for.
    async fn get_named(&self, path: &str) -> Result<Value, RequestError> {
        let found = self.get(path).await.map_err(|error| match error {
            RequestError::Refused { code: 404, message, causes } => RequestError::Refused {
                code: 404,
                message: format!("{message} in the namespace {}", self.namespace),
                causes,
            },
            other => other,
        })?;
        if self.seen_version.as_ref().is_some_and(|seen| seen != machinery::metadata::text(&found, "resourceVersion")) {
            let message = format!("{} has changed meanwhile", self.name);
            return Err(RequestError::Refused { code: 409, message, causes: Vec::new() });
        }
        Ok(found)
    }

    async fn patch(&self, patch: &Value, manager: &str) -> Result<Value, RequestError> {
        self.send(Method::PATCH, &format!("{}?fieldManager={manager}", self.path()), MERGE_PATCH, Some(patch)).await
    }

    async fn list(&self, api_version: &str, plural: &str, selector: &str, limit: usize) -> Result<Page, RequestError> {
        let collection = collection_path(api_version, &self.namespace, plural);
        let mut list = self.get(&format!("{collection}?labelSelector={}&limit={limit}", escaped(selector))).await?;
        let is_complete = machinery::metadata::text(&list, "continue").is_empty();
        let items = list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        Ok(Page { items, is_complete })
    }
}
