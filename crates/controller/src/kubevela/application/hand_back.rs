//! Preparing an Application for KubeVela's controller, which expects three things that ours does not write, because each
//! would show viewers something of a Secret:
//!
//! - copies of what `ref-objects` selects, in each revision and in its hash;
//! - a hash of what charts take from `valuesFrom`, in the status;
//! - the workflow's values, in a ConfigMap.
//!
//! Without them it would run a finished workflow again, run a published revision without its objects, or stop.

use machinery::json::{at, items, text};
use machinery::metadata::set_field;
use oam::render::label;
use oam::vela::{ChartValues, REF_OBJECTS, REVISION_HASH_LABEL, ReferredObjects, run_name_with_values};
use oam::workflow::Progress;
use serde_json::{Value, json};

use super::revisions::{Current, stored_revisions};
use super::{OWNER_KIND, objects_of};
use crate::applier::Owner;
use crate::client::{Kind, RequestError, Target};
use crate::engine::ReconcileContext;
use crate::kubevela::Runtime;
use crate::kubevela::objects::{ObjectError, Objects, Settled, Trackers};
use crate::kubevela::status_writer::difference;
use crate::kubevela::workflow::{Stop, ValueSource, copy_to_config_map, objects_at, select_objects, values_in};

#[derive(Debug, thiserror::Error)]
pub enum HandBackError {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Object(#[from] ObjectError),
    #[error(transparent)]
    Snapshot(#[from] oam::vela::SnapshotError),
    #[error("{0}")]
    Unreadable(String),
    #[error("its earlier revision {0}: {1}")]
    EarlierRevision(String, Box<HandBackError>),
}

impl From<Stop> for HandBackError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Unsaved(error) => error.into(),
            Stop::Wait(why) | Stop::Suspend(why) | Stop::Break(why) | Stop::Error(why) | Stop::Fail(_, why) => {
                HandBackError::Unreadable(why)
            }
        }
    }
}

struct HandBack<'a> {
    runtime: &'a Runtime,
    context: &'a ReconcileContext<'a>,
    owner: Owner,
    application: Value,
}

/// Returns whether anything was written.
pub async fn hand_back(
    runtime: &Runtime,
    context: &ReconcileContext<'_>,
    application: Value,
) -> Result<bool, HandBackError> {
    let hand_back = HandBack { runtime, context, owner: Owner::of(&application, &OWNER_KIND), application };
    let latest = text(&hand_back.application, "/status/latestRevision/name");
    let progress = Progress::of(at(&hand_back.application, "/status/workflow"));
    let mut has_written = copy_to_config_map(context.api(), &hand_back.owner, &progress).await?;
    has_written |= !latest.is_empty() && hand_back.prepare_latest(latest).await?;
    for (_, summary) in stored_revisions(context, &hand_back.owner) {
        if summary.name != latest && summary.owner_uid == hand_back.owner.uid {
            let prepared = hand_back.prepare_earlier(&summary.name).await;
            has_written |= prepared.map_err(|error| HandBackError::EarlierRevision(summary.name, error.into()))?;
        }
    }
    Ok(has_written)
}

fn components_of<'a>(current: &'a Current, type_name: &'a str) -> impl Iterator<Item = &'a Value> {
    let components = items(&current.revision().snapshot.application, "/spec/components");
    components.iter().filter(move |component| text(component, "/type") == type_name)
}

