//! Finding the objects that an Application no longer wants, and the order in which they go.

use std::collections::HashSet;

use machinery::json::items;
use oam::render::label;
use oam::vela::{COMPONENT_LABEL, Collection, REVISION_LABEL};
use oam::workflow::Step;
use serde_json::{Value, json};

use super::{ObjectError, Objects, Tracked, Trackers};

/// Returns the components that `component` needs, by `dependsOn` or through an input.
fn needs_of(component: &str, components: &[Value]) -> Vec<String> {
    let all = Vec::from_iter(components.iter().map(Step::of));
    let Some(own) = all.iter().find(|each| each.name == component) else { return Vec::new() };
    let feeds =
        |other: &&Step| other.outputs.iter().any(|output| own.inputs.iter().any(|input| input.from == output.name));
    all.iter().filter(feeds).map(|other| other.name.clone()).chain(own.depends_on.iter().cloned()).collect()
}

impl Objects<'_> {
    async fn require_stored(&self, trackers: &Trackers) -> Result<(), ObjectError> {
        match trackers.are_as_stored(self.context, self.owner).await? {
            true => Ok(()),
            false => Err(ObjectError::Waiting("its ResourceTrackers have just changed".to_owned())),
        }
    }

    /// Moves to the root tracker what an update has dropped, if the same update says to keep it until the Application goes.
    async fn keep_until_deletion(&mut self) -> Result<(), ObjectError> {
        let Some(trackers) = &mut self.trackers else { return Ok(()) };
        let is_kept = |entry: &&Tracked| {
            let named = json!({"kind": entry.kind, "metadata": {"name": entry.name, "labels": {COMPONENT_LABEL: entry.component}}});
            self.policies.collection(entry.raw.as_ref().unwrap_or(&named)) == Some(Collection::OnDelete)
        };
        for entry in Vec::from_iter(trackers.outdated().into_iter().filter(is_kept).cloned()) {
            trackers.root.put(entry);
        }
        Ok(trackers.save(self.context).await?)
    }

    /// Collects what only earlier trackers list. Returns what is still in the way.
    pub async fn collect_outdated(&mut self, application: &Value) -> Result<Vec<String>, ObjectError> {
        self.keep_until_deletion().await?;
        let Some(trackers) = self.trackers.as_ref().filter(|all| !all.earlier.is_empty()) else {
            return Ok(Vec::new());
        };
        let outdated = trackers.outdated();
        let keeps_legacy = *self.policies.collector_setting("keepLegacyResource") == true;
        let (staying, obstacles) = if keeps_legacy {
            (outdated, Vec::new())
        } else {
            self.require_stored(trackers).await?;
            self.release_all(outdated, application, false, &Vec::from_iter(trackers.wanted())).await
        };
        for tracker in
            trackers.earlier.iter().filter(|tracker| staying.iter().all(|entry| tracker.find(entry).is_none()))
        {
            tracker.delete(self.context).await?;
        }
        Ok(obstacles)
    }

    /// Hands the objects of other revisions over to be collected. They are in the current tracker if a change of a Policy,
    /// a Workflow or a definition has run the workflow again for the same generation.
    pub async fn collect_other_revisions(
        &mut self,
        application: &Value,
        revision: &str,
    ) -> Result<Vec<String>, ObjectError> {
        let Some(trackers) = &self.trackers else { return Ok(Vec::new()) };
        if *self.policies.collector_setting("keepLegacyResource") == true {
            return Ok(Vec::new());
        }
        let is_stale = |entry: &&Tracked| {
            entry.raw.as_ref().and_then(|raw| label(raw, REVISION_LABEL)).is_some_and(|own| own != revision)
        };
        let stale = Vec::from_iter(trackers.current.entries().iter().filter(is_stale).cloned());
        if stale.is_empty() {
            return Ok(Vec::new());
        }
        self.require_stored(trackers).await?;
        let wanted = Vec::from_iter(trackers.wanted().filter(|entry| !is_stale(entry)));
        let (staying, obstacles) = self.release_all(stale.iter().collect(), application, false, &wanted).await;
        if let Some(trackers) = &mut self.trackers {
            trackers.current.retain(|entry| !stale.contains(entry) || staying.contains(&entry));
            trackers.save(self.context).await?;
        }
        Ok(obstacles)
    }

    /// Collects every object of an Application that is deleted, and then its trackers. Returns what is still in the way.
    pub async fn collect_all(&mut self, application: &Value, orphans: bool) -> Result<Vec<String>, ObjectError> {
        let Some(trackers) = &self.trackers else { return Ok(Vec::new()) };
        self.require_stored(trackers).await?;
        let mut seen = HashSet::new();
        let entries = trackers
            .all()
            .flat_map(|tracker| tracker.entries())
            .filter(|entry| seen.insert(entry.identity()) && !entry.deleted);
        let (staying, obstacles) = self.release_all(entries.collect(), application, orphans, &[]).await;
        for tracker in trackers.all().filter(|_| staying.is_empty()) {
            tracker.delete(self.context).await?;
        }
        Ok(obstacles)
    }

    /// Returns the entries whose objects are still ours, and why.
    async fn release_all<'e>(
        &self,
        mut entries: Vec<&'e Tracked>,
        application: &Value,
        orphans: bool,
        spared: &[&Tracked],
    ) -> (Vec<&'e Tracked>, Vec<String>) {
        let is_ordered = *self.policies.collector_setting("order") == "dependency";
        let components = if is_ordered { items(application, "/spec/components") } else { &[] };
        let mut staying = Vec::new();
        let mut obstacles = Vec::new();
        while !entries.is_empty() {
            let needed: HashSet<String> = entries
                .iter()
                .chain(&staying)
                .flat_map(|entry: &&Tracked| needs_of(&entry.component, components))
                .collect();
            let (mut later, mut next): (Vec<_>, Vec<_>) =
                entries.into_iter().partition(|entry| needed.contains(&entry.component));
            if next.is_empty() && !staying.is_empty() {
                staying.extend(later);
                break;
            } else if next.is_empty() {
                // The components need each other.
                next = std::mem::take(&mut later);
            }
            // A Namespace goes last, once it is known whether it holds a claim that stays.
            next.sort_by_key(|entry| entry.kind == "Namespace");
            for entry in next {
                match self.release(entry, orphans, spared).await {
                    Ok(()) => {}
                    // Objects that are to be left alone must not hold the Application because their cluster is gone.
                    Err(ObjectError::Cluster(_)) if orphans => {}
                    Err(error) => {
                        obstacles.push(error.to_string());
                        staying.push(entry);
                    }
                }
            }
            entries = later;
        }
        (staying, obstacles)
    }
}
