//! Rendering a configuration against the cache.
//!
//! Rendering does no I/O. It records what it lacks, and is run again once that has been fetched.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use machinery::kinds::Kinds;
use machinery::metadata;
use oam::render::{self, LiveState, Reference, Rendering};
use serde_json::Value;
use tokio::task::block_in_place;

use super::inputs::{Inputs, MAX_CONCURRENT_READS};
use super::library::{Lookups, RecordingLibrary};
use super::{CONFIGURATION, Reconcile};
use crate::applier::may_all_read;
use crate::client::{Kind, RequestError};
use crate::engine::cache::{Entry, Key};
use crate::indexes::{Index, RevisionSummary};
use crate::reconcilers::generation;

/// Each round of rendering may find other revisions to fetch, kinds to watch and reads to check.
const MAX_ROUNDS: usize = 8;

pub struct Rendered {
    pub rendering: Rendering,
    pub inputs: Inputs,
    /// The labels of the quota scopes that were counted.
    pub quotas: BTreeSet<String>,
}

/// An object, and the instances whose writers would get a value from it.
type Read = (Reference, BTreeSet<usize>);

/// What a rendering has asked about the live objects.
#[derive(Default)]
struct Questions {
    /// Each kind is given as a reference without a name.
    kinds: BTreeSet<Reference>,
    unchecked_reads: BTreeSet<Read>,
    quotas: BTreeSet<String>,
}

struct RecordingLiveState<'a> {
    reconcile: &'a Reconcile<'a>,
    checked_reads: &'a BTreeMap<Read, bool>,
    questions: RefCell<Questions>,
}

impl LiveState for RecordingLiveState<'_> {
    fn owned(&self, object: &Reference) -> Option<Arc<Value>> {
        self.questions.borrow_mut().kinds.insert(Reference { name: String::new(), ..object.clone() });
        self.reconcile.own_live_object(object)
    }

    fn may_read(&self, object: &Reference, authors: &BTreeSet<usize>) -> bool {
        let read = (object.clone(), authors.clone());
        if let Some(is_allowed) = self.checked_reads.get(&read) {
            return *is_allowed;
        }
        self.questions.borrow_mut().unchecked_reads.insert(read);
        false
    }

    /// A quota reads only the metadata of its members, where each records what it was let in with.
    fn labelled(&self, label: &str) -> Vec<Arc<Value>> {
        self.questions.borrow_mut().quotas.insert(label.to_owned());
        let index = Index::InQuota { namespace: self.reconcile.namespace(), label };
        let members = self.reconcile.context.reader().list(index);
        members.iter().filter_map(|member| member.decode_metadata()).map(Arc::new).collect()
    }
}

impl Reconcile<'_> {
    /// Returns `None` if a pinned revision has been deleted or replaced, and the cache has not seen that yet.
    pub(super) async fn render(&self, configuration: &Value) -> Result<Option<Rendered>, RequestError> {
        let mut checked_reads = BTreeMap::new();
        let mut watched_kinds = BTreeSet::new();
        for round in 1..=MAX_ROUNDS {
            let render = |kinds: &dyn Kinds| self.render_once(configuration, kinds, &checked_reads);
            let (rendering, lookups, mut questions) =
                self.shared.rendering_limits.run(self.context.discovery(), self.namespace(), render).await;
            if !lookups.unfetched_revisions.is_empty() {
                if self.fetch_revisions(lookups.unfetched_revisions.into_values().collect()).await? {
                    continue;
                }
                break;
            }
            questions.kinds.retain(|kind| !Kind::is_always_watched(kind) && watched_kinds.insert(kind.clone()));
            if round == MAX_ROUNDS || (questions.kinds.is_empty() && questions.unchecked_reads.is_empty()) {
                return Ok(Some(Rendered { rendering, inputs: lookups.inputs, quotas: questions.quotas }));
            }
            for kind in &questions.kinds {
                // A failure is reported when the object is applied.
                let _ = self.context.watch_if_populated(self.namespace(), kind).await;
            }
            for read in questions.unchecked_reads {
                let is_allowed = self.may_read(&rendering, &read).await;
                if !is_allowed {
                    self.context.retry();
                }
                checked_reads.insert(read, is_allowed);
            }
        }
        Ok(None)
    }

    fn render_once(
        &self,
        configuration: &Value,
        kinds: &dyn Kinds,
        checked_reads: &BTreeMap<Read, bool>,
    ) -> (Rendering, Lookups, Questions) {
        let mut lookups = Lookups::default();
        let name = self.owner.reference.name.as_str().into();
        let key = Key { kind: CONFIGURATION, namespace: self.namespace().into(), name };
        lookups.inputs.record(key, Some(configuration));
        let library = RecordingLibrary {
            reader: self.context.reader(),
            platform_namespaces: &self.shared.platform_namespaces,
            definitions: &self.shared.definitions,
            lookups: RefCell::new(lookups),
        };
        let live_state = RecordingLiveState { reconcile: self, checked_reads, questions: RefCell::default() };
        let rendering = block_in_place(|| render::render(configuration, &library, kinds, &live_state));
        (rendering, library.lookups.into_inner(), live_state.questions.into_inner())
    }

    async fn may_read(&self, rendering: &Rendering, (object, authors): &Read) -> bool {
        match self.writers(rendering, authors) {
            Ok(writers) => may_all_read(self.context, &writers, self.namespace(), object).await,
            Err(_) => false,
        }
    }

    /// Fetches the content of revisions into the cache. Returns false if the cache is behind on one of them.
    async fn fetch_revisions(&self, revisions: Vec<Arc<Entry>>) -> Result<bool, RequestError> {
        let fetches: Vec<_> = revisions.into_iter().map(|revision| self.fetch_revision(revision)).collect();
        let fetched: Vec<bool> =
            futures::stream::iter(fetches).buffer_unordered(MAX_CONCURRENT_READS).try_collect().await?;
        Ok(!fetched.contains(&false))
    }

    async fn fetch_revision(&self, revision: Arc<Entry>) -> Result<bool, RequestError> {
        let Key { kind, namespace, name } = revision.key();
        let Some(stored) = self.context.api().find(kind, namespace, name).await? else { return Ok(false) };
        let Some(summary) = revision.summary::<RevisionSummary>() else { return Ok(false) };
        let has_cached_spec =
            metadata::text(&stored, "uid") == revision.observed().uid && generation(&stored) == summary.generation;
        if has_cached_spec {
            summary.keep_whole(stored);
        }
        Ok(has_cached_spec)
    }
}
