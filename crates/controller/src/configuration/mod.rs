//! Reconciling one configuration: render, record, apply, join, prune, report.

mod apply;
mod earlier;
mod events;
mod inputs;
mod jobs;
mod joins;
mod obsolete;
mod prune;
mod releases;
mod retention;
mod rights;
mod rollout;
mod singletons;
mod standing;
mod status;
mod status_size;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::metadata;
use oam::render::{self, LiveState, Reference, Rendering};
use oam::resolve::CONFIGURATION;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use self::earlier::{Earlier, ObjectEntry};
use self::events::{Events, Subject};
use self::inputs::{Inputs, Noting};
use self::jobs::{Jobs, is_job};
use self::obsolete::Obsolete;
use self::retention::belongs_to;
use self::standing::Standing;
use self::status::Report;
use super::api::{Failure, Kind};
use super::store::{Reader, Store, Term};
use super::wait::{Debounce, Wait};
use super::workers::Turn;
use super::{KINDS_AGE, Runtime};

/// Each round of rendering may find other kinds to follow, and other reads to ask about.
const MAX_ROUNDS: usize = 8;

/// What a worker knows from its earlier turns. Losing it costs only requests that change nothing.
#[derive(Default)]
pub struct Memory {
    /// A digest of each object as our last apply left it.
    applied: HashMap<Reference, String>,
    for_revisions: Wait,
    for_more_changes: Debounce,
    for_watches: Wait,
    /// The configuration that all this is about. Another of its name may take its place.
    subject: Option<Subject>,
}

impl Memory {
    /// Forgets a configuration that has been deleted, and records in Events what the cluster deletes with it.
    pub fn forget(&mut self, runtime: &Runtime) {
        let Memory { subject: Some(subject), applied, .. } = std::mem::take(self) else { return };
        let events = Events { api: runtime.api.clone(), subject };
        tokio::spawn(events.record_collection(Reader::new(runtime.store.clone()), applied.into_keys().collect()));
    }
}

struct Reconciler<'a, 'b> {
    turn: &'a mut Turn<'b>,
    /// As of our last write to it.
    configuration: Value,
    /// Of the last rendering.
    inputs: Inputs,
    /// What the status said when this reconcile began.
    earlier: Earlier,
    jobs: Jobs,
    obsolete: Vec<Obsolete>,
    memory: &'a mut Memory,
}

/// One object of each kind that a status lists.
pub fn kinds_in_use(store: &Store) -> BTreeSet<Reference> {
    let configurations = store.peek(&Term::Configurations);
    let objects = configurations.iter().flat_map(|(_, configuration)| listed_objects(configuration));
    objects.map(|object| Reference { name: String::new(), ..object }).collect()
}

fn listed_objects(configuration: &Value) -> impl Iterator<Item = Reference> {
    items(configuration, "/status/objects").iter().filter_map(|object| Reference::deserialize(object).ok())
}

pub async fn reconcile(turn: &mut Turn<'_>, configuration: &Value, memory: &mut Memory) -> Result<(), Failure> {
    let neighbours = turn.neighbours;
    let subject = Subject::of(configuration);
    if memory.subject.as_ref() != Some(&subject) {
        memory.forget(turn.runtime);
        memory.subject = Some(subject);
    }
    let mut reconciler = Reconciler {
        turn,
        configuration: configuration.clone(),
        inputs: Inputs::default(),
        earlier: Earlier::of(configuration),
        jobs: Jobs::of(configuration),
        obsolete: Vec::new(),
        memory,
    };
    if metadata::is_deleting(configuration) {
        // The garbage collector has not started yet if a finalizer holds the configuration.
        for error in reconciler.detach_retained(&Rendering::default()).await {
            tracing::warn!(namespace = reconciler.namespace(), error, "cannot let a configuration go");
        }
        if reconciler.turn.wants_retry {
            return Ok(());
        }
        return reconciler.leave_all().await;
    }
    let (mut rendering, mut quotas) = reconciler.render().await;
    let (mut locked, mut guards) = (BTreeSet::new(), Vec::new());
    while !quotas.is_subset(&locked) {
        guards.clear();
        locked.append(&mut quotas);
        guards = neighbours.lock_quotas(&locked).await;
        (rendering, quotas) = reconciler.render().await;
    }
    let outcome = reconciler.converge(&rendering).await;
    if let Some(failure) = outcome.as_ref().err().filter(|failure| !failure.is_transient()) {
        reconciler.report_failure(failure).await?;
    }
    if !guards.is_empty() {
        reconciler.turn.catch_up().await;
    }
    outcome
}

/// What is running, and the questions that rendering has had about it.
struct Live<'a> {
    reader: &'a Reader,
    store: &'a Store,
    configuration: &'a Value,
    jobs: &'a Jobs,
    readable: &'a BTreeMap<Read, bool>,
    asked: RefCell<Questions>,
}

/// An object, and the instances whose writers would get a value from it.
type Read = (Reference, BTreeSet<usize>);

#[derive(Default)]
struct Questions {
    objects: BTreeSet<Reference>,
    reads: BTreeSet<Read>,
    quotas: BTreeSet<String>,
}

