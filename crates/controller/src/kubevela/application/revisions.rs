//! An Application's revisions: which one it runs, when it gets a new one, and which old ones go.

use std::sync::Arc;

use machinery::json::{at, text};
use machinery::metadata::{self, annotation};
use machinery::user::User;
use oam::render::mark;
use oam::vela::{
    AUTO_UPDATE, NAME_LABEL, NAMESPACE_LABEL, PUBLISH_VERSION, REVISION_HASH_LABEL, Snapshot, SnapshotError, VOUCHED,
    writers_of,
};
use oam::workflow::WorkflowPhase;
use serde_json::{Value, json};

use super::Reconcile;
use crate::applier::Owner;
use crate::client::{Kind, Propagation, RequestError, Target};
use crate::engine::ReconcileContext;
use crate::engine::cache::Entry;
use crate::kubevela::Runtime;
use crate::kubevela::indexes::{Cached, Index, RevisionSummary};
use crate::kubevela::workflow::Revision;

/// The revision that an Application runs.
pub(super) struct Current {
    summary: RevisionSummary,
    snapshot: Snapshot,
    /// Who has written the revision, and so could have named anyone as the writer of its copies. That is usually a
    /// controller, and is not known if a CRD has served the revision.
    pub writer: Option<User>,
}

pub(super) struct Choice {
    pub current: Option<Arc<Current>>,
    /// Why the Application as it is written has no revision.
    pub failure: Option<String>,
}

enum Failure {
    Snapshot(SnapshotError),
    Request(RequestError),
}

impl From<SnapshotError> for Failure {
    fn from(error: SnapshotError) -> Self {
        Failure::Snapshot(error)
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        Failure::Request(error)
    }
}

impl Current {
    pub fn of(revision: &Value, owner: &Owner) -> Result<Self, SnapshotError> {
        let summary = RevisionSummary::of(revision);
        let mut snapshot = Snapshot::of_revision(revision)?;
        metadata::set(&mut snapshot.application, "name", Some(owner.reference.name.as_str().into()));
        metadata::set(&mut snapshot.application, "namespace", Some(owner.namespace.as_str().into()));
        // `vela up --revision` gives a copy of a revision its new version only in the metadata.
        if let Some(version) = &summary.publish_version {
            mark(&mut snapshot.application, "annotations", PUBLISH_VERSION, version);
        }
        Ok(Current { summary, snapshot, writer: writer_of(revision) })
    }

    fn with_types_in_steps(self: Arc<Self>, installed: &Cached<'_>) -> Arc<Self> {
        let Some(snapshot) = self.snapshot.with_types_in_steps(installed) else { return self };
        Arc::new(Current { summary: self.summary.clone(), snapshot, writer: self.writer.clone() })
    }

    pub fn revision(&self) -> Revision<'_> {
        Revision {
            snapshot: &self.snapshot,
            name: &self.summary.name,
            number: self.summary.number,
            hash: &self.summary.hash,
        }
    }

    pub fn is_inherited(&self) -> bool {
        self.writer.is_none() || writer_of(&self.snapshot.application).is_none()
    }

    /// Returns those who have written what the revision holds, or else whoever has vouched for it.
    pub fn writers(&self, application: &Value, runtime: &Runtime) -> Option<Vec<User>> {
        let platform = &runtime.platform_namespaces;
        let copies = || {
            let stored = self.snapshot.written_objects().filter(|_| self.writer.is_some());
            stored.chain(self.snapshot.looked_up_definitions())
        };
        let mut writers = self.writer.as_ref().and_then(|_| writers_of(copies(), platform)).or_else(|| {
            annotation(application, VOUCHED)?;
            let with_writers = copies().filter(|copy| annotation(copy, oam::WRITER_ANNOTATION).is_some());
            writers_of(std::iter::once(application).chain(with_writers), platform)
        })?;
        // Whoever has last written the Application may have chosen this revision, or made it run again.
        for other in writer_of(application).into_iter().chain(self.writer.clone()) {
            writers.extend((!writers.contains(&other)).then_some(other));
        }
        Some(writers)
    }
}

