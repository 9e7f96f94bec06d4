//! Requests to the cluster, the kinds that it serves, and waiting.

use std::collections::HashMap;
use std::time::Duration;

use cluster::json_client::{APPLY_PATCH, JSON, JsonClient, Request, escaped};
use http::Method;
use machinery::json::{items, kind_of, text};
use machinery::names::{dns_label, dns_subdomain};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Error, Result};

const FIELD_MANAGER: &str = "oam-package-install";
/// The server ends a request after a minute.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
/// How often a request is sent while the server says that it has too many.
const MAX_TRIES: usize = 10;
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const POLL_PAUSE: Duration = Duration::from_millis(200);
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 1000;

pub struct Api {
    client: JsonClient,
    wait_timeout: Duration,
    /// The discovery document of each `apiVersion` that has been asked for. It is null for one that is not served.
    discovery: Mutex<HashMap<String, Value>>,
}

/// Where the objects of a kind are.
pub struct Served {
    pub plural: String,
    pub is_namespaced: bool,
}

impl Api {
    /// `wait_timeout` bounds each wait for a CRD or a Deployment.
    pub fn new(client: kube::Client, wait_timeout: Duration) -> Self {
        Api { client: JsonClient::new(client, REQUEST_TIMEOUT), wait_timeout, discovery: Mutex::default() }
    }

    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let request = || Request { method: method.clone(), path, media_type, body, impersonated: None };
        let mut reply = self.client.send(request()).await;
        for _ in 1..MAX_TRIES {
            if !reply.as_ref().is_err_and(|error| error.code() == Some(429)) {
                break;
            }
            sleep(RETRY_PAUSE).await;
            reply = self.client.send(request()).await;
        }
        let path = path.split('?').next().unwrap_or_default().to_owned();
        reply.and_then(|reply| reply.json()).map_err(|error| Error::Request { method, path, error })
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, JSON, None).await
    }

    pub(super) async fn find(&self, path: &str) -> Result<Option<Value>> {
        match self.get(path).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Returns what `keep` makes of each object of a collection. One that is not served has no objects.
    pub(super) async fn list<T>(&self, path: &str, keep: impl Fn(&Value) -> Option<T>) -> Result<Vec<T>> {
        let (mut kept, mut token) = (Vec::new(), String::new());
        for _ in 0..MAX_PAGES {
            let page = self.find(&format!("{path}?limit={PAGE_SIZE}&continue={token}")).await?.unwrap_or_default();
            kept.extend(items(&page, "/items").iter().filter_map(&keep));
            token = escaped(text(&page, "/metadata/continue"));
            if token.is_empty() {
                return Ok(kept);
            }
        }
        Err(Error::TooManyObjects(path.to_owned()))
    }

    /// Writes an object by server-side apply, which takes over the fields that others have changed.
    pub(super) async fn apply(&self, path: &str, object: &Value, dry_run: bool) -> Result<Value> {
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let path = format!("{path}?fieldManager={FIELD_MANAGER}&force=true{dry_run}");
        self.send(Method::PATCH, &path, APPLY_PATCH, Some(object)).await
    }

    /// Deletes an object, unless it is gone. The UID keeps a newer object of the same name from being deleted.
    pub(super) async fn delete(&self, path: &str, uid: &str) -> Result<()> {
        let options = serde_json::json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
        match self.send(Method::DELETE, path, JSON, Some(&options)).await {
            Err(error) if error.code() == Some(404) => Ok(()),
            other => other.map(drop),
        }
    }

    /// Returns `None` unless the cluster serves the kind.
    pub(super) async fn served(&self, api_version: &str, kind: &str) -> Result<Option<Served>> {
        // The apiVersion comes from the package, and becomes part of a path.
        let path = match api_version.split_once('/') {
            None if api_version == "v1" => "/api/v1".to_owned(),
            Some((group, version)) if dns_subdomain(group).or(dns_label(version)).is_none() => {
                format!("/apis/{api_version}")
            }
            _ => return Ok(None),
        };
        if !self.discovery.lock().contains_key(api_version) {
            let document = self.find(&path).await?.unwrap_or_default();
            self.discovery.lock().insert(api_version.to_owned(), document);
        }
        let discovery = self.discovery.lock();
        let mut resources = discovery.get(api_version).into_iter().flat_map(|document| items(document, "/resources"));
        let found = resources.find(|resource| kind_of(resource) == kind && !text(resource, "/name").contains('/'));
        Ok(found.map(|resource| Served {
            plural: text(resource, "/name").to_owned(),
            is_namespaced: resource.get("namespaced") == Some(&Value::Bool(true)),
        }))
    }

    /// Reads an object until `unmet` has nothing more to say of it. Its last words are the error after the timeout.
    pub(super) async fn wait(&self, path: &str, unmet: impl Fn(&Value) -> Option<String>) -> Result<()> {
        let start = Instant::now();
        while let Some(what) = unmet(&self.get(path).await?) {
            if start.elapsed() >= self.wait_timeout {
                return Err(Error::TimedOut { what, timeout: self.wait_timeout });
            }
            sleep(POLL_PAUSE).await;
        }
        Ok(())
    }
}
