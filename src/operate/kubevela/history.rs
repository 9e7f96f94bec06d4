//! What `history` shows of an Application: each revision, with its outcome and what it changed.

use std::fmt::{self, Display, Formatter};

use cluster::json_client::RequestError;
use machinery::json::{at, kind_of, text};
use machinery::metadata;
use oam::vela::Snapshot;
use oam::workflow::{Phase, Progress};
use serde::Serialize;
use serde_json::Value;

use super::revisions::{Revision, referred_objects};
use super::{steps, writer_of};
use crate::manifests::report::printable;
use crate::operate::history::write_changes;
use crate::operate::{Kind, Subject, changes};

#[derive(Serialize)]
pub struct History {
    /// The lowest number comes first.
    revisions: Vec<Entry>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    revision: i64,
    name: String,
    created: String,
    writer: Option<String>,
    publish_version: Option<String>,
    /// The phase of the revision's latest workflow, or `unfinished` if another revision took its place before that ended.
    outcome: String,
    failure: Option<String>,
    current: bool,
    changes: Vec<String>,
}

fn definitions(snapshot: &Snapshot) -> impl Iterator<Item = (String, Option<&Value>)> {
    let copies = snapshot.written_objects().filter(|copy| kind_of(copy).ends_with("Definition"));
    copies.map(|copy| (format!("{} {}", kind_of(copy), metadata::text(copy, "name")), copy.get("spec")))
}

fn changes_between(old: &Snapshot, new: &Snapshot) -> Vec<String> {
    let mut lines = changes::between(at(&old.application, "/spec"), at(&new.application, "/spec"));
    lines.extend(changes::between(&referred_objects(old).into(), &referred_objects(new).into()));
    let earlier = Vec::from_iter(definitions(old));
    let changed = definitions(new).filter(|new| !earlier.contains(new) && earlier.iter().any(|old| old.0 == new.0));
    lines.extend(changed.map(|(name, _)| format!("{name}: changed")));
    lines
}

fn changes_of(revision: &Revision, earlier: Option<&Revision>) -> Vec<String> {
    let Some(new) = &revision.snapshot else { return vec!["its content cannot be read".to_owned()] };
    let Some((number, old)) = earlier.and_then(|earlier| Some((earlier.number, earlier.snapshot.as_ref()?))) else {
        let what = if revision.number == 1 { "the first revision" } else { "the oldest revision that is kept" };
        return vec![what.to_owned()];
    };
    let since = (number.saturating_add(1) != revision.number).then(|| format!("since revision {number}:"));
    let mut lines = changes_between(old, new);
    if lines.is_empty() {
        lines.push("the same spec".to_owned());
    }
    since.into_iter().chain(lines).collect()
}

impl Entry {
    fn new(application: &Value, revision: &Revision, earlier: Option<&Revision>) -> Self {
        // A revision is given the status of its workflow only once that has ended.
        let recorded = text(application, "/status/workflow/appRevision");
        let is_running = oam::vela::is_run_of(recorded, revision.name(), revision.publish_version());
        let workflow = at(if is_running { application } else { &revision.stored }, "/status/workflow");
        let outcome = match text(workflow, "/status") {
            "" if revision.has_succeeded() => "succeeded",
            "" => "unfinished",
            phase => phase,
        };
        // The copies in a revision that a CRD has served may name any writer.
        let trusted = revision.snapshot.as_ref().filter(|_| writer_of(&revision.stored).is_some());
        Entry {
            revision: revision.number,
            name: revision.name().to_owned(),
            created: metadata::text(&revision.stored, "creationTimestamp").to_owned(),
            writer: trusted.and_then(|snapshot| writer_of(&snapshot.application)),
            publish_version: revision.publish_version().map(str::to_owned),
            outcome: outcome.to_owned(),
            failure: steps::first_in(&Progress::of(workflow), Phase::Failed),
            current: text(application, "/status/latestRevision/name") == revision.name(),
            changes: changes_of(revision, earlier),
        }
    }
}

impl Subject {
    pub async fn application_history(&self) -> Result<History, RequestError> {
        let application = self.get_as(Kind::Application).await?;
        let mut revisions = Vec::new();
        let mut earlier = None;
        let stored = self.revisions(&application).await?;
        for revision in &stored {
            revisions.push(Entry::new(&application, revision, earlier));
            earlier = Some(revision).filter(|it| it.snapshot.is_some()).or(earlier);
        }
        Ok(History { revisions })
    }
}

impl Display for History {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.revisions.is_empty() {
            return writeln!(out, "There is no revision yet.");
        }
        for entry in &self.revisions {
            let Entry { revision, outcome, created, .. } = entry;
            let current = if entry.current { ", current" } else { "" };
            let version = entry.publish_version.as_ref().map(|it| format!("  published as {it}")).unwrap_or_default();
            let writer = entry.writer.as_ref().map(|name| format!("  by {name}")).unwrap_or_default();
            let line = format!("revision {revision} ({outcome}{current})  {created}{version}{writer}");
            writeln!(out, "{}", printable(&line))?;
            write_changes(out, &entry.changes)?;
            if let Some(failure) = &entry.failure {
                writeln!(out, "    {}", printable(failure))?;
            }
        }
        Ok(())
    }
}