fn writer_of(object: &Value) -> Option<User> {
    User::from_record(annotation(object, oam::WRITER_ANNOTATION)?)
}

pub(super) fn stored_revisions(context: &ReconcileContext<'_>, owner: &Owner) -> Vec<(Arc<Entry>, RevisionSummary)> {
    let entries =
        context.reader().list(Index::RevisionsOf { namespace: &owner.namespace, application: &owner.reference.name });
    let mut all = Vec::from_iter(
        entries.into_iter().filter_map(|entry| Some((entry.clone(), entry.summary::<RevisionSummary>()?.clone()))),
    );
    all.sort_by_key(|(_, summary)| summary.number);
    all
}

struct Chooser<'a> {
    context: &'a ReconcileContext<'a>,
    owner: &'a Owner,
    application: &'a Value,
    /// The revisions of the Application's name, oldest first. Some may be left from an earlier Application of that name.
    stored: Vec<RevisionSummary>,
    known: Option<Arc<Current>>,
}

/// Finds or makes the revision to run. `known` is the result of the last call.
pub(super) async fn choose(
    runtime: &Runtime,
    context: &ReconcileContext<'_>,
    owner: &Owner,
    application: &Value,
    known: &mut Option<Arc<Current>>,
) -> Result<Choice, RequestError> {
    let stored = stored_revisions(context, owner).into_iter().map(|(_, summary)| summary).collect();
    let chooser = Chooser { context, owner, application, stored, known: known.clone() };
    let installed = Cached { reader: context.reader(), platform_namespaces: &runtime.platform_namespaces };
    match chooser.choose(&installed).await {
        Ok(current) => {
            *known = Some(current.with_types_in_steps(&installed));
            Ok(Choice { current: known.clone(), failure: None })
        }
        Err(Failure::Snapshot(error)) => Ok(Choice { current: None, failure: Some(error.to_string()) }),
        Err(Failure::Request(error)) if error.is_transient() => Err(error),
        Err(Failure::Request(error)) => {
            context.retry();
            Ok(Choice { current: None, failure: Some(format!("its revision cannot be stored: {error}")) })
        }
    }
}

