//! What `history` shows: each release of a configuration, with who made it and what it changed.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display, Formatter};

use cluster::json_client::{RequestError, object_path};
use futures::{StreamExt, TryStreamExt};
use machinery::json::items;
use machinery::metadata;
use machinery::user::User;
use oam::OamKind;
use oam::configuration_status::Status;
use oam::history::{self, ReleaseSpec, RevisionSpec};
use oam::render::names::{self, CONFIGURATION_LABEL};
use oam::status::read;
use serde::Serialize;
use serde_json::Value;

use super::{Subject, changes};
use crate::manifests::report::printable;

const CONCURRENT_REQUESTS: usize = 8;
/// The controller keeps at most 1,000 releases, and the last that was Ready.
const MAX_RELEASES: usize = 2000;
const MAX_SHOWN_CHANGES: usize = 8;
const RELEASE: OamKind = OamKind::ApplicationRelease;
const REVISION: OamKind = OamKind::ComponentRevision;

#[derive(Serialize)]
pub struct History {
    /// The oldest release comes first.
    pub releases: Vec<Entry>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    release: i64,
    created: String,
    /// The users who wrote what has changed.
    writers: BTreeSet<String>,
    /// When the release first became Ready, if it ever did.
    ready_time: Option<String>,
    failure: Option<String>,
    running: bool,
    changes: Vec<String>,
}

/// The namespace and the name of a revision.
type RevisionKey = (String, String);
type Revisions = HashMap<RevisionKey, RevisionSpec>;

/// Returns the name of each instance of a release, with the revision that it ran.
pub(super) fn instances(release: &ReleaseSpec, namespace: &str) -> Vec<(String, RevisionKey)> {
    let revisions = release.revisions.iter().flatten().enumerate().filter(|(_, revision)| !revision.is_empty());
    let with_names = revisions.map(|(position, revision)| {
        let recorded = release.instances.as_ref().and_then(|instances| instances.get(position));
        let name = recorded.map_or(oam::component_of_revision(revision), |instance| &instance.name);
        let namespace = recorded.and_then(|instance| instance.component_namespace.as_deref()).unwrap_or(namespace);
        (name.to_owned(), (namespace.to_owned(), revision.clone()))
    });
    with_names.collect()
}

impl Entry {
    fn new(stored: &Value, release: &ReleaseSpec, running: Option<i64>) -> Self {
        Entry {
            release: release.release,
            created: metadata::text(stored, "creationTimestamp").to_owned(),
            writers: BTreeSet::new(),
            ready_time: stored.pointer("/status/readyTime").and_then(Value::as_str).map(str::to_owned),
            failure: history::failure(stored).map(str::to_owned),
            running: running == Some(release.release),
            changes: Vec::new(),
        }
    }

    fn add_changes(
        &mut self,
        earlier: Option<&ReleaseSpec>,
        release: &ReleaseSpec,
        namespace: &str,
        revisions: &Revisions,
    ) {
        if earlier.is_none_or(|earlier| earlier.configuration_generation != release.configuration_generation) {
            self.writers.extend(release.written_by.clone());
        }
        let Some(earlier) = earlier else {
            let what = if release.release == 1 { "the first release" } else { "the oldest release that is kept" };
            return self.changes.push(what.to_owned());
        };
        if earlier.release.saturating_add(1) != release.release {
            self.changes.push(format!("since release {}:", earlier.release));
        }
        let ran: HashMap<String, RevisionKey> = instances(earlier, namespace).into_iter().collect();
        for (instance, new_key) in instances(release, namespace) {
            let Some(old_key) = ran.get(&instance).filter(|old_key| **old_key != new_key) else { continue };
            self.changes.push(format!("{instance}: {} -> {}", old_key.1, new_key.1));
            let Some((old, new)) = revisions.get(old_key).zip(revisions.get(&new_key)) else { continue };
            self.changes
                .extend(changes::between(&old.content, &new.content).iter().map(|line| format!("{instance}: {line}")));
            // Whoever goes back to an older revision has not written it.
            let writer = new.writer.as_deref().and_then(User::from_record).filter(|_| new.revision > old.revision);
            self.writers.extend(writer.map(|writer| writer.name));
        }
        self.changes.extend(changes::between(&earlier.content, &release.content));
    }
}

