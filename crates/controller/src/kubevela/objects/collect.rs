//! Letting go of the objects that an Application no longer wants. Data stays, and so does whatever another has a share in.

use std::collections::HashSet;

use machinery::json::items;
use machinery::metadata::{self, set_field};
use oam::render::{RETAINED_LABEL, is_retained, label, mark, must_retain};
use oam::vela::{Collection, NAME_LABEL, NAMESPACE_LABEL, REVISION_LABEL};
use oam::workflow::Step;
use serde_json::Value;

use super::{Address, ObjectError, Objects, SHARED_BY, Tracked, sharers_of};
use crate::applier::EventType;
use crate::client::{Kind, Propagation};
use crate::engine::KindError;

/// Returns the components that `component` needs, by `dependsOn` or through an input.
fn needs_of(component: &str, components: &[Value]) -> Vec<String> {
    let all = Vec::from_iter(components.iter().map(Step::of));
    let Some(own) = all.iter().find(|each| each.name == component) else { return Vec::new() };
    let feeds =
        |other: &&Step| other.outputs.iter().any(|output| own.inputs.iter().any(|input| input.from == output.name));
    all.iter().filter(feeds).map(|other| other.name.clone()).chain(own.depends_on.iter().cloned()).collect()
}

impl Objects<'_> {
    /// Collects what only earlier trackers list. Returns what is still in the way.
    pub async fn collect_outdated(&mut self, application: &Value) -> Result<Vec<String>, ObjectError> {
        let Some(trackers) = self.trackers.as_ref().filter(|all| !all.earlier.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut seen: HashSet<_> = trackers.wanted().map(Tracked::identity).collect();
        let entries = trackers.earlier.iter().rev().flat_map(|tracker| &tracker.entries);
        let outdated = Vec::from_iter(entries.filter(|entry| !entry.deleted && seen.insert(entry.identity())));
        let keeps_legacy = *self.policies.collector_setting("keepLegacyResource") == true;
        let (staying, obstacles) = match keeps_legacy {
            true => (outdated, Vec::new()),
            false => self.release_all(outdated, application, false).await,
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
        let stale = Vec::from_iter(trackers.current.entries.iter().filter(is_stale).cloned());
        let (staying, obstacles) = self.release_all(stale.iter().collect(), application, false).await;
        if let Some(trackers) = &mut self.trackers {
            trackers.current.retain(|entry| !stale.contains(entry) || staying.contains(&entry));
            trackers.save(self.context).await?;
        }
        Ok(obstacles)
    }

    /// Collects every object of an Application that is deleted, and then its trackers. Returns what is still in the way.
    pub async fn collect_all(&mut self, application: &Value, orphans: bool) -> Result<Vec<String>, ObjectError> {
        let Some(trackers) = &self.trackers else { return Ok(Vec::new()) };
        let all = || [&trackers.current, &trackers.root].into_iter().chain(trackers.earlier.iter().rev());
        let mut seen = HashSet::new();
        let entries =
            all().flat_map(|tracker| &tracker.entries).filter(|entry| seen.insert(entry.identity()) && !entry.deleted);
        let (staying, obstacles) = self.release_all(entries.collect(), application, orphans).await;
        for tracker in all().filter(|_| staying.is_empty()) {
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
                match self.release(entry, orphans).await {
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

    /// Succeeds once the object is gone, or is no longer ours to look after.
    async fn release(&self, entry: &Tracked, orphans: bool) -> Result<(), ObjectError> {
        let address = match self.address(&entry.cluster, &entry.reference(), &entry.namespace).await {
            Err(ObjectError::Kind(KindError::NotServed(_))) => return Ok(()),
            address => address?,
        };
        self.cached(&address);
        let Some(live) = address.fetch().await? else { return Ok(()) };
        let key = self.key();
        let others = Vec::from_iter(sharers_of(&live).into_iter().filter(|sharer| *sharer != key));
        let is_sharer = others.len() < sharers_of(&live).len();
        if let Some((namespace, name)) =
            others.first().and_then(|next| next.split_once('/')).filter(|_| is_sharer || self.controls(&live))
        {
            let mut left = Value::clone(&live);
            mark(&mut left, "annotations", SHARED_BY, &others.join(","));
            if self.controls(&live) {
                mark(&mut left, "labels", NAME_LABEL, name);
                mark(&mut left, "labels", NAMESPACE_LABEL, namespace);
            }
            return self.update(&address, &left).await;
        }
        if !self.controls(&live) {
            return Ok(());
        }
        let desired = entry.raw.as_ref().unwrap_or(&live);
        let rule = self.policies.collection(desired);
        let is_data =
            rule.is_none() && (must_retain(entry.raw.as_ref(), Some(&live)) || self.holds_claims(&address).await?);
        if is_data && !orphans {
            return self.retain(&address, &live).await;
        }
        let was_data = must_retain(entry.raw.as_ref(), Some(desired));
        if orphans
            || rule == Some(Collection::Never)
            || (entry.skip_gc && !was_data)
            || self.policies.only_reads(desired)
        {
            let mut left = Value::clone(&live);
            if let Some(labels) = left.pointer_mut("/metadata/labels") {
                set_field(labels, NAME_LABEL, None);
                set_field(labels, NAMESPACE_LABEL, None);
            }
            return self.update(&address, &left).await;
        }
        self.delete(&address, &live, self.policies.orphans_dependents(desired)).await
    }

    /// Deleting a Namespace would delete its claims.
    async fn holds_claims(&self, address: &Address) -> Result<bool, ObjectError> {
        if address.kind.name() != "Namespace" || !address.kind.group().is_empty() {
            return Ok(false);
        }
        let claims = address.cluster.engine.api.list(&Kind::CLAIM, &address.name, "", "").await?;
        Ok(claims.iter().any(|claim| !metadata::is_deleting(claim) && must_retain(None, Some(claim))))
    }

    async fn retain(&self, address: &Address, live: &Value) -> Result<(), ObjectError> {
        if !is_retained(live) {
            let mut retained = live.clone();
            mark(&mut retained, "labels", RETAINED_LABEL, "true");
            self.update(address, &retained).await?;
            self.record_event(EventType::Normal, "Retained", &format!("the {address} is no longer used, and is kept"))
                .await;
        }
        Ok(())
    }

    async fn update(&self, address: &Address, object: &Value) -> Result<(), ObjectError> {
        address.cluster.engine.api.replace(&address.kind, object).await.map(drop).map_err(|error| address.failed(error))
    }

    async fn delete(&self, address: &Address, live: &Value, orphans_dependents: bool) -> Result<(), ObjectError> {
        if !metadata::is_deleting(live) {
            let propagation = if orphans_dependents { Propagation::Orphan } else { Propagation::Background };
            let deleted = address.cluster.engine.api.delete(&address.kind, live.into(), propagation).await;
            if deleted.map_err(|error| address.failed(error))? {
                self.record_event(EventType::Normal, "Deleted", &format!("deleted the {address}")).await;
            }
        }
        match address.fetch().await? {
            Some(_) => Err(ObjectError::Waiting(format!("waits for the {address} to be deleted"))),
            None => Ok(()),
        }
    }
}
