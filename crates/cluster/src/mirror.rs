//! A local copy of some of the cluster's objects, kept current by watch.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use imbl::OrdMap;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Tolerant, Unreadable, list_and_watch};

const MAX_RETRY_DELAY: Duration = Duration::from_secs(8);

/// The key of an object is `namespace/name`, or its name alone if its kind is cluster-scoped.
pub type Mirrored<T> = OrdMap<String, Arc<T>>;

/// A mirror holds what `transform` makes of each object, so that compiling is done once for each change.
pub struct Mirror<T> {
    /// The state is `None` until the first list is complete.
    state: watch::Receiver<Option<Mirrored<T>>>,
    refusal: watch::Receiver<Option<String>>,
}

impl<T: Send + Sync + 'static> Mirror<T> {
    /// Objects for which `transform` gives `None` are left out.
    pub fn start<K>(
        api: Api<Tolerant<K>>,
        only_name: Option<&str>,
        transform: impl Fn(K) -> Option<T> + Send + 'static,
        stop: CancellationToken,
    ) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        Self::start_with_unreadable(api, only_name, move |object| transform(object.ok()?), stop)
    }

    /// Starts a mirror of a kind with free-form contents, whose objects may be impossible to decode.
    pub fn start_with_unreadable<K>(
        api: Api<Tolerant<K>>,
        only_name: Option<&str>,
        transform: impl Fn(Result<K, Unreadable>) -> Option<T> + Send + 'static,
        stop: CancellationToken,
    ) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let field_selector = only_name.map(|name| format!("metadata.name={name}"));
        let config = watcher::Config { field_selector, ..watcher::Config::default() };
        let (sender, state) = watch::channel(None);
        let (refused, refusal) = watch::channel(None);
        tokio::spawn(stop.run_until_cancelled_owned(follow(api, config, transform, sender, refused)));
        Mirror { state, refusal }
    }

    pub fn is_loaded(&self) -> bool {
        self.state.borrow().is_some()
    }

    pub fn get(&self, key: &str) -> Option<Arc<T>> {
        self.state.borrow().as_ref()?.get(key).cloned()
    }

    /// Returns all objects without copying them. There are none until the first list is complete.
    pub fn all(&self) -> Mirrored<T> {
        self.state.borrow().clone().unwrap_or_default()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<T>> {
        let state = self.state.borrow();
        let Some(objects) = state.as_ref().filter(|objects| !objects.is_empty()) else { return Vec::new() };
        // `0` is the character after `/`.
        objects.range(format!("{namespace}/")..format!("{namespace}0")).map(|(_, object)| object.clone()).collect()
    }

    /// Says why the cluster last refused to show the objects at all, if it ever has.
    pub fn refusal(&self) -> Option<String> {
        self.refusal.borrow().clone()
    }

    /// Waits until the first list is complete or refused, or the mirror has stopped.
    pub async fn settled(&self) {
        let mut state = self.state.clone();
        let mut refusal = self.refusal.clone();
        tokio::select! {
            _ = state.wait_for(Option::is_some) => {}
            _ = refusal.wait_for(Option::is_some) => {}
        }
    }

    /// Waits for a change since the last call. Returns false once the mirror has stopped.
    pub async fn changed(&mut self) -> bool {
        self.state.changed().await.is_ok()
    }
}

async fn follow<K, T>(
    api: Api<Tolerant<K>>,
    config: watcher::Config,
    transform: impl Fn(Result<K, Unreadable>) -> Option<T>,
    state: watch::Sender<Option<Mirrored<T>>>,
    refusal: watch::Sender<Option<String>>,
) where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let url = api.resource_url().to_owned();
    let key_of = |object: &Tolerant<K>| match object.namespace() {
        Some(namespace) => format!("{namespace}/{}", object.name_any()),
        None => object.name_any(),
    };
    let mut events = std::pin::pin!(list_and_watch(api, config, MAX_RETRY_DELAY));
    let mut objects = Mirrored::new();
    while let Some(event) = events.next().await {
        let event = match event {
            Ok(event) => event,
            Err(failure) => {
                if failure.refusal.is_some() {
                    refusal.send_replace(failure.refusal);
                }
                continue;
            }
        };
        // A list in progress is not published: readers keep the previous whole state.
        let is_whole = !matches!(event, Event::Init | Event::InitApply(_));
        match event {
            Event::Init => objects.clear(),
            Event::InitDone => {}
            Event::Delete(object) => drop(objects.remove(&key_of(&object))),
            Event::InitApply(object) | Event::Apply(object) => {
                let key = key_of(&object);
                let object = object.read().inspect_err(|_| tracing::error!(url, key, "cannot decode an object"));
                match transform(object) {
                    Some(transformed) => objects.insert(key, Arc::new(transformed)),
                    None => objects.remove(&key),
                };
            }
        }
        if is_whole {
            state.send_replace(Some(objects.clone()));
        }
    }
}
