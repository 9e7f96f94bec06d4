//! Requests to the cluster as plain JSON, and waiting for what they cause.

use std::path::PathBuf;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use machinery::cause::root_cause;
use machinery::decode::stored_json;
use machinery::encoded::Revision;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::{Error, Result};

/// The field manager of our writes, by which the freeze lets them pass.
pub const MANAGER: &str = "oam-migrate";
pub const JSON: &str = "application/json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
pub const CONCURRENT_WRITES: usize = 16;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const PAGE: usize = 500;
const MAX_PAGES: usize = 10_000;
/// For a 429, which means that nothing was done.
const MAX_TRIES: usize = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A wait says why it goes on after this long, and again whenever it has lasted twice as long.
const FIRST_REPORT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    patience: Duration,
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
        matches!(self, Error::Request { code, .. } if *code == Some(wanted))
    }
}

/// `None` for an answer with that code.
pub fn unless<T>(code: u16, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.has_code(code) => Ok(None),
        other => other.map(Some),
    }
}

pub fn parse(json: &str) -> Result<Value> {
    Ok(stored_json(json.as_bytes())?)
}

/// Kubernetes allows almost any character in the names of some kinds.
pub fn escaped(text: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(text, ESCAPED).to_string()
}

/// The path of a collection: of all namespaces, or of none, if `namespace` is empty.
pub fn collection(api_version: &str, namespace: &str, plural: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    match namespace {
        "" => format!("/{root}/{api_version}/{plural}"),
        _ => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
    }
}

pub fn path_of(api_version: &str, plural: &str, object: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|field| machinery::metadata::text(object, field));
    format!("{}/{}", collection(api_version, namespace, plural), escaped(name))
}

impl Cluster {
    pub fn new(client: kube::Client, patience: Duration) -> Self {
        Cluster { client, patience }
    }

    pub async fn connect(kubeconfig: Option<&PathBuf>, patience: Duration) -> Result<Self> {
        Ok(Cluster::new(cluster::connect(kubeconfig.map(PathBuf::as_path)).await?, patience))
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// `media_type` is that of the body if there is one, else that of the answer.
    pub async fn send(&self, method: Method, path: &str, media_type: &str, body: Option<&Value>) -> Result<String> {
        let failed = |code, why| Error::Request { request: format!("{method} {path}"), code, why };
        let mut tries = 0;
        loop {
            tries += 1;
            let request = Request::builder().method(&method).uri(path);
            let request = request.header(if body.is_some() { CONTENT_TYPE } else { ACCEPT }, media_type);
            let request = request.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default());
            let request = request.map_err(|error| failed(None, error.to_string()))?;
            return match timeout(REQUEST_TIMEOUT, self.client.request_text(request)).await {
                Ok(Ok(answer)) => Ok(answer),
                Ok(Err(kube::Error::Api(status))) if status.code == 429 && tries < MAX_TRIES => {
                    sleep(Duration::from_millis(500)).await;
                    continue;
                }
                Ok(Err(kube::Error::Api(status))) => Err(failed(Some(status.code), status.message.trim().to_owned())),
                Ok(Err(error)) => Err(failed(None, root_cause(&error).to_string())),
                Err(_) => Err(failed(None, format!("no answer within {REQUEST_TIMEOUT:?}"))),
            };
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

    /// `None` if the name is taken.
    pub async fn create(&self, collection: &str, object: &Value) -> Result<Option<Value>> {
        unless(409, self.write(Method::POST, collection, JSON, object).await)
    }

    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.write(Method::PATCH, path, MERGE_PATCH, patch).await
    }

    /// Succeeds if it was gone already.
    pub async fn delete(&self, path: &str) -> Result<()> {
        unless(404, self.send(Method::DELETE, path, JSON, None).await).map(drop)
    }

    /// Shows `each` every item, or every row of a table, and returns the revision that they are from.
    pub async fn scan(
        &self,
        path: &str,
        accept: &str,
        mut each: impl FnMut(Box<RawValue>) -> Result<()>,
    ) -> Result<Revision> {
        let (separator, mut token) = (if path.contains('?') { '&' } else { '?' }, String::new());
        for _ in 0..MAX_PAGES {
            let path = format!("{path}{separator}limit={PAGE}&continue={}", escaped(&token));
            let page: Page = serde_json::from_str(&self.send(Method::GET, &path, accept, None).await?)?;
            page.items.into_iter().flatten().try_for_each(&mut each)?;
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(page.metadata.resource_version.parse().unwrap_or_default());
            }
        }
        Err(Error::Unmet(format!("{path} has more than {} items", PAGE * MAX_PAGES)))
    }

    /// The items that `keep` wants.
    pub async fn list(&self, path: &str, accept: &str, keep: impl Fn(&Value) -> bool) -> Result<Vec<Value>> {
        let mut kept = Vec::new();
        self.scan(path, accept, |item| parse(item.get()).map(|item| kept.extend(Some(item).filter(&keep)))).await?;
        Ok(kept)
    }

    /// Repeats `attempt` until it succeeds.
    pub async fn until<T>(&self, what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let (start, mut pause, mut next_report) = (Instant::now(), FIRST_PAUSE, FIRST_REPORT);
        loop {
            let why = match attempt().await {
                Ok(result) => return Ok(result),
                Err(why) => why,
            };
            if start.elapsed() >= self.patience {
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