impl LiveState for Live<'_> {
    fn owned(&self, object: &Reference) -> Option<Arc<Value>> {
        self.asked.borrow_mut().objects.insert(Reference { name: String::new(), ..object.clone() });
        let live = self.reader.object(metadata::text(self.configuration, "namespace"), object);
        match live {
            Some(live) => belongs_to(&live, self.configuration).then_some(live),
            None if is_job(object) => self.jobs.finished(&object.name, self.store).map(Arc::new),
            None => None,
        }
    }

    fn may_read(&self, object: &Reference, authors: &BTreeSet<usize>) -> bool {
        let read = (object.clone(), authors.clone());
        let answer = self.readable.get(&read).copied();
        self.asked.borrow_mut().reads.extend(answer.is_none().then_some(read));
        answer == Some(true)
    }

    fn labelled(&self, label: &str) -> Vec<Arc<Value>> {
        self.asked.borrow_mut().quotas.insert(label.to_owned());
        self.reader.all(Term::InQuota(metadata::text(self.configuration, "namespace").to_owned(), label.to_owned()))
    }
}

impl Reconciler<'_, '_> {
    fn namespace(&self) -> &str {
        metadata::text(&self.configuration, "namespace")
    }

    fn events(&self) -> Events {
        Events { api: self.turn.runtime.api.clone(), subject: Subject::of(&self.configuration) }
    }

    /// Also gives the labels of the quotas that were counted.
    async fn render(&mut self) -> (Rendering, BTreeSet<String>) {
        let (runtime, reader) = (self.turn.runtime, self.turn.reader);
        let (mut readable, mut followed, mut rounds) = (BTreeMap::new(), BTreeSet::new(), 0);
        loop {
            let work = |kinds: &dyn Kinds| {
                let world = Live {
                    reader,
                    store: &runtime.store,
                    configuration: &self.configuration,
                    jobs: &self.jobs,
                    readable: &readable,
                    asked: RefCell::default(),
                };
                let library = Noting::new(reader, &self.configuration);
                let rendering = block_in_place(|| render::render(&self.configuration, &library, kinds, &world));
                (rendering, world.asked.into_inner(), library.into_inputs())
            };
            let (rendering, mut asked, inputs) = runtime.kinds.with(KINDS_AGE, work).await;
            self.inputs = inputs;
            asked.objects.retain(|object| !Kind::is_always_followed(object) && followed.insert(object.clone()));
            rounds += 1;
            if rounds == MAX_ROUNDS || (asked.objects.is_empty() && asked.reads.is_empty()) {
                return (rendering, asked.quotas);
            }
            for object in &asked.objects {
                // Applying the object reports it.
                let _ = runtime.follow(object).await;
            }
            for read in asked.reads {
                let may_read = self.may_read(&rendering, &read).await;
                self.turn.wants_retry |= !may_read;
                readable.insert(read, may_read);
            }
        }
    }

    async fn converge(&mut self, rendering: &Rendering) -> Result<(), Failure> {
        let failures = self.detach_retained(rendering).await;
        let Some(release) = self.release(rendering).await? else { return Ok(()) };
        self.record_kinds(rendering).await?;
        let leftovers = self.follow_earlier_kinds(rendering).await;
        self.obsolete = self.find_obsolete(rendering);
        let mut report = Report { release, leftovers, failures, ..self.roll_out(rendering).await };
        self.join_and_leave(rendering, &mut report).await?;
        self.prune(rendering, &mut report).await;
        self.forget_removed_jobs(rendering, &report);
        self.report(rendering, &report).await
    }

    /// A Job that is added again runs again. One that is missing because something failed must not.
    fn forget_removed_jobs(&mut self, rendering: &Rendering, report: &Report) {
        if !rendering.is_unresolved() && report.parts.values().all(|part| part.standing.is_applied()) {
            let jobs = rendering.objects().map(Reference::to).filter(is_job);
            let wanted: BTreeSet<String> = jobs.map(|job| job.name).collect();
            self.jobs.retain(|name| wanted.contains(name));
        }
    }

    async fn amend(&mut self, subresource: &str, changes: Value) -> Result<(), Failure> {
        let kind = Kind::own(CONFIGURATION);
        self.configuration = self.turn.runtime.api.merge(&kind, &self.configuration, subresource, changes).await?;
        self.turn.wrote(&kind, &self.configuration);
        Ok(())
    }

    /// After a crash, only the status can tell which other kinds may hold objects to remove.
    async fn record_kinds(&mut self, rendering: &Rendering) -> Result<(), Failure> {
        let kind = |object: &Reference| (object.api_version.clone(), object.kind.clone());
        let mut known: BTreeSet<_> = listed_objects(&self.configuration).map(|object| kind(&object)).collect();
        let new = rendering
            .objects()
            .map(Reference::to)
            .filter(|object| !Kind::is_always_followed(object) && known.insert(kind(object)));
        let standing = Standing::waiting("it is about to be applied");
        let new: Vec<Value> = new.map(|object| json!(ObjectEntry::new(object, &standing))).collect();
        if new.is_empty() {
            return Ok(());
        }
        let objects = [items(&self.configuration, "/status/objects"), &new].concat();
        self.amend("/status", json!({"status": {"objects": objects}})).await
    }
}
