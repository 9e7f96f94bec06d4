//! The controller's requests to the cluster. They all pass through [`Client`], which tests replace with a fake.

#[cfg(test)]
pub mod fake;
mod http_client;
mod kind;

use std::sync::Arc;

use machinery::json::items;
use machinery::metadata;
use machinery::user::User;

use async_trait::async_trait;
pub use cluster::json_client::RequestError;
use futures::stream::BoxStream;
use kube::runtime::watcher::Event;
use prometheus::IntCounterVec;
use serde_json::{Value, json};

pub use self::http_client::HttpClient;
pub use self::kind::Kind;

pub const FIELD_MANAGER: &str = "oam-controller";
const MAX_PAGES: usize = 10;

#[async_trait]
pub trait Client: Send + Sync {
    /// Sends a request once, and returns the object or the list in the answer.
    async fn send(&self, request: Request<'_>) -> Result<Value, RequestError>;

    /// Lists and watches a kind in all namespaces, without end. With a label, only the objects that have it count.
    fn watch(&self, kind: &Kind, label: Option<&str>) -> BoxStream<'static, WatchEvent>;
}

pub type WatchEvent = Result<Event<WatchedObject>, cluster::WatchFailure>;

pub struct WatchedObject {
    pub namespace: String,
    pub name: String,
    /// The content has no `managedFields`. It is missing if it nests too deeply to decode.
    pub content: Option<Value>,
}

pub struct Request<'a> {
    pub kind: &'a Kind,
    /// The empty namespace stands for all namespaces.
    pub namespace: &'a str,
    pub verb: Verb<'a>,
    pub options: &'a RequestOptions,
}

#[derive(Clone, Default)]
pub struct RequestOptions {
    pub impersonated: Option<User>,
    pub is_dry_run: bool,
    pub field_manager: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum Verb<'a> {
    Get {
        name: &'a str,
    },
    /// Lists the metadata of at most one object that has this label.
    FindLabelled {
        label: &'a str,
    },
    /// Lists one page of the objects that match both selectors.
    List {
        labels: &'a str,
        fields: &'a str,
    },
    /// Lists one page of the objects that match a label selector, after the page that gave the token.
    ListPage {
        labels: &'a str,
        token: &'a str,
    },
    Create(&'a Value),
    Replace(&'a Value),
    Apply(&'a Value),
    Merge {
        name: &'a str,
        target: Target,
        patch: &'a Value,
    },
    Delete {
        name: &'a str,
        options: &'a Value,
    },
}

impl Verb<'_> {
    pub fn method(self) -> http::Method {
        match self {
            Verb::Get { .. } | Verb::FindLabelled { .. } | Verb::List { .. } | Verb::ListPage { .. } => {
                http::Method::GET
            }
            Verb::Create(_) => http::Method::POST,
            Verb::Replace(_) => http::Method::PUT,
            Verb::Apply(_) | Verb::Merge { .. } => http::Method::PATCH,
            Verb::Delete { .. } => http::Method::DELETE,
        }
    }
}

/// The part of an object that a patch changes.
#[derive(Clone, Copy)]
pub enum Target {
    Object,
    Status,
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, serde::Serialize)]
pub enum Propagation {
    /// The object goes at once, and its dependents after it.
    Background,
    /// The object stays until its dependents are gone.
    Foreground,
}

/// The version of an object on which a decision rests. A write that names it fails if the object has changed since.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub uid: &'a str,
    pub resource_version: &'a str,
}

impl<'a> Observed<'a> {
    /// Stands for any version of an object, in a question about rights. The empty name stands for every object.
    pub fn named(namespace: &'a str, name: &'a str) -> Self {
        Observed { namespace, name, uid: "", resource_version: "" }
    }
}

impl<'a> From<&'a Value> for Observed<'a> {
    fn from(object: &'a Value) -> Self {
        Observed {
            namespace: metadata::text(object, "namespace"),
            name: metadata::text(object, "name"),
            uid: metadata::text(object, "uid"),
            resource_version: metadata::text(object, "resourceVersion"),
        }
    }
}

/// The operations on objects of any kind, as the controller or as someone whose rights are in question.
#[derive(Clone)]
pub struct Api {
    client: Arc<dyn Client>,
    options: RequestOptions,
    write_counter: Option<IntCounterVec>,
}

impl Api {
    pub fn new(client: Arc<dyn Client>) -> Self {
        Api { client, options: RequestOptions::default(), write_counter: None }
    }

    /// Returns the API for reconcilers, whose writes are counted and have the controller's field manager.
    pub fn for_reconcilers(client: Arc<dyn Client>, write_counter: IntCounterVec) -> Self {
        let options = RequestOptions { field_manager: Some(FIELD_MANAGER), ..RequestOptions::default() };
        Api { client, options, write_counter: Some(write_counter) }
    }

    /// Impersonates a user, so that the cluster itself judges, with RBAC's escalation check and admission.
    pub fn acting_as(&self, user: &User) -> Api {
        let mut api = self.clone();
        api.options.impersonated = Some(user.clone());
        api
    }

