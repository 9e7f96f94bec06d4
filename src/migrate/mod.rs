//! Taking a cluster's OAM objects over from CRDs, and giving them back.
//!
//! The garbage collector deletes a dependent when its owner answers 404, has another UID, or is reported as deleted on
//! any watch. The order of the steps in [`forward`] and [`back`] rules out all three. Each step can be repeated, and
//! what a later run must know is kept in the cluster.
//!
//! "The switch" is the step that changes the APIServices, and so changes who serves the objects. A "finding" is a
//! message about something that stops the migration.

mod api;
mod apiservers;
mod back;
mod claims;
mod copy;
mod crd;
mod dependents;
mod deployment;
mod forward;
mod freeze;
mod hidden_crd_access;
mod hiding;
mod objects;
mod orphans;
mod preflight;
mod record;
mod routes;
mod stage;
mod store_record;
mod trackers;
mod unmet;
mod warning;

use std::path::PathBuf;
use std::time::Duration;

use apiserver::offline::BadDeclaration;
use apiserver::storage::{self, BackendConfig, OpenError};
use cluster::json_client::RequestError;
use http::Method;
use machinery::encoded::Undecodable;
use machinery::json::text;
use machinery::resource::Resource;
use oam::V1BETA1;
use serde_json::Value;

use self::api::Cluster;
pub use self::hiding::{StayingCrd, aggregation, staying_crds};
pub use self::orphans::{Orphans, find_orphans};
use self::record::{Direction, Record};
pub use self::routes::Aggregation;
use self::unmet::Unmet;
pub use self::warning::warn_of_crds;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error("{method} {path}: {}", error.to_string().trim())]
    Request { method: Method, path: String, error: RequestError },
    #[error("cannot read the cluster's answer: {0}")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error("cannot store {key}: {error}")]
    Put { key: String, error: storage::Error },
    #[error("{plural} {key}: {error}")]
    Encode { plural: String, key: String, error: Undecodable },
    #[error(transparent)]
    Declaration(#[from] BadDeclaration),
    #[error("gave up waiting until {what}: {why}")]
    TimedOut { what: String, why: Box<Error> },
    #[error("stopped by what is listed above")]
    Refused,
    #[error(transparent)]
    Unmet(#[from] Unmet),
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn require(condition: bool, otherwise: impl FnOnce() -> Unmet) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Unmet(otherwise())) }
}

pub struct Settings {
    pub resources: &'static [Resource],
    /// These kubeconfigs together reach every kube-apiserver. If there are none, the pod's service account is used.
    pub kubeconfigs: Vec<PathBuf>,
    pub context: Option<String>,
    pub backend: BackendConfig,
    pub prefix: String,
    pub platform_namespaces: Vec<String>,
    pub built_ins: Vec<Value>,
    /// The CRDs that `--back` creates. If there are none, they are generated from our resources.
    pub crds: Vec<Value>,
    pub dry_run: bool,
    pub keep_invalid: bool,
    pub drop_unknown_fields: bool,
    pub overwrite: bool,
    /// Whether a migration to the server leaves KubeVela's version to its CRDs.
    pub without_v1beta1: bool,
    pub write_timeout: Duration,
    /// The longest time that any one step waits.
    pub timeout: Duration,
}

#[derive(Clone, Copy)]
pub enum Task {
    TakeOver,
    GiveBack,
    Abort,
}

struct Migration {
    cluster: Cluster,
    settings: Settings,
    /// Whether KubeVela's version, whose APIService may be left out, is among those that move.
    with_v1beta1: bool,
}

pub async fn run(task: Task, settings: Settings) -> Result<()> {
    let cluster = Cluster::connect(settings.kubeconfigs.first(), &settings).await?;
    let record = Record::load(&cluster).await?;
    let with_v1beta1 = match (&record, task) {
        (Some(record), _) => record.with_v1beta1,
        (None, Task::GiveBack) => routes::count_aggregated(&cluster, &[V1BETA1]).await? > 0,
        (None, _) => !settings.without_v1beta1,
    };
    let migration = Migration { cluster, settings, with_v1beta1 };
    let result = match (task, record.as_ref().map(|record| record.direction), record) {
        (Task::Abort, Some(Direction::Forward), Some(record)) => forward::abort(&migration, &record).await,
        (Task::Abort, Some(Direction::Back), Some(record)) => back::abort(&migration, &record).await,
        (Task::Abort, ..) => Err(Unmet::NoMigration.into()),
        (Task::TakeOver, Some(Direction::Back), _) | (Task::GiveBack, Some(Direction::Forward), _) => {
            Err(Unmet::OtherDirection.into())
        }
        (Task::TakeOver, _, record) => forward::run(&migration, record).await,
        (Task::GiveBack, _, record) => back::run(&migration, record).await,
    };
    if result.is_err() && Record::load(&migration.cluster).await.is_ok_and(|record| record.is_some()) {
        eprintln!("The migration is unfinished, and writes may be frozen. Its command goes on from here.");
        eprintln!("Until the switch, --abort undoes it.");
    }
    result
}

impl Migration {
    /// The API versions that are migrated, oldest first.
    fn versions(&self) -> Vec<&'static str> {
        let all = crd::all_versions(self.settings.resources).into_iter();
        all.filter(|version| self.with_v1beta1 || *version != V1BETA1).collect()
    }

    /// The resources whose storage version is migrated.
    fn resources(&self) -> impl Iterator<Item = &'static Resource> {
        let versions = self.versions();
        self.settings.resources.iter().filter(move |resource| versions.contains(&resource.storage_version))
    }
}

/// Prints each finding on standard output, and fails if there are any.
fn refuse(findings: &[String]) -> Result<()> {
    findings.iter().for_each(|finding| println!("refused: {finding}"));
    if findings.is_empty() { Ok(()) } else { Err(Error::Refused) }
}

fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
