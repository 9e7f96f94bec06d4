//! What one reconcile works with, and what it asks of the scheduler.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use oam::render::Reference;
use parking_lot::Mutex;
use serde_json::Value;

use super::cache::{Reader, Subscription, WatchError, WatchHandle, resource_version};
use super::{Discovery, Engine, KindError};
use crate::client::{Api, Kind, Observed, RequestError, Target};

/// The context of one reconcile of one object.
pub struct ReconcileContext<'a> {
    engine: &'a Engine,
    reader: Reader,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The resource version of the last write to each kind, which the next reconcile must see.
    written: HashMap<Kind, u64>,
    /// The watches that this reconcile has asked for. None of them stops before it ends.
    watches: HashMap<Kind, Result<Option<WatchHandle>, WatchError>>,
    must_retry: bool,
    requeue_after: Option<Duration>,
}

/// What the scheduler needs to know of a reconcile that has ended.
pub struct Outcome {
    pub subscription: Subscription,
    pub has_written: bool,
    pub must_retry: bool,
    pub requeue_after: Option<Duration>,
}

impl<'a> ReconcileContext<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        ReconcileContext { engine, reader: Reader::new(engine.cache.clone()), state: Mutex::default() }
    }

    pub fn api(&self) -> &'a Api {
        &self.engine.api
    }

    pub fn discovery(&self) -> &'a Discovery {
        &self.engine.discovery
    }

    /// Returns the view of the cache. A change to anything that is read through it causes another reconcile.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Asks for another reconcile with backoff, after a failure whose end no watch would report.
    pub fn retry(&self) {
        self.state.lock().must_retry = true;
    }

    pub fn must_retry(&self) -> bool {
        self.state.lock().must_retry
    }

    /// Asks for another reconcile after this delay at the latest.
    pub fn requeue_after(&self, delay: Duration) {
        let mut state = self.state.lock();
        state.requeue_after = Some(state.requeue_after.map_or(delay, |earlier| earlier.min(delay)));
    }

    /// Records the answer to a write, so that the next reconcile waits until the cache has it.
    pub fn record_write(&self, kind: &Kind, written: &Value) {
        let mut state = self.state.lock();
        let latest = state.written.entry(kind.clone()).or_default();
        *latest = resource_version(written).max(*latest);
    }

    /// Sends a merge patch as the controller, and records the write.
    pub async fn merge(
        &self,
        kind: &Kind,
        observed: Observed<'_>,
        target: Target,
        patch: Value,
    ) -> Result<Value, RequestError> {
        let written = self.api().merge(kind, observed, target, patch).await?;
        self.record_write(kind, &written);
        Ok(written)
    }

    /// Waits until the cache has seen the writes so far. Putting their answers in the cache instead could bring back
    /// a deleted object.
    pub async fn catch_up(&self) {
        let written = self.state.lock().written.clone();
        join_all(written.iter().map(|(kind, version)| self.engine.cache.wait_for_version(kind, *version))).await;
    }

    /// Makes sure that the cache has the objects of a kind. Watches are limited and shared by all tenants, so call
    /// this only for a kind that may be applied.
    pub async fn watch(&self, kind: &Kind) -> Result<(), WatchError> {
        if let Some(Err(error)) = self.state.lock().watches.get(kind) {
            return Err(error.clone());
        }
        let handle = self.engine.cache.watch(kind).await;
        self.state.lock().watches.insert(kind.clone(), handle.clone().map(Some));
        handle.map(drop)
    }

    /// Makes sure that the cache has the namespace's objects of this object's kind, and returns the kind. If there
    /// are no such objects, no watch is started.
    pub async fn watch_if_populated(&self, namespace: &str, object: &Reference) -> Result<Kind, KindError> {
        let kind = self.discovery().kind_of(object).await?;
        let known = self.state.lock().watches.get(&kind).cloned();
        let handle = match known {
            Some(handle) => handle,
            None => self.engine.cache.watch_if_populated(&kind, namespace).await,
        };
        self.state.lock().watches.insert(kind.clone(), handle.clone());
        handle?;
        Ok(kind)
    }

    /// Reads an object from the cluster itself.
    pub async fn fetch(&self, kind: &Kind, namespace: &str, name: &str) -> Result<Option<Arc<Value>>, RequestError> {
        Ok(self.api().find(kind, namespace, name).await?.map(Arc::new))
    }

    pub(super) fn into_outcome(self) -> Outcome {
        let State { written, must_retry, requeue_after, .. } = self.state.into_inner();
        let subscription = self.reader.into_subscription();
        Outcome { subscription, has_written: !written.is_empty(), must_retry, requeue_after }
    }
}
