//! Taking a cluster's OAM objects over from CRDs, and giving them back.
//!
//! The garbage collector deletes a dependent when its owner answers 404, shows another UID, or is
//! seen to go on any watch. The order of the steps in [`forward`] and [`back`] rules out all three.
//! Each step can be repeated, and what a later run must know is in the cluster.

mod api;
mod apiservers;
mod back;
mod copy;
mod crd;
mod dependents;
mod deployment;
mod forward;
mod freeze;
mod hiding;
mod judge;
mod objects;
mod orphans;
mod record;
mod routes;
mod side_door;
mod stage;
mod store_record;
mod warning;

use std::path::PathBuf;
use std::time::Duration;

use apiserver::storage::{self, BackendConfig, OpenError};
use machinery::resource::Resource;
use oam::V1BETA1;
use serde_json::Value;

use self::api::Cluster;
pub use self::hiding::{StayingCrd, aggregation, staying_crds};
pub use self::orphans::{Orphans, find_orphans};
use self::record::{Direction, Record};
pub use self::routes::Aggregation;
pub use self::warning::warn_of_crds;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error("{request}: {why}")]
    Request { request: String, code: Option<u16>, why: String },
    #[error("cannot read the cluster's answer: {0}")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error("gave up waiting until {what}: {why}")]
    TimedOut { what: String, why: Box<Error> },
    #[error("stopped by what is listed above")]
    Refused,
    /// Something is not as a step needs it. A wait may see that change.
    #[error("{0}")]
    Unmet(String),
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn require(condition: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Unmet(otherwise())) }
}

pub struct Settings {
    pub resources: &'static [Resource],
    /// Together they reach every kube-apiserver. With none, the pod's service account is used.
    pub kubeconfigs: Vec<PathBuf>,
    pub backend: BackendConfig,
    pub prefix: String,
    pub platform_namespaces: Vec<String>,
    pub built_ins: Vec<Value>,
    /// For the way back. With none, our own are used.
    pub crds: Vec<Value>,
    pub dry_run: bool,
    pub keep_invalid: bool,
    pub drop_unknown_fields: bool,
    pub overwrite: bool,
    /// For the way in: whether to leave KubeVela's version to its CRDs.
    pub without_v1beta1: bool,
    pub write_timeout: Duration,
    /// For each wait.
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
    let cluster = Cluster::connect(settings.kubeconfigs.first(), settings.timeout).await?;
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
        (Task::Abort, ..) => Err(Error::Unmet("no migration is under way".to_owned())),
        (Task::TakeOver, Some(Direction::Back), _) | (Task::GiveBack, Some(Direction::Forward), _) => {
            Err(Error::Unmet("a migration in the other direction is under way".to_owned()))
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
    /// Those that move, oldest first.
    fn versions(&self) -> Vec<&'static str> {
        let all = crd::all_versions(self.settings.resources).into_iter();
        all.filter(|version| self.with_v1beta1 || *version != V1BETA1).collect()
    }

    /// Those that are stored in a version that moves.
    fn resources(&self) -> impl Iterator<Item = &'static Resource> {
        let versions = self.versions();
        self.settings.resources.iter().filter(move |resource| versions.contains(&resource.storage_version))
    }
}

/// Prints each on standard output, and fails if there are any.
fn refuse(findings: &[String]) -> Result<()> {
    findings.iter().for_each(|finding| println!("refused: {finding}"));
    if findings.is_empty() { Ok(()) } else { Err(Error::Refused) }
}

/// Empty if there is no string there.
fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
