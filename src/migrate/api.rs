//! Requests to the cluster as plain JSON, and waiting for what they cause.

use std::path::PathBuf;
use std::time::Duration;

use cluster::json_client::{JsonClient, Request, object_path};
use machinery::decode::stored_json;
use machinery::encoded::Revision;
use machinery::metadata;

pub use cluster::json_client::{JSON, MERGE_PATCH, METADATA_LIST, collection_path, escaped};
use http::Method;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::{Error, Result, Settings, Unmet};

/// The field manager of the migration's writes. The freeze admits writes that name it.
pub const MANAGER: &str = "oam-migrate";
pub const CONCURRENT_WRITES: usize = 16;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const PAGE: usize = 500;
const MAX_PAGES: usize = 10_000;
/// A request is sent again after a 429, which means that nothing was done.
const MAX_TRIES: usize = 20;
const THROTTLED_PAUSE: Duration = Duration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A wait prints its reason after this long, and again whenever its duration has doubled.
const FIRST_REPORT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Cluster {
    client: JsonClient,
    wait_timeout: Duration,
}

#[derive(Deserialize)]
struct Page {
    metadata: PageMetadata,
    #[serde(alias = "rows")]
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

impl Error {
    pub(super) fn has_code(&self, wanted: u16) -> bool {
        matches!(self, Error::Request { error, .. } if error.code() == Some(wanted))
    }
}

/// Turns an error with the given HTTP status code into `None`.
pub fn unless<T>(code: u16, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.has_code(code) => Ok(None),
        other => other.map(Some),
    }
}

pub fn parse(json: &str) -> Result<Value> {
    Ok(stored_json(json.as_bytes())?)
}

pub fn path_of(api_version: &str, plural: &str, object: &Value) -> String {
    object_path(api_version, metadata::text(object, "namespace"), plural, metadata::text(object, "name"))
}

impl Cluster {
    pub fn new(client: kube::Client, wait_timeout: Duration) -> Self {
        Cluster { client: JsonClient::new(client, REQUEST_TIMEOUT), wait_timeout }
    }

    pub async fn connect(kubeconfig: Option<&PathBuf>, settings: &Settings) -> Result<Self> {
        let client = cluster::connect_in_context(kubeconfig.map(PathBuf::as_path), settings.context.clone()).await?;
        Ok(Cluster::new(client, settings.timeout))
    }

    pub fn client(&self) -> kube::Client {
        self.client.kube_client()
    }

    /// Sends one request. `media_type` is the type of the body if there is one, and otherwise that of the reply.
    pub async fn send(&self, method: Method, path: &str, media_type: &str, body: Option<&Value>) -> Result<String> {
        let mut tries = 0;
        loop {
            tries += 1;
            let request = Request { method: method.clone(), path, media_type, body, impersonated: None };
            match self.client.send(request).await {
                Ok(reply) => return Ok(reply.body),
                Err(error) if error.code() == Some(429) && tries < MAX_TRIES => sleep(THROTTLED_PAUSE).await,
                Err(error) => return Err(Error::Request { method, path: path.to_owned(), error }),
            }
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        parse(&self.send(Method::GET, path, JSON, None).await?)
    }

    pub async fn find(&self, path: &str) -> Result<Option<Value>> {
        unless(404, self.get(path).await)
    }

    async fn write(&self, method: Method, path: &str, media_type: &str, body: &Value) -> Result<Value> {
        parse(&self.send(method, &format!("{path}?fieldManager={MANAGER}"), media_type, Some(body)).await?)
    }

    /// Creates an object. Returns `None` if its name is taken.
    pub async fn create(&self, collection: &str, object: &Value) -> Result<Option<Value>> {
        unless(409, self.write(Method::POST, collection, JSON, object).await)
    }

    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.write(Method::PATCH, path, MERGE_PATCH, patch).await
    }

    /// Deletes an object, and succeeds too if it does not exist.
    pub async fn delete(&self, path: &str) -> Result<()> {
        unless(404, self.send(Method::DELETE, path, JSON, None).await).map(drop)
    }

    /// Calls `each` with every item of a list, or every row of a table, and returns the list's revision.
    pub async fn scan(
        &self,
        path: &str,
        accept: &str,
        mut each: impl FnMut(Box<RawValue>) -> Result<()>,
    ) -> Result<Revision> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut token = String::new();
        for _ in 0..MAX_PAGES {
            let path = format!("{path}{separator}limit={PAGE}&continue={}", escaped(&token));
            let page: Page = serde_json::from_str(&self.send(Method::GET, &path, accept, None).await?)?;
            page.items.into_iter().flatten().try_for_each(&mut each)?;
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(page.metadata.resource_version.parse().unwrap_or_default());
            }
        }
        Err(Unmet::TooManyItems { path: path.to_owned(), limit: PAGE * MAX_PAGES }.into())
    }

    /// Lists the items for which `keep` is true.
    pub async fn list(&self, path: &str, accept: &str, keep: impl Fn(&Value) -> bool) -> Result<Vec<Value>> {
        let mut kept = Vec::new();
        self.scan(path, accept, |item| parse(item.get()).map(|item| kept.extend(Some(item).filter(&keep)))).await?;
        Ok(kept)
    }

    /// Repeats `attempt` until it succeeds or the wait times out.
    pub async fn until<T>(&self, what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        let mut next_report = FIRST_REPORT;
        loop {
            let why = match attempt().await {
                Ok(result) => return Ok(result),
                Err(why) => why,
            };
            if start.elapsed() >= self.wait_timeout {
                return Err(Error::TimedOut { what: what.to_owned(), why: Box::new(why) });
            }
            if start.elapsed() >= next_report {
                next_report = start.elapsed() * 2;
                eprintln!("waiting until {what}: {why}");
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
    }
}