impl HandBack<'_> {
    async fn find_revision(&self, name: &str) -> Result<Option<Value>, RequestError> {
        self.context.api().find(&Kind::APPLICATION_REVISION, &self.owner.namespace, name).await
    }

    /// Returns the access to objects that the revision's workflow has, so that nobody gets what they may not read.
    fn objects<'s>(&'s self, current: &'s Current, settled: &'s mut Settled) -> Result<Objects<'s>, HandBackError> {
        let trackers = Trackers::load(self.context, &self.owner, &self.application, current.revision().name);
        let trackers = trackers.map_err(|error| HandBackError::Unreadable(error.to_string()))?;
        Ok(objects_of(self.runtime, self.context, &self.owner, &self.application, current, trackers, settled))
    }

    async fn prepare_latest(&self, name: &str) -> Result<bool, HandBackError> {
        let Some(mut revision) = self.find_revision(name).await? else { return Ok(false) };
        let current = Current::of(&revision, &self.owner)?;
        let run_name = self.run_name(&current).await?;
        let has_added_copies = self.add_copies(&current, &mut revision).await?;

        let earlier = at(&self.application, "/status");
        let mut status = earlier.clone();
        if ReferredObjects::are_in(&revision)?
            && let Some(latest) = status.get_mut("latestRevision")
        {
            set_field(latest, "revisionHash", label(&revision, REVISION_HASH_LABEL).map(Value::from));
        }
        if let Some((workflow, run_name)) = status.get_mut("workflow").zip(run_name) {
            set_field(workflow, "appRevision", Some(run_name.into()));
        }
        let Some(patch) = difference(earlier, &status) else { return Ok(has_added_copies) };
        let observed = (&self.application).into();
        self.context.api().merge(&Kind::APPLICATION, observed, Target::Status, json!({"status": patch})).await?;
        Ok(true)
    }

    /// A revision that has succeeded may be published again.
    async fn prepare_earlier(&self, name: &str) -> Result<bool, HandBackError> {
        let found = self.find_revision(name).await?;
        let Some(mut revision) = found.filter(|it| *at(it, "/status/succeeded") == true) else { return Ok(false) };
        match self.add_copies(&Current::of(&revision, &self.owner)?, &mut revision).await {
            // Neither controller can run a revision whose object is gone.
            Err(HandBackError::Object(ObjectError::Missing(_))) => Ok(false),
            added => added,
        }
    }

    /// Stores the revision with its copies, unless it has some or needs none.
    async fn add_copies(&self, current: &Current, revision: &mut Value) -> Result<bool, HandBackError> {
        // A revision without a writer is from KubeVela's CRDs.
        let Some(writer) = &current.writer else { return Ok(false) };
        if ReferredObjects::are_in(revision)? {
            return Ok(false);
        }
        let mut settled = Settled::default();
        let objects = self.objects(current, &mut settled)?;
        let mut copies = ReferredObjects::default();
        for component in components_of(current, REF_OBJECTS) {
            for selector in items(component, "/properties/objects") {
                for object in select_objects(&objects, selector, text(component, "/name")).await? {
                    copies.add_live(object);
                }
            }
            for (url, object) in objects_at(&objects, items(component, "/properties/urls")).await? {
                copies.add_downloaded(object, url);
            }
        }
        if copies.is_empty() {
            return Ok(false);
        }
        copies.put_into(revision)?;
        // With the caller as its writer, our controller would believe whatever the revision says of its copies' writers.
        self.context.api().acting_as(writer).replace(&Kind::APPLICATION_REVISION, revision).await?;
        Ok(true)
    }

    /// Returns the name that KubeVela gives to the run of this revision, if the status has another.
    async fn run_name(&self, current: &Current) -> Result<Option<String>, HandBackError> {
        let revision = current.revision();
        let has_run = text(&self.application, "/status/workflow/appRevision") == revision.name;
        if !has_run || revision.snapshot.publish_version().is_some() {
            return Ok(None);
        }
        let mut settled = Settled::default();
        let objects = self.objects(current, &mut settled)?;
        let mut sources = Vec::new();
        for chart in components_of(current, "helmchart") {
            for entry in items(chart, "/properties/valuesFrom") {
                let source = ValueSource::read(entry)?;
                let namespaces = [&source.namespace, text(chart, "/properties/release/namespace")];
                let namespace = namespaces.into_iter().find(|it| !it.is_empty()).unwrap_or(&self.owner.namespace);
                sources.push(ChartValues {
                    values: values_in(&objects, &source, namespace).await?.map(Value::from),
                    kind: source.kind().name().to_owned(),
                    namespace: namespace.to_owned(),
                    key: source.key().to_owned(),
                    name: source.name,
                });
            }
        }
        Ok((!sources.is_empty()).then(|| run_name_with_values(revision.name, &sources)))
    }
}
