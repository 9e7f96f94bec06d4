//! Returning a configuration to an earlier release. It is the user's own write, with the user's rights.

mod managers;
mod plan;

use http::header::{CONTENT_TYPE, WARNING};
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::core::GroupVersionKind;
use machinery::decode::stored_json;
use machinery::kinds::split_api_version;
use machinery::metadata::{self, set_field};
use oam::history::{RELEASE, REVISION, release_number};
use oam::render::names::{self, CONFIGURATION_LABEL};
use oam::resolve::{COMPONENT_KINDS, CONFIGURATION};
use serde_json::{Value, json};

use self::plan::{History, Plan};
use super::api::{Failure, Kind, is_owned_by};

const FIELD_MANAGER: &str = "oam-rollback";
/// How often a write is tried that conflicts with the controller's writes to the status.
const TRIES: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] Failure),
    #[error("there is no release {wanted}; the releases that are kept are {kept:?}")]
    NoSuchRelease { wanted: i64, kept: Vec<i64> },
    #[error("there is no earlier release that was Ready and differs; choose one of {kept:?} with --to")]
    NoEarlierRelease { kept: Vec<i64> },
    #[error("the release ran {revision} of the namespace {namespace}, which a namesake here hides; delete that first")]
    HiddenRevision { revision: String, namespace: String },
    #[error("the configuration was changed by someone else meanwhile, and has not been rolled back")]
    ChangedMeanwhile,
}

pub struct Outcome {
    pub release: i64,
    /// The revisions that are now pinned, because their components have changed since.
    pub pinned: Vec<String>,
    /// The server's warnings about the write, and our own.
    pub warnings: Vec<String>,
}

/// The objects of one kind in a namespace.
struct Objects<'a> {
    client: &'a kube::Client,
    namespace: &'a str,
    kind: Kind,
}

impl<'a> Objects<'a> {
    fn new(client: &'a kube::Client, namespace: &'a str, kind: &str) -> Self {
        Objects { client, namespace, kind: Kind::own(kind) }
    }

    fn api(&self) -> kube::Api<DynamicObject> {
        let (group, version) = split_api_version(&self.kind.api_version);
        let resource = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(group, version, &self.kind.kind),
            &self.kind.plural,
        );
        kube::Api::namespaced_with(self.client.clone(), self.namespace, &resource)
    }

    async fn get(&self, name: &str) -> Result<Value, Failure> {
        Ok(json!(self.api().get(name).await?))
    }

    async fn list(&self, selector: &ListParams) -> Result<Vec<Value>, Failure> {
        Ok(self.api().list(selector).await?.into_iter().map(|object| json!(object)).collect())
    }

    /// Lists all, or none for a user who may not. Releases are then told apart by their revisions' names alone.
    async fn list_if_allowed(&self) -> Result<Vec<Value>, Failure> {
        match self.list(&ListParams::default()).await {
            Err(failure) if failure.code == 403 => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// Replaces an object, and adds the server's warnings, which kube's own method drops, to `warnings`.
    async fn replace(&self, object: &Value, warnings: &mut Vec<String>) -> Result<Value, Failure> {
        let url = format!("{}?fieldManager={FIELD_MANAGER}", self.kind.url_of(object));
        let request = http::Request::put(url).header(CONTENT_TYPE, "application/json");
        let request = request.body(object.to_string().into_bytes().into()).map_err(kube::Error::HttpError)?;
        let (head, body) = self.client.send(request).await?.into_parts();
        let body = body.collect_bytes().await?;
        if !head.status.is_success() {
            let status = serde_json::from_slice(&body).map_err(kube::Error::SerdeError)?;
            return Err(kube::Error::Api(status).into());
        }
        warnings.extend(head.headers.get_all(WARNING).iter().filter_map(|header| warning_text(header.as_bytes())));
        stored_json(&body).map_err(|error| Failure::unanswered(format!("the answer is not JSON: {error}")))
    }
}

/// The text of a header such as `299 - "text"`. Its quoting is a subset of JSON's.
fn warning_text(header: &[u8]) -> Option<String> {
    serde_json::from_slice(header.strip_prefix(b"299 - ")?).ok()
}

/// Without a number, the target is the latest release that was Ready and that differs from what is written now.
pub async fn roll_back(client: &kube::Client, namespace: &str, name: &str, to: Option<i64>) -> Result<Outcome, Error> {
    let configurations = Objects::new(client, namespace, CONFIGURATION);
    let configuration = configurations.get(name).await?;
    let selector = ListParams::default().labels(&format!("{CONFIGURATION_LABEL}={}", names::safe(name)));
    let mut releases = Objects::new(client, namespace, RELEASE).list(&selector).await?;
    releases.retain(|release| is_owned_by(release, &configuration));
    releases.sort_by_key(release_number);
    let revisions = Objects::new(client, namespace, REVISION).list_if_allowed().await?;
    let mut components = Vec::new();
    for kind in COMPONENT_KINDS {
        components.extend(Objects::new(client, namespace, kind).list_if_allowed().await?);
    }

    let Plan { spec, mut outcome } = History::new(&configuration, &releases, &revisions, &components).plan(to)?;
    let set_spec = |object: &mut Value| set_field(object, "spec", Some(spec.clone()));
    let written = update(&configurations, configuration.clone(), set_spec, &mut outcome.warnings).await?;
    let restore = |object: &mut Value| managers::restore(object, &configuration, FIELD_MANAGER);
    if let Err(error) = update(&configurations, written, restore, &mut Vec::new()).await {
        let advice = "the spec stays with the field manager oam-rollback, so a server-side apply will need force";
        outcome.warnings.push(format!("{advice}: {error}"));
    }
    Ok(outcome)
}

/// Edits the configuration, unless its spec has been changed since `read`.
async fn update(
    configurations: &Objects<'_>,
    read: Value,
    edit: impl Fn(&mut Value),
    warnings: &mut Vec<String>,
) -> Result<Value, Error> {
    let mut latest = read.clone();
    for _ in 0..TRIES {
        edit(&mut latest);
        match configurations.replace(&latest, warnings).await {
            Err(failure) if failure.is_conflict() => {}
            written => return Ok(written?),
        }
        latest = configurations.get(metadata::text(&read, "name")).await?;
        if ["uid", "generation"].iter().any(|field| metadata::get(&latest, field) != metadata::get(&read, field)) {
            break;
        }
    }
    Err(Error::ChangedMeanwhile)
}
