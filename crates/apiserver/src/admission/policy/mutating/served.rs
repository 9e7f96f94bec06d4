//! Follows the cluster's MutatingAdmissionPolicies, in whichever version it serves them.

use std::sync::Arc;
use std::time::Duration;

use cluster::Mirror;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::patches::Mutations;
use crate::admission::policy::selection::{Binding, Policy, PolicySource};

const GROUP: &str = "admissionregistration.k8s.io";
const KIND: &str = "MutatingAdmissionPolicy";
const VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];
const TIMEOUT: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);
/// An upgrade of the cluster may bring the kind, or move it to another version.
const RECHECK_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum LoadError {
    #[error(transparent)]
    Discovery(#[from] kube::Error),
    #[error("{0}")]
    WatchRefused(String),
    #[error(transparent)]
    Timeout(#[from] tokio::time::error::Elapsed),
}

enum State {
    Unknown,
    NotServed,
    Loaded(Arc<PolicySource<Mutations>>),
}

pub struct MutatingPolicies(watch::Receiver<State>);

impl MutatingPolicies {
    pub fn start(client: kube::Client, stop: &CancellationToken) -> Self {
        let (sender, state) = watch::channel(State::Unknown);
        tokio::spawn(stop.clone().run_until_cancelled_owned(follow(client, sender)));
        MutatingPolicies(state)
    }

    pub fn is_loaded(&self) -> bool {
        !matches!(*self.0.borrow(), State::Unknown)
    }

    pub fn source(&self) -> Option<Arc<PolicySource<Mutations>>> {
        if let State::Loaded(source) = &*self.0.borrow() { Some(source.clone()) } else { None }
    }
}

async fn follow(client: kube::Client, state: watch::Sender<State>) {
    // `current` holds the version being followed, and the guard that keeps its watches running.
    let mut current = None;
    loop {
        let refresh = async {
            let version = served_version(&client).await?;
            if current.as_ref().is_none_or(|(followed, _)| *followed != version) {
                let stop = CancellationToken::new();
                let watches = stop.clone().drop_guard();
                state.send_replace(match version {
                    Some(version) => State::Loaded(Arc::new(load(&client, version, stop).await?)),
                    None => State::NotServed,
                });
                current = Some((version, watches));
            }
            Ok::<(), LoadError>(())
        };
        match timeout(TIMEOUT, refresh).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(()) => sleep(RECHECK_INTERVAL).await,
            Err(error) => {
                tracing::warn!(error = error.to_string(), "cannot learn the cluster's MutatingAdmissionPolicies");
                sleep(if current.is_some() { RECHECK_INTERVAL } else { RETRY }).await;
            }
        }
    }
}

async fn served_version(client: &kube::Client) -> Result<Option<&'static str>, LoadError> {
    // Asking for a version that is not served would put a warning of the client's in the log.
    let groups = client.list_api_groups().await?.groups;
    let served: Vec<_> =
        groups.into_iter().filter(|group| group.name == GROUP).flat_map(|group| group.versions).collect();
    for version in VERSIONS.into_iter().filter(|version| served.iter().any(|each| each.version == *version)) {
        let listed = client.list_api_group_resources(&format!("{GROUP}/{version}")).await;
        if listed?.resources.iter().any(|resource| resource.kind == KIND) {
            return Ok(Some(version));
        }
    }
    Ok(None)
}

/// All versions have the same fields, and those that choose the writes are the same as in the validating kinds.
async fn load(
    client: &kube::Client,
    version: &str,
    stop: CancellationToken,
) -> Result<PolicySource<Mutations>, LoadError> {
    let api = |kind: &str| {
        Api::all_with(client.clone(), &ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, version, kind)))
    };
    let policy = |object: DynamicObject| {
        let mutations = Mutations::compile(spec_of(&object)?);
        Some(Policy::compile(object.name_any(), spec_of(&object)?, mutations))
    };
    let binding = |object: DynamicObject| Binding::compile(object.name_any(), spec_of(&object)?);
    let source = PolicySource {
        policies: Mirror::start(api(KIND), None, policy, stop.clone()),
        bindings: Mirror::start(api(&format!("{KIND}Binding")), None, binding, stop),
    };
    source.policies.settled().await;
    source.bindings.settled().await;
    match source.policies.refusal().or_else(|| source.bindings.refusal()) {
        Some(refusal) => Err(LoadError::WatchRefused(refusal.to_string())),
        None => Ok(source),
    }
}

fn spec_of<T: DeserializeOwned>(object: &DynamicObject) -> Option<T> {
    let log = |error: &serde_json::Error| {
        tracing::error!(name = object.name_any(), %error, "cannot decode a mutating policy or its binding");
    };
    T::deserialize(object.data.get("spec")?).inspect_err(log).ok()
}
