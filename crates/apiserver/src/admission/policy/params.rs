//! The objects that bindings name as params.
//!
//! A kind is watched from the first write that needs it, and only in the namespace that the binding
//! names. Most policies are for other kinds than ours, and their params cost us nothing.

use std::sync::Arc;
use std::time::Duration;

use cluster::{Mirror, Unreadable};
use k8s_openapi::api::admissionregistration::v1 as api;
use kube::api::{ApiResource, DynamicObject, TypeMeta};
use kube::{Api, ResourceExt};
use machinery::cause::Shared;
use machinery::encoded::Labels;
use moka::Expiry;
use moka::future::Cache;
use tokio::time::{Instant, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::admission::matching::{InvalidSelector, Selector, labels_of};

/// How long a write waits for a kind to be found, and again for its objects to be listed.
const LOAD_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_WATCHES: u64 = 256;
/// How long a kind or a watch is kept after its last use.
const IDLE_LIFETIME: Duration = Duration::from_secs(600);
/// How long writes are given the same failure before the cluster is asked again.
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

/// Why a binding's params cannot be found. It is `Clone` because failures are cached.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ParamError {
    #[error("failed to find resource referenced by paramKind: '{kind}'")]
    KindNotFound { kind: String },
    #[error("failed to find resource referenced by paramKind: '{kind}': {cause}")]
    DiscoveryFailed { kind: String, cause: Shared },
    #[error("paramRef.namespace must not be provided for a cluster-scoped `paramKind`")]
    NamespaceForClusterScopedKind,
    #[error("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources")]
    NoNamespace,
    #[error(transparent)]
    Selector(#[from] InvalidSelector),
    #[error("no params found for policy binding with `Deny` parameterNotFoundAction")]
    NoneFound,
    #[error("paramKind kind `{}, Kind={}` not yet synced to use for admission", .0.api_version, .0.kind)]
    NotSynced(KindName),
    #[error("paramKind kind `{}, Kind={}` cannot be read: {cause}", .name.api_version, .name.kind)]
    WatchRefused { name: KindName, cause: String },
    #[error("the param {0}")]
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KindName {
    api_version: String,
    kind: String,
}

impl From<api::ParamKind> for KindName {
    fn from(name: api::ParamKind) -> Self {
        KindName { api_version: name.api_version.unwrap_or_default(), kind: name.kind.unwrap_or_default() }
    }
}

pub struct ParamKind {
    name: KindName,
    resource: ApiResource,
    is_namespaced: bool,
}

pub struct ParamRef {
    namespace: Option<String>,
    name: Option<String>,
    selector: Selector,
    deny_if_missing: bool,
}

impl From<api::ParamRef> for ParamRef {
    fn from(reference: api::ParamRef) -> Self {
        ParamRef {
            namespace: reference.namespace,
            name: reference.name,
            selector: reference.selector.unwrap_or_default().into(),
            deny_if_missing: reference.parameter_not_found_action.as_deref() == Some("Deny"),
        }
    }
}

#[derive(Clone)]
pub struct Param {
    pub name: Arc<str>,
    pub object: cel::Value,
}

/// An object of a watched kind, which a binding may choose.
struct Candidate {
    labels: Labels,
    param: Result<Param, ParamError>,
}

struct Watch {
    objects: Mirror<Candidate>,
    started: Instant,
    _stop: DropGuard,
}

pub struct Params {
    client: kube::Client,
    stop: CancellationToken,
    kinds: Cache<KindName, Result<Arc<ParamKind>, ParamError>>,
    /// The watches are keyed by kind and namespace. A watch of all namespaces has none in its key.
    watches: Cache<(KindName, Option<String>), Arc<Watch>>,
}

struct ForgetFailures;

impl<K, T> Expiry<K, Result<T, ParamError>> for ForgetFailures {
    fn expire_after_create(&self, _: &K, value: &Result<T, ParamError>, _: std::time::Instant) -> Option<Duration> {
        value.is_err().then_some(FAILURE_LIFETIME)
    }

    fn expire_after_update(
        &self,
        key: &K,
        value: &Result<T, ParamError>,
        now: std::time::Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        self.expire_after_create(key, value, now)
    }
}

impl Params {
    pub fn start(client: kube::Client, stop: CancellationToken) -> Self {
        let kinds = Cache::builder().max_capacity(MAX_WATCHES).time_to_idle(IDLE_LIFETIME).expire_after(ForgetFailures);
        let watches = Cache::builder().max_capacity(MAX_WATCHES).time_to_idle(IDLE_LIFETIME);
        let params = Params { client, stop: stop.clone(), kinds: kinds.build(), watches: watches.build() };
        // The cache evicts only while it is used, but an idle watch has to end even if no writes arrive.
        let watches = params.watches.clone();
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(SWEEP_INTERVAL).await;
                watches.run_pending_tasks().await;
            }
        }));
        params
    }

    pub async fn kind(&self, name: &KindName) -> Result<Arc<ParamKind>, ParamError> {
        self.kinds.get_with_by_ref(name, self.discover(name)).await
    }

    async fn discover(&self, name: &KindName) -> Result<Arc<ParamKind>, ParamError> {
        let KindName { api_version, kind } = name.clone();
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        let described = format!("{group}/{version}, Kind={kind}");
        let failed = |cause| ParamError::DiscoveryFailed { kind: described.clone(), cause };
        let listed = match group {
            "" => timeout(LOAD_TIMEOUT, self.client.list_core_api_resources(version)).await,
            _ => timeout(LOAD_TIMEOUT, self.client.list_api_group_resources(&api_version)).await,
        };
        let resources = match listed.map_err(|error| failed(Shared(Arc::new(error))))? {
            Ok(list) => list.resources,
            Err(kube::Error::Api(status)) if status.code == 404 => Vec::new(),
            Err(error) => return Err(failed(Shared(Arc::new(error)))),
        };
        let found = resources.into_iter().find(|each| each.kind == kind && !each.name.contains('/'));
        let found = found.ok_or(ParamError::KindNotFound { kind: described })?;
        let group = group.to_owned();
        let version = version.to_owned();
        let resource = ApiResource { group, version, api_version, kind, plural: found.name };
        Ok(Arc::new(ParamKind { name: name.clone(), resource, is_namespaced: found.namespaced }))
    }

    pub async fn collect(
        &self,
        kind: &ParamKind,
        reference: &ParamRef,
        written_in: &str,
    ) -> Result<Vec<Param>, ParamError> {
        let namespace = match (kind.is_namespaced, reference.namespace.as_deref()) {
            (false, None) => None,
            (false, Some(_)) => return Err(ParamError::NamespaceForClusterScopedKind),
            (true, None) if written_in.is_empty() => return Err(ParamError::NoNamespace),
            (true, named) => Some(named.unwrap_or(written_in)),
        };
        let watch = self.watch(kind, reference.namespace.clone()).await?;
        let candidates: Vec<Arc<Candidate>> = match (namespace, &reference.name) {
            (Some(namespace), Some(name)) => watch.objects.get(&format!("{namespace}/{name}")).into_iter().collect(),
            (None, Some(name)) => watch.objects.get(name).into_iter().collect(),
            (Some(namespace), None) => watch.objects.in_namespace(namespace),
            (None, None) => watch.objects.all().values().cloned().collect(),
        };
        let mut params = Vec::new();
        for candidate in candidates {
            if reference.selector.matches(&candidate.labels)? {
                params.push(candidate.param.clone()?);
            }
        }
        if params.is_empty() && reference.deny_if_missing {
            return Err(ParamError::NoneFound);
        }
        Ok(params)
    }

    async fn watch(&self, kind: &ParamKind, namespace: Option<String>) -> Result<Arc<Watch>, ParamError> {
        let key = (kind.name.clone(), namespace);
        // A cache that the cluster has stopped updating must not be used for admission.
        let is_stale =
            |known: &Arc<Watch>| known.objects.refusal().is_some() && known.started.elapsed() > FAILURE_LIFETIME;
        let start = async { self.start_watch(kind, key.1.as_deref()) };
        let watch = self.watches.entry_by_ref(&key).or_insert_with_if(start, is_stale).await.into_value();
        if !watch.objects.is_loaded() {
            // A long list goes on after this write has given up on it.
            let _ = timeout(LOAD_TIMEOUT, watch.objects.settled()).await;
        }
        let error = match watch.objects.refusal() {
            None if watch.objects.is_loaded() => return Ok(watch),
            None => ParamError::NotSynced(kind.name.clone()),
            Some(refusal) => ParamError::WatchRefused { name: kind.name.clone(), cause: refusal.to_string() },
        };
        // The kind may have been removed, and may come back with another scope.
        self.kinds.invalidate(&kind.name).await;
        Err(error)
    }

    fn start_watch(&self, kind: &ParamKind, namespace: Option<&str>) -> Arc<Watch> {
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind.resource),
            None => Api::all_with(self.client.clone(), &kind.resource),
        };
        let types = TypeMeta { api_version: kind.name.api_version.clone(), kind: kind.name.kind.clone() };
        let convert = move |object: Result<DynamicObject, Unreadable>| match object {
            Ok(object) => {
                let name = object.name_any().into();
                // The items of a built-in kind's list do not say what they are.
                let object = serde_json::to_value(DynamicObject { types: Some(types.clone()), ..object }).ok()?;
                Some(Candidate {
                    labels: labels_of(&object),
                    param: Ok(Param { name, object: cel::Value::from_json(&object) }),
                })
            }
            Err(error) => {
                let param = Err(ParamError::Unreadable(error.to_string()));
                Some(Candidate { labels: error.0.labels.into_iter().flatten().collect(), param })
            }
        };
        let stop = self.stop.child_token();
        let objects = Mirror::start_with_unreadable(api, None, convert, stop.clone());
        Arc::new(Watch { objects, started: Instant::now(), _stop: stop.drop_guard() })
    }
}
