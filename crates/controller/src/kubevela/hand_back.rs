//! One pass over the Applications and WorkflowRuns that prepares each for KubeVela's controller. It runs in a command,
//! with the caller's credentials, and reads objects as the controller does.

use std::time::Duration;

use machinery::json::at;
use machinery::metadata;
use oam::workflow::Progress;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::application::{self, HandBack, HandBackError, Prepared};
use super::workflow::ValuesCopy;
use super::{AllowedHost, ApplicationOptions, Runtime, workflow_run};
use crate::Error;
use crate::applier::Owner;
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
    /// Whether to remove what an earlier pass has written.
    pub undo: bool,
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

async fn prepare_once(runtime: &Runtime, key: &Key, undo: bool) -> Result<Prepared, HandBackError> {
    let engine = &runtime.clusters.local().engine;
    let found = engine.api.find(&key.kind, &key.namespace, &key.name).await?;
    let Some(object) = found.filter(|found| !metadata::is_deleting(found)) else { return Ok(Prepared::default()) };
    let is_run = key.kind == Kind::WORKFLOW_RUN;
    let owner = Owner::of(&object, if is_run { &workflow_run::OWNER_KIND } else { &application::OWNER_KIND });
    let progress = Progress::of(at(&object, if is_run { "/status" } else { "/status/workflow" }));
    let mut prepared = Prepared::default();
    if !is_run {
        let context = &ReconcileContext::new(engine);
        prepared = HandBack { runtime, context, owner: &owner, application: &object, undo }.prepare().await?;
    }
    let values = ValuesCopy { api: &engine.api, owner: &owner, progress };
    prepared.has_written |= if undo { values.remove().await? } else { values.store().await? };
    Ok(prepared)
}

async fn prepare(runtime: &Runtime, key: &Key, undo: bool) -> Result<Prepared, HandBackError> {
    for _ in 1..MAX_TRIES {
        match prepare_once(runtime, key, undo).await {
            Err(HandBackError::Request(error)) if error.is_conflict() => {}
            result => return result,
        }
    }
    prepare_once(runtime, key, undo).await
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
            result: prepare(&runtime, key, options.undo).await.map_err(|error| error.to_string()),
        });
    }
    Ok(outcomes)
}