    pub fn dry_run(&self) -> Api {
        let mut api = self.clone();
        api.options.is_dry_run = true;
        api
    }

    pub async fn get(&self, kind: &Kind, namespace: &str, name: &str) -> Result<Value, RequestError> {
        self.send(kind, namespace, Verb::Get { name }).await
    }

    /// Gets an object that may not exist.
    pub async fn find(&self, kind: &Kind, namespace: &str, name: &str) -> Result<Option<Value>, RequestError> {
        match self.get(kind, namespace, name).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn has_labelled(&self, kind: &Kind, namespace: &str, label: &str) -> Result<bool, RequestError> {
        let list = self.send(kind, namespace, Verb::FindLabelled { label }).await?;
        // A server may end a page before it has found a match, so only a last page proves that there is none.
        Ok(!items(&list, "/items").is_empty() || !metadata::text(&list, "continue").is_empty())
    }

    /// Lists the first few hundred objects that match a label selector and a field selector.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: &str,
        labels: &str,
        fields: &str,
    ) -> Result<Vec<Value>, RequestError> {
        let mut list = self.send(kind, namespace, Verb::List { labels, fields }).await?;
        Ok(list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
    }

    /// Lists all the objects that match a label selector, and fails if there are too many.
    pub async fn list_all(&self, kind: &Kind, namespace: &str, labels: &str) -> Result<Vec<Value>, RequestError> {
        let mut all = Vec::new();
        let mut token = String::new();
        for _ in 0..MAX_PAGES {
            let mut page = self.send(kind, namespace, Verb::ListPage { labels, token: &token }).await?;
            all.extend(page.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default());
            token = metadata::text(&page, "continue").to_owned();
            if token.is_empty() {
                return Ok(all);
            }
        }
        let message = format!("the list of {} has more than {MAX_PAGES} pages", kind.plural());
        Err(RequestError::Refused { code: 413, message, causes: Vec::new() })
    }

    /// Asks the cluster whether a user may do something to an object. Unlike [`Self::acting_as`], this needs no right to
    /// impersonate.
    pub async fn may(&self, user: &User, verb: &str, kind: &Kind, object: Observed<'_>) -> Result<bool, RequestError> {
        let Observed { namespace, name, .. } = object;
        let attributes = json!({"verb": verb, "group": kind.group(), "resource": kind.plural(), "namespace": namespace, "name": name});
        self.review(user, &attributes).await
    }

    /// Does the same for the `resourceAttributes` of a SubjectAccessReview.
    pub async fn review(&self, user: &User, attributes: &Value) -> Result<bool, RequestError> {
        let review = json!({
            "apiVersion": Kind::ACCESS_REVIEW.api_version(),
            "kind": Kind::ACCESS_REVIEW.name(),
            "spec": {"user": user.name, "groups": user.groups, "resourceAttributes": attributes},
        });
        let answer = self.create(&Kind::ACCESS_REVIEW, &review).await?;
        Ok(answer.pointer("/status/allowed") == Some(&Value::Bool(true)))
    }

    pub async fn create(&self, kind: &Kind, object: &Value) -> Result<Value, RequestError> {
        self.send(kind, metadata::text(object, "namespace"), Verb::Create(object)).await
    }

    pub async fn replace(&self, kind: &Kind, object: &Value) -> Result<Value, RequestError> {
        self.send(kind, metadata::text(object, "namespace"), Verb::Replace(object)).await
    }

    pub async fn apply(&self, kind: &Kind, object: &Value) -> Result<Value, RequestError> {
        self.send(kind, metadata::text(object, "namespace"), Verb::Apply(object)).await
    }

    /// Sends a merge patch, which conflicts if the object has been written since it was observed.
    pub async fn merge(
        &self,
        kind: &Kind,
        observed: Observed<'_>,
        target: Target,
        mut patch: Value,
    ) -> Result<Value, RequestError> {
        metadata::set(&mut patch, "resourceVersion", Some(observed.resource_version.into()));
        self.send(kind, observed.namespace, Verb::Merge { name: observed.name, target, patch: &patch }).await
    }

    /// Deletes an object. Returns false if it is gone already, or has changed since it was observed.
    pub async fn delete(
        &self,
        kind: &Kind,
        observed: Observed<'_>,
        propagation: Propagation,
    ) -> Result<bool, RequestError> {
        let options = json!({
            "propagationPolicy": propagation,
            "preconditions": {"uid": observed.uid, "resourceVersion": observed.resource_version},
            "dryRun": self.options.is_dry_run.then_some(["All"]),
        });
        match self.send(kind, observed.namespace, Verb::Delete { name: observed.name, options: &options }).await {
            Ok(_) => Ok(true),
            Err(error) if error.is_not_found() || error.is_conflict() => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn send(&self, kind: &Kind, namespace: &str, verb: Verb<'_>) -> Result<Value, RequestError> {
        let method = verb.method();
        if let Some(counter) = &self.write_counter
            && method != http::Method::GET
        {
            counter.with_label_values(&[method.as_str(), kind.name()]).inc_by((!self.options.is_dry_run).into());
        }
        self.client.send(Request { kind, namespace, verb, options: &self.options }).await
    }
}
