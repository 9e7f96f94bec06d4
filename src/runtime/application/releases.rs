//! An ApplicationRelease for each change to a configuration or its components.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::Reconciler;
use crate::machinery::metadata;
use crate::oam::history::{self, RELEASE, release_number as number};
use crate::oam::render::names::{self, CONFIGURATION_LABEL};
use crate::oam::render::{Instance, Rendering};
use crate::oam::resolve::kind_of;
use crate::runtime::api::{Failure, Kind, is_owned_by, owner_reference};
use crate::runtime::revisions;
use crate::runtime::store::Term;

/// After this, a component whose revision cannot be made runs without one, and a watch that lags is believed.
const PATIENCE: Duration = Duration::from_secs(10);

/// When it began, if it has.
#[derive(Default)]
pub struct Wait(Option<Instant>);

impl Wait {
    /// How long it may still take, if there is cause to wait.
    fn left(&mut self, has_cause: bool) -> Option<Duration> {
        self.0 = has_cause.then(|| self.0.unwrap_or_else(Instant::now));
        PATIENCE.checked_sub(self.0?.elapsed())
    }
}

impl Reconciler<'_, '_> {
    /// `None` while it is still to be made.
    fn revision_of(&self, instance: &Instance) -> Option<String> {
        let Some(component) = instance.component.as_deref().filter(|component| !metadata::is_deleting(component))
        else {
            return Some(String::new());
        };
        let current = || {
            revisions::current(self.turn.reader, component).map(|revision| metadata::text(&revision, "name").to_owned())
        };
        history::pinned_name(component).map(str::to_owned).or_else(current)
    }

    /// The latest release's number and revisions. `None` if it is too early to say.
    pub(super) async fn release(&mut self, rendering: &Rendering) -> Result<Option<(i64, Vec<String>)>, Failure> {
        let revisions: Vec<Option<String>> =
            rendering.instances.iter().map(|instance| self.revision_of(instance)).collect();
        // The wait for the watches runs on meanwhile, or a stream of edits could keep the two alternating.
        if let Some(left) = self.memory.for_revisions.left(revisions.contains(&None)) {
            self.turn.look_again_in = Some(left);
            return Ok(None);
        }
        let revisions: Vec<String> = revisions.into_iter().map(Option::unwrap_or_default).collect();

        let (api, kind, configuration) = (&self.turn.runtime.api, Kind::own(RELEASE), &self.configuration);
        let mut releases = self.turn.reader.all(Term::Owned(metadata::text(configuration, "uid").to_owned()));
        releases.retain(|object| kind_of(object) == RELEASE && metadata::text(object, "namespace") == self.namespace());
        releases.sort_by_key(|release| number(release));
        let generation = metadata::get(configuration, "generation");
        let latest = releases.last().filter(|latest| {
            latest.pointer("/spec/configurationGeneration") == generation
                && (latest.pointer("/spec/revisions") == Some(&json!(revisions)) || !rendering.faults.is_empty())
        });
        let is_behind = latest.is_none() && self.inputs.are_outdated(api, PATIENCE).await;
        if let Some(left) = self.memory.for_watches.left(is_behind) {
            self.turn.look_again_in = Some(left);
            return Ok(None);
        }
        if let Some(latest) = latest {
            for old in releases.iter().rev().skip(self.turn.runtime.history) {
                api.delete(&kind, old).await?;
            }
            return Ok(Some((number(latest), revisions)));
        }

        let announced = configuration.pointer("/status/release").and_then(Value::as_i64);
        let next = releases.last().map(|last| number(last)).max(announced).unwrap_or(0).saturating_add(1);
        let (name, uid) = (metadata::text(configuration, "name"), metadata::text(configuration, "uid"));
        let mut release = json!({
            "apiVersion": kind.api_version,
            "kind": RELEASE,
            "metadata": {
                "name": format!("{}-r{next}", names::safe(name)),
                "namespace": self.namespace(),
                "labels": {CONFIGURATION_LABEL: names::safe(name)},
                "ownerReferences": owner_reference(configuration),
            },
            "spec": {
                "configurationName": name,
                "configurationGeneration": generation,
                "release": next,
                "revisions": revisions,
                "content": configuration["spec"],
            },
        });
        let mut created = api.create(&kind, &release).await;
        // An earlier configuration of this name may have left its releases behind.
        if created.as_ref().is_err_and(Failure::is_conflict)
            && !is_owned_by(&api.get(&kind, self.namespace(), metadata::text(&release, "name")).await?, configuration)
        {
            metadata::set(&mut release, "name", Some(format!("{}-r{next}", names::of_scope(uid, name)).into()));
            created = api.create(&kind, &release).await;
        }
        match created {
            Ok(created) => self.turn.wrote(&kind, &created),
            // A quota on releases, or their size, must not stop the application.
            Err(failure) if matches!(failure.code, 403 | 413 | 422) => {
                tracing::warn!(namespace = self.namespace(), name, error = %failure, "cannot record a release");
                self.turn.wants_retry = true;
                return Ok(Some((next - 1, revisions)));
            }
            Err(failure) => return Err(failure),
        }
        Ok(Some((next, revisions)))
    }
}