impl Chooser<'_> {
    fn own(&self) -> impl DoubleEndedIterator<Item = &RevisionSummary> {
        self.stored.iter().filter(|summary| ["", self.owner.uid.as_str()].contains(&summary.owner_uid.as_str()))
    }

    fn find(&self, is_it: impl Fn(&RevisionSummary) -> bool) -> Option<&RevisionSummary> {
        self.own().rfind(|summary| is_it(summary))
    }

    async fn load(&self, summary: &RevisionSummary) -> Result<Arc<Current>, Failure> {
        // `hand-back` gives a stored revision another hash.
        let is_same = |known: &Arc<Current>| known.summary.uid == summary.uid && known.summary.hash == summary.hash;
        if let Some(known) = self.known.clone().filter(is_same) {
            return Ok(known);
        }
        let revision =
            self.context.api().get(&Kind::APPLICATION_REVISION, &self.owner.namespace, &summary.name).await?;
        Ok(Arc::new(Current::of(&revision, self.owner)?))
    }

    async fn choose(&self, installed: &Cached<'_>) -> Result<Arc<Current>, Failure> {
        let version = annotation(self.application, PUBLISH_VERSION).filter(|version| !version.is_empty());
        if let Some(published) = self.find(|summary| version.is_some() && summary.publish_version.as_deref() == version)
        {
            return self.load(published).await;
        }
        let mut snapshot = Snapshot::of_inputs(self.application, installed)?;
        let follows_definitions = annotation(self.application, AUTO_UPDATE) == Some("true");
        if follows_definitions {
            snapshot.add_definitions(installed)?;
        }
        let latest_name = text(self.application, "/status/latestRevision/name");
        if let Some(latest) =
            self.find(|summary| summary.name == latest_name && summary.publish_version.as_deref() == version)
        {
            let latest = self.load(latest).await?;
            if snapshot.has_inputs_of(&latest.snapshot) && snapshot.has_definitions_of(&latest.snapshot) {
                return Ok(latest);
            }
        }
        if !follows_definitions {
            snapshot.add_definitions(installed)?;
        }
        let hash = snapshot.hash();
        for summary in self.own().rev().filter(|summary| summary.hash == hash) {
            let kept = self.load(summary).await?;
            if kept.snapshot.equals(&snapshot) {
                return Ok(kept);
            }
        }
        // The cache may not have the revision that the status names yet.
        let recorded = self.application.pointer("/status/latestRevision/revision").and_then(Value::as_i64).unwrap_or(0);
        if recorded > 0 && self.stored.iter().all(|summary| summary.name != latest_name) {
            let found =
                self.context.api().find(&Kind::APPLICATION_REVISION, &self.owner.namespace, latest_name).await?;
            if let Some(unseen) = found.as_ref().map(RevisionSummary::of) {
                let latest = self.load(&unseen).await?;
                if snapshot.has_inputs_of(&latest.snapshot) && unseen.publish_version.as_deref() == version {
                    return Ok(latest);
                }
            }
        }
        self.create(snapshot, hash, self.stored.last().map_or(0, |last| last.number).max(recorded) + 1).await
    }

    async fn create(&self, snapshot: Snapshot, hash: String, number: i64) -> Result<Arc<Current>, Failure> {
        let Owner { reference, namespace, .. } = self.owner;
        let kind = Kind::APPLICATION_REVISION;
        let labels = json!({NAME_LABEL: reference.name, NAMESPACE_LABEL: namespace, REVISION_HASH_LABEL: hash});
        let metadata = json!({"name": format!("{}-v{number}", reference.name), "namespace": namespace, "labels": labels, "ownerReferences": self.owner.references()});
        let mut revision = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata});
        metadata::set_field(&mut revision, "spec", Some(snapshot.to_spec()));
        snapshot
            .publish_version()
            .into_iter()
            .for_each(|version| mark(&mut revision, "annotations", PUBLISH_VERSION, version));
        let written = self.context.api().create(&kind, &revision).await?;
        self.context.record_write(&kind, &written);
        Ok(Arc::new(Current { summary: RevisionSummary::of(&written), snapshot, writer: writer_of(&written) }))
    }
}

impl Reconcile<'_> {
    /// Gives the revision the status of its finished workflow, and then deletes the revisions past the limit.
    pub(super) async fn report_to_revisions(&mut self, phase: WorkflowPhase) -> Result<(), RequestError> {
        let context = self.objects.context;
        let kind = &Kind::APPLICATION_REVISION;
        let workflow = at(&self.writer.status, "/workflow");
        let (own, mut others): (Vec<_>, Vec<_>) = stored_revisions(context, self.objects.owner)
            .into_iter()
            .partition(|(_, it)| it.name == self.revision.name);
        for (entry, _) in own.iter().filter(|(_, summary)| summary.reported_run != text(workflow, "/startTime")) {
            let status = json!({"succeeded": phase == WorkflowPhase::Succeeded, "workflow": workflow});
            context.merge(kind, entry.observed(), Target::Status, json!({"status": status})).await?;
        }
        // A failed workflow keeps the earlier trackers, and with them the revisions that a rollback needs.
        let trackers = self.objects.trackers.iter().flat_map(|all| &all.earlier);
        let in_use = Vec::from_iter(trackers.filter_map(|tracker| tracker.revision()));
        others.retain(|(_, summary)| !in_use.contains(&summary.name.as_str()));
        let of_policy = self
            .objects
            .policies
            .collector_setting("applicationRevisionLimit")
            .as_u64()
            .and_then(|limit| limit.try_into().ok());
        let limit = of_policy.unwrap_or(self.objects.rights.runtime.options.revision_limit);
        for (entry, _) in others.iter().take(others.len().saturating_sub(limit)) {
            context.api().delete(kind, entry.observed(), Propagation::Background).await?;
        }
        Ok(())
    }
}
