//! One pass over the Applications and WorkflowRuns that prepares each for KubeVela's controller. It runs in a command,
//! with the caller's credentials, and reads objects as the controller does.

use std::time::Duration;

use machinery::metadata;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::application::{self, HandBackError, Prepared};
use super::{AllowedHost, ApplicationOptions, Runtime, workflow_run};
use crate::Error;
use crate::charts::HelmOptions;
use crate::client::Kind;
use crate::engine::cache::{Key, WatchError, WatchHandle};
use crate::engine::metrics::Metrics;
use crate::engine::{Engine, ReconcileContext};

/// The definitions say which kinds are granted.
const WATCHED: [Kind; 6] = [
    Kind::APPLICATION,
    Kind::WORKFLOW_RUN,
    Kind::APPLICATION_REVISION,
    Kind::COMPONENT_DEFINITION,
    Kind::WORKLOAD_DEFINITION,
    Kind::TRAIT_DEFINITION,
];
const LIST_TIMEOUT: Duration = Duration::from_secs(120);
/// A write conflicts if someone else has changed the object since it was read.
const MAX_TRIES: usize = 5;

pub struct HandBackOptions {
    /// The empty namespace stands for all.
    pub namespace: String,
    pub platform_namespaces: Vec<String>,
    /// The hosts from which the `urls` of `ref-objects` may be fetched.
    pub allowed_hosts: Vec<AllowedHost>,
}

pub struct HandedBack {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub result: Result<Prepared, String>,
}

async fn watch(engine: &Engine, kind: &Kind) -> Result<WatchHandle, Error> {
    let deadline = Instant::now() + LIST_TIMEOUT;
    loop {
        let cause = match engine.cache.watch(kind).await {
            Ok(handle) => return Ok(handle),
            Err(WatchError::ListPending(_)) if Instant::now() < deadline => continue,
            Err(WatchError::ListFailed { cause, .. }) => cause,
            Err(_) => format!("no answer within {LIST_TIMEOUT:?}"),
        };
        return Err(Error::List { plural: kind.plural().to_owned(), cause });
    }
}

async fn prepare_once(runtime: &Runtime, key: &Key) -> Result<Prepared, HandBackError> {
    let engine = &runtime.clusters.local().engine;
    let found = engine.api.find(&key.kind, &key.namespace, &key.name).await?;
    match found.filter(|found| !metadata::is_deleting(found)) {
        None => Ok(Prepared::default()),
        Some(run) if key.kind == Kind::WORKFLOW_RUN => {
            Ok(Prepared { has_written: workflow_run::hand_back(&engine.api, &run).await?, warnings: Vec::new() })
        }
        Some(found) => application::hand_back(runtime, &ReconcileContext::new(engine), found).await,
    }
}

async fn prepare(runtime: &Runtime, key: &Key) -> Result<Prepared, HandBackError> {
    for _ in 1..MAX_TRIES {
        match prepare_once(runtime, key).await {
            Err(HandBackError::Request(error)) if error.is_conflict() => {}
            result => return result,
        }
    }
    prepare_once(runtime, key).await
}

pub async fn hand_back(client: kube::Client, options: HandBackOptions) -> Result<Vec<HandedBack>, Error> {
    let stop = CancellationToken::new();
    let _stop_watches = stop.clone().drop_guard();
    let applications = ApplicationOptions { revision_limit: 0, allowed_hosts: options.allowed_hosts };
    let runtime =
        Runtime::new(client, applications, options.platform_namespaces, HelmOptions::default(), Metrics::new()?, stop);
    let engine = &runtime.clusters.local().engine;
    let mut watches = Vec::new();
    for kind in &WATCHED {
        watches.push(watch(engine, kind).await?);
    }
    let entries = [Kind::APPLICATION, Kind::WORKFLOW_RUN].map(|kind| engine.cache.all_of(&kind)).concat();
    let mut keys = Vec::from_iter(entries.iter().map(|entry| entry.key()));
    keys.retain(|key| options.namespace.is_empty() || *key.namespace == *options.namespace);
    keys.sort_by_key(|key| (&key.namespace, &key.name));
    let mut outcomes = Vec::new();
    for key in keys {
        outcomes.push(HandedBack {
            kind: key.kind.name().to_owned(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            result: prepare(&runtime, key).await.map_err(|error| error.to_string()),
        });
    }
    Ok(outcomes)
}
