//! Gives an Application two things that KubeVela's controller expects and that ours does not write, because either would
//! show viewers something of a Secret:
//!
//! - copies of what `ref-objects` selects, in each revision and in its hash;
//! - a hash of what charts take from `valuesFrom`, in the status.
//!
//! Without them KubeVela would run a finished workflow again, or fail on a published revision.

use machinery::json::{at, items, text};
use machinery::metadata::set_field;
use oam::render::label;
use oam::vela::{ChartValues, REF_OBJECTS, REVISION_HASH_LABEL, ReferredObjects, is_run_of, run_name_with_values};
use serde_json::{Value, json};

use super::objects_of;
use super::revisions::{Current, stored_revisions};
use crate::applier::Owner;
use crate::client::{Kind, RequestError, Target};
use crate::engine::ReconcileContext;
use crate::kubevela::Runtime;
use crate::kubevela::objects::{ObjectError, Objects, Settled, Trackers};
use crate::kubevela::status_writer::difference;
use crate::kubevela::workflow::{Stop, ValueSource, objects_at, select_objects, values_in};

#[derive(Debug, thiserror::Error)]
pub enum HandBackError {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("ref-objects: {0}")]
    Referred(#[from] ObjectError),
    #[error(transparent)]
    Snapshot(#[from] oam::vela::SnapshotError),
    #[error("{0}")]
    Unreadable(String),
    #[error("it selects a Secret, whose present content it has never shown")]
    Secret,
}

#[derive(Default)]
pub struct Prepared {
    pub has_written: bool,
    /// Why earlier revisions have been left as they are. KubeVela fails on such a revision only if it is published again.
    pub warnings: Vec<String>,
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

pub(in crate::kubevela) struct HandBack<'a> {
    pub runtime: &'a Runtime,
    pub context: &'a ReconcileContext<'a>,
    pub owner: &'a Owner,
    pub application: &'a Value,
    /// Whether to take both away again.
    pub undo: bool,
}

fn components_of<'a>(current: &'a Current, type_name: &'a str) -> impl Iterator<Item = &'a Value> {
    let components = items(&current.revision().snapshot.application, "/spec/components");
    components.iter().filter(move |component| text(component, "/type") == type_name)
}

impl HandBack<'_> {
    pub async fn prepare(&self) -> Result<Prepared, HandBackError> {
        let latest = text(self.application, "/status/latestRevision/name");
        let mut has_written = !latest.is_empty() && self.prepare_latest(latest).await?;
        let mut warnings = Vec::new();
        let revisions = stored_revisions(self.context, self.owner).into_iter().map(|(_, summary)| summary);
        for earlier in revisions.filter(|it| it.name != latest && it.owner_uid == self.owner.uid) {
            match self.prepare_earlier(&earlier.name).await {
                Ok(has_stored) => has_written |= has_stored,
                Err(error) if self.undo => return Err(error),
                Err(error) => warnings.push(format!("KubeVela cannot go back to {}: {error}", earlier.name)),
            }
        }
        Ok(Prepared { has_written, warnings })
    }

    async fn find_revision(&self, name: &str) -> Result<Option<Value>, RequestError> {
        self.context.api().find(&Kind::APPLICATION_REVISION, &self.owner.namespace, name).await
    }

    /// Returns the access to objects that the revision's workflow has, so that nobody gets what they may not read.
    fn objects<'s>(&'s self, current: &'s Current, settled: &'s mut Settled) -> Result<Objects<'s>, HandBackError> {
        let trackers = Trackers::load(self.context, self.owner, self.application, current.revision().name);
        let trackers = trackers.map_err(|error| HandBackError::Unreadable(error.to_string()))?;
        Ok(objects_of(self.runtime, self.context, self.owner, self.application, current, trackers, settled))
    }

    async fn prepare_latest(&self, name: &str) -> Result<bool, HandBackError> {
        let Some(mut revision) = self.find_revision(name).await? else { return Ok(false) };
        let current = Current::of(&revision, self.owner)?;
        let run_name = self.run_name(&current).await?;
        let copies = self.copies_for(&current, &revision).await?;
        let has_stored = self.store(&current, &mut revision, copies).await?;

        let earlier = at(self.application, "/status");
        let mut status = earlier.clone();
        if (has_stored || ReferredObjects::are_ours_in(&revision))
            && let Some(latest) = status.get_mut("latestRevision")
        {
            set_field(latest, "revisionHash", label(&revision, REVISION_HASH_LABEL).map(Value::from));
        }
        if let Some((workflow, run_name)) = status.get_mut("workflow").zip(run_name) {
            set_field(workflow, "appRevision", Some(run_name.into()));
        }
        let Some(patch) = difference(earlier, &status) else { return Ok(has_stored) };
        let observed = self.application.into();
        self.context.api().merge(&Kind::APPLICATION, observed, Target::Status, json!({"status": patch})).await?;
        Ok(true)
    }

    /// A revision that has succeeded may be published again.
    async fn prepare_earlier(&self, name: &str) -> Result<bool, HandBackError> {
        let found = self.find_revision(name).await?;
        let is_of_use = |revision: &Value| self.undo || *at(revision, "/status/succeeded") == true;
        let Some(mut revision) = found.filter(is_of_use) else { return Ok(false) };
        let current = Current::of(&revision, self.owner)?;
        let copies = self.copies_for(&current, &revision).await?;
        if copies.has_secret() {
            return Err(HandBackError::Secret);
        }
        self.store(&current, &mut revision, copies).await
    }

    /// Returns what a revision selects now, or nothing if the revision is KubeVela's own.
    async fn copies_for(&self, current: &Current, revision: &Value) -> Result<ReferredObjects, HandBackError> {
        if self.undo || current.writer.is_none() || ReferredObjects::are_kubevelas_in(revision)? {
            return Ok(ReferredObjects::default());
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
        Ok(copies)
    }

    /// Puts the copies into the revision, and returns whether that has changed it.
    async fn store(
        &self,
        current: &Current,
        revision: &mut Value,
        copies: ReferredObjects,
    ) -> Result<bool, HandBackError> {
        let is_needed = !copies.is_empty() || ReferredObjects::are_ours_in(revision);
        let Some(writer) = current.writer.as_ref().filter(|_| is_needed) else { return Ok(false) };
        let earlier = revision.clone();
        copies.put_into(revision)?;
        if *revision == earlier {
            return Ok(false);
        }
        // With the caller as its writer, our controller would believe whatever the revision says of its copies' writers.
        self.context.api().acting_as(writer).replace(&Kind::APPLICATION_REVISION, revision).await?;
        Ok(true)
    }

    /// Returns the name that the status has to give to the run of this revision, or `None` to leave that as it is.
    async fn run_name(&self, current: &Current) -> Result<Option<String>, HandBackError> {
        let revision = current.revision();
        let recorded = text(self.application, "/status/workflow/appRevision");
        if revision.snapshot.publish_version().is_some() || !is_run_of(recorded, revision.name, None) {
            return Ok(None);
        } else if self.undo {
            return Ok(Some(revision.name.to_owned()));
        } else if recorded != revision.name {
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
