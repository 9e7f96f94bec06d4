//! Returning a configuration or a service instance to an earlier release. It is the user's own write, with the user's rights.

mod instance;
mod managers;
mod plan;

use std::time::Duration;

use cluster::json_client::{JSON, JsonClient, Reply, Request, RequestError, collection_path, escaped, object_path};
use http::Method;
use machinery::metadata::{self, set_field};
use oam::OamKind;
use oam::history::release_number;
use oam::render::names::{self, CONFIGURATION_LABEL};
use serde_json::Value;

pub use self::instance::roll_back_instance;
pub(crate) use self::plan::SOURCE_FIELDS;
use self::plan::{History, Plan};
use crate::client::Kind;
use crate::indexes::controller_uid;

const FIELD_MANAGER: &str = "oam-rollback";
/// kube-apiserver gives up on a request before this.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
/// A write that conflicts with the controller's writes to the status is tried this many times.
const MAX_TRIES: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] RequestError),
    #[error("there is no release {wanted}; the releases that are kept are {kept:?}")]
    NoSuchRelease { wanted: i64, kept: Vec<i64> },
    #[error("there is no earlier release that was Ready and differs; choose one of {kept:?} with --to")]
    NoEarlierRelease { kept: Vec<i64> },
    #[error("the release ran {revision} of the namespace {namespace}, which a namesake here hides; delete that first")]
    HiddenRevision { revision: String, namespace: String },
    #[error("the Secret of release {0} is not the one that the controller wrote")]
    ReplacedRelease(i64),
    #[error("the instance belongs to a configuration or to another instance; roll that back")]
    HasOwner,
    #[error("it was changed by someone else meanwhile, and has not been rolled back")]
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
    client: &'a JsonClient,
    namespace: &'a str,
    kind: Kind,
}

impl Objects<'_> {
    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply, RequestError> {
        self.client.send(Request { method, path, media_type: JSON, body, impersonated: None }).await
    }

    fn path_of(&self, name: &str) -> String {
        object_path(self.kind.api_version(), self.namespace, self.kind.plural(), name)
    }

    async fn get(&self, name: &str) -> Result<Value, RequestError> {
        self.send(Method::GET, &self.path_of(name), None).await?.json()
    }

    async fn list(&self, label_selector: &str) -> Result<Vec<Value>, RequestError> {
        let collection = collection_path(self.kind.api_version(), self.namespace, self.kind.plural());
        let path = format!("{collection}?labelSelector={}", escaped(label_selector));
        let mut list = self.send(Method::GET, &path, None).await?.json()?;
        Ok(list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
    }

    /// Lists all objects, or none for a user who may not. Releases are then told apart by their revisions' names alone.
    async fn list_if_allowed(&self) -> Result<Vec<Value>, RequestError> {
        match self.list("").await {
            Err(error) if error.code() == Some(403) => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// Replaces an object, and adds the server's warnings to `warnings`.
    async fn replace(&self, object: &Value, warnings: &mut Vec<String>) -> Result<Value, RequestError> {
        let path = format!("{}?fieldManager={FIELD_MANAGER}", self.path_of(metadata::text(object, "name")));
        let mut reply = self.send(Method::PUT, &path, Some(object)).await?;
        warnings.append(&mut reply.warnings);
        reply.json()
    }
}

/// Rolls back to the release `to`. The default is the latest that was Ready and differs from what is written now.
pub async fn roll_back(client: &kube::Client, namespace: &str, name: &str, to: Option<i64>) -> Result<Outcome, Error> {
    let client = &JsonClient::new(client.clone(), REQUEST_TIMEOUT);
    let objects = |kind: OamKind| Objects { client, namespace, kind: kind.into() };
    let configurations = objects(OamKind::ApplicationConfiguration);
    let configuration = configurations.get(name).await?;
    let selector = format!("{CONFIGURATION_LABEL}={}", names::safe(name));
    let mut releases = objects(OamKind::ApplicationRelease).list(&selector).await?;
    releases.retain(|release| controller_uid(release) == Some(metadata::text(&configuration, "uid")));
    releases.sort_by_key(release_number);
    let revisions = objects(OamKind::ComponentRevision).list_if_allowed().await?;
    let mut components = Vec::new();
    for kind in OamKind::COMPONENTS {
        components.extend(objects(kind).list_if_allowed().await?);
    }

    let Plan { spec, mut outcome } = History::new(&configuration, &releases, &revisions, &components).plan(to)?;
    replace_spec(&configurations, &configuration, &spec, &mut outcome.warnings).await?;
    Ok(outcome)
}

/// Gives an object a spec, and leaves that with the field managers that the object had.
async fn replace_spec(
    objects: &Objects<'_>,
    read: &Value,
    spec: &Value,
    warnings: &mut Vec<String>,
) -> Result<(), Error> {
    let set_spec = |object: &mut Value| set_field(object, "spec", Some(spec.clone()));
    let written = update(objects, read.clone(), set_spec, warnings).await?;
    let restore = |object: &mut Value| managers::restore(object, read, FIELD_MANAGER);
    if let Err(error) = update(objects, written, restore, &mut Vec::new()).await {
        let advice = "the spec stays with the field manager oam-rollback, so a server-side apply will need force";
        warnings.push(format!("{advice}: {error}"));
    }
    Ok(())
}

/// Edits an object, unless its spec has been changed since `read`.
async fn update(
    objects: &Objects<'_>,
    read: Value,
    edit: impl Fn(&mut Value),
    warnings: &mut Vec<String>,
) -> Result<Value, Error> {
    let mut latest = read.clone();
    for _ in 0..MAX_TRIES {
        edit(&mut latest);
        match objects.replace(&latest, warnings).await {
            Err(error) if error.is_conflict() => {}
            written => return Ok(written?),
        }
        latest = objects.get(metadata::text(&read, "name")).await?;
        if ["uid", "generation"].iter().any(|field| metadata::get(&latest, field) != metadata::get(&read, field)) {
            break;
        }
    }
    Err(Error::ChangedMeanwhile)
}