impl Subject {
    pub async fn history(&self) -> Result<History, RequestError> {
        let configuration = self.configuration().await?;
        let stored = self.releases(&configuration).await?;
        let specs: Vec<ReleaseSpec> =
            stored.iter().map(|release| read(release.get("spec").unwrap_or(&Value::Null))).collect();
        let revisions = self.changed_revisions(&specs).await?;

        let status = Status::of(&configuration).base;
        let mut releases = Vec::new();
        let mut earlier = None;
        for (stored, spec) in stored.iter().zip(&specs) {
            let mut entry = Entry::new(stored, spec, status.rolled_back_to.or(status.release));
            entry.add_changes(earlier.replace(spec), spec, &self.namespace, &revisions);
            releases.push(entry);
        }
        Ok(History { releases })
    }

    /// Returns the releases by their numbers, without those that an earlier configuration of this name has left.
    pub(super) async fn releases(&self, configuration: &Value) -> Result<Vec<Value>, RequestError> {
        let selector = format!("{CONFIGURATION_LABEL}={}", names::safe(&self.name));
        let mut stored = self.list(RELEASE.api_version(), RELEASE.plural(), &selector, MAX_RELEASES).await?.items;
        let uid = metadata::text(configuration, "uid");
        stored.retain(|release| items(release, "/metadata/ownerReferences").iter().any(|owner| owner["uid"] == uid));
        stored.sort_by_key(history::release_number);
        Ok(stored)
    }

    /// Reads the revisions that some release begins or ceases to run.
    async fn changed_revisions(&self, releases: &[ReleaseSpec]) -> Result<Revisions, RequestError> {
        let ran =
            Vec::from_iter(releases.iter().map(|release| BTreeSet::from_iter(instances(release, &self.namespace))));
        let changed = ran.iter().zip(ran.iter().skip(1)).flat_map(|(old, new)| old.symmetric_difference(new));
        self.revisions_named(changed.map(|(_, key)| key.clone()).collect()).await
    }

    /// A revision that is gone or hidden is left out.
    pub(super) async fn revisions_named(&self, keys: BTreeSet<RevisionKey>) -> Result<Revisions, RequestError> {
        let reads = futures::stream::iter(keys).map(|key| async move {
            let revision =
                self.get_if_readable(&object_path(REVISION.api_version(), &key.0, REVISION.plural(), &key.1)).await?;
            Ok::<_, RequestError>(revision.and_then(|revision| Some((key, read(revision.get("spec")?)))))
        });
        let found: Vec<_> = reads.buffer_unordered(CONCURRENT_REQUESTS).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }
}

pub(super) fn write_changes(out: &mut Formatter<'_>, changes: &[String]) -> fmt::Result {
    for line in changes.iter().take(MAX_SHOWN_CHANGES) {
        writeln!(out, "    {}", printable(line))?;
    }
    if changes.len() > MAX_SHOWN_CHANGES {
        writeln!(out, "    and {} more changes, which -o json shows", changes.len() - MAX_SHOWN_CHANGES)?;
    }
    Ok(())
}

impl Display for History {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.releases.is_empty() {
            return writeln!(out, "There is no release yet.");
        }
        for entry in &self.releases {
            let outcome = match (&entry.failure, &entry.ready_time) {
                (Some(_), _) => "failed",
                (None, Some(_)) => "was Ready",
                (None, None) => "never Ready",
            };
            let running = if entry.running { ", current" } else { "" };
            let writers = Vec::from_iter(entry.writers.iter().map(|name| printable(name))).join(", ");
            let writers = if writers.is_empty() { writers } else { format!("  by {writers}") };
            writeln!(out, "release {} ({outcome}{running})  {}{writers}", entry.release, entry.created)?;
            write_changes(out, &entry.changes)?;
            if let Some(failure) = &entry.failure {
                writeln!(out, "    failed: {}", printable(failure))?;
            }
        }
        Ok(())
    }
}
