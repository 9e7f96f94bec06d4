//! Keeps the store's objects of one kind current.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use cluster::Backoff;
use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use machinery::cause::root_cause;
use machinery::decode::stored_json;
use machinery::json::items;
use machinery::kinds::split_api_version;
use machinery::metadata::{self, set_field};
use oam::render::names::CONFIGURATION_LABEL;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{Key, Progress, Store, revision, terms};
use crate::api::{FIELD_MANAGER, Kind};

const SLOWEST_RETRY: Duration = Duration::from_secs(15);
const OWNS_REPLICAS: &str = "ownsReplicas";

/// An object as JSON. One that nests too deeply to decode has only its identity, and spoils no list.
#[derive(Clone, Debug)]
struct Untyped {
    identity: ObjectMeta,
    object: Option<Value>,
}

impl<'de> Deserialize<'de> for Untyped {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Outline {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }
        let text = Box::<RawValue>::deserialize(deserializer)?;
        let Outline { metadata: Identity { name, namespace, resource_version } } =
            serde_json::from_str(text.get()).map_err(serde::de::Error::custom)?;
        let identity = ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() };
        Ok(Untyped { identity, object: stored_json(text.get().as_bytes()).ok() })
    }
}

impl Resource for Untyped {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(of: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(of)
    }

    fn group(of: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(of)
    }

    fn version(of: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(of)
    }

    fn plural(of: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(of)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.identity
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.identity
    }
}

/// Drops `managedFields`, which is half of an object, but for the one thing that we need of it.
pub fn tidy(mut object: Value, kind: &Kind) -> Value {
    let is_ours = |entry: &&Value| entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply";
    let owns = items(&object, "/metadata/managedFields")
        .iter()
        .filter(is_ours)
        .any(|entry| entry.pointer("/fieldsV1/f:spec/f:replicas").is_some());
    metadata::set(&mut object, "managedFields", None);
    metadata::set(&mut object, OWNS_REPLICAS, owns.then_some(true.into()));
    // The items of a built-in kind's list have neither.
    set_field(&mut object, "apiVersion", Some(kind.api_version.as_str().into()));
    set_field(&mut object, "kind", Some(kind.kind.as_str().into()));
    object
}

pub fn owns_replicas(object: &Value) -> bool {
    metadata::get(object, OWNS_REPLICAS).is_some()
}

pub(super) async fn run(store: Arc<Store>, kind: Arc<Kind>, progress: watch::Sender<Progress>) {
    let (group, version) = split_api_version(&kind.api_version);
    let [group, version, api_version, name, plural] =
        [group, version, &kind.api_version, &kind.kind, &kind.plural].map(str::to_owned);
    let api = Api::<Untyped>::all_with(
        store.client.clone(),
        &ApiResource { group, version, api_version, kind: name, plural },
    );
    let label_selector = (!terms::is_own(&kind)).then(|| CONFIGURATION_LABEL.to_owned());
    let mut events =
        std::pin::pin!(watcher::watcher(api, watcher::Config { label_selector, ..watcher::Config::default() }));
    let key_of = |identity: ObjectMeta| Key {
        kind: kind.clone(),
        namespace: identity.namespace.unwrap_or_default(),
        name: identity.name.unwrap_or_default(),
    };
    let put = |Untyped { identity, object }| {
        let seen = object.as_ref().map_or(0, revision);
        store.set(key_of(identity), object.map(|object| tidy(object, &kind)));
        seen
    };
    let mut listed = Vec::new();
    let mut backoff = Backoff::up_to(SLOWEST_RETRY);
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => listed.push(object),
            Ok(Event::InitDone) => {
                let present: HashSet<Key> =
                    listed.iter().map(|object: &Untyped| key_of(object.identity.clone())).collect();
                let is_gone = |key: &&Key| key.kind == kind && !present.contains(key);
                let gone: Vec<Key> = store.state.lock().objects.keys().filter(is_gone).cloned().collect();
                gone.into_iter().for_each(|key| store.set(key, None));
                let revision = std::mem::take(&mut listed).into_iter().map(put).max().unwrap_or(0);
                progress.send_replace(Progress { is_loaded: true, revision, trouble: None });
            }
            Ok(Event::Apply(object)) => {
                let seen = put(object);
                progress.send_modify(|progress| progress.revision = progress.revision.max(seen));
                backoff.reset();
            }
            Ok(Event::Delete(object)) => store.set(key_of(object.identity), None),
            Err(error) => {
                let trouble = root_cause(&error);
                tracing::warn!(
                    kind = kind.kind,
                    error = trouble,
                    "cannot follow the cluster; keeping the last known state"
                );
                progress.send_modify(|progress| progress.trouble = Some(trouble));
                backoff.pause().await;
            }
        }
    }
}
