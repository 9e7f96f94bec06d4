//! Making a release when the inputs have changed, and reading the latest one.

use std::time::Duration;

use packages::Version;
use packages::instance::{NAME_LABEL, Phase, Release, Spec, WrittenFor};
use serde_json::json;

use super::Reconcile;
use super::inputs::InputError;
use super::render::{Order, RenderError};
use crate::applier::{EventType, ObjectStatus};
use crate::client::{Kind, Propagation, RequestError};
use crate::instance_releases::{Packed, Rendering, SECRET_KEY, SECRET_TYPE};
use crate::reconcilers::now;

/// No watch shows the Secrets that values come from, so they are read again at this interval.
const SECRETS_INTERVAL: Duration = Duration::from_secs(60);
const TOO_LARGE: &str = "its objects take more than 1 MiB when compressed, which no Secret can hold";

impl Reconcile<'_> {
    /// Returns the latest release, unless there is none or its Secret has been deleted or changed.
    pub(super) async fn latest_rendering(&mut self) -> Result<Option<Rendering>, RequestError> {
        let Some(release) = self.status.latest_release() else { return Ok(None) };
        if self.cached_release.as_ref().is_none_or(|cached| cached.checksum() != release.checksum) {
            *self.cached_release = self.fetch_release(release).await?;
        }
        Ok(self.cached_release.as_ref().and_then(Packed::unpack))
    }

    pub(super) async fn fetch_release(&self, release: &Release) -> Result<Option<Packed>, RequestError> {
        let secret = self.context.fetch(&Kind::SECRET, self.namespace(), &release.secret_name).await?;
        Ok(secret.and_then(|secret| Packed::of(&secret, release)))
    }

    /// Whether this is a dependency whose release has been refused for writers that its dependant no longer has.
    fn has_new_writers(&self, spec: &Spec, latest: &Rendering) -> bool {
        let dependant = spec.dependency_of.as_ref().filter(|_| self.phase() < Phase::Authorized);
        dependant
            .and_then(|dependant| self.writers_from(dependant))
            .is_some_and(|writers| !latest.writers.starts_with(&writers))
    }

    /// Replaces `rendering` with a new release if the inputs have changed. The inner error says why that is not possible.
    pub(super) async fn release_if_changed(
        &mut self,
        rendering: &mut Option<Rendering>,
    ) -> Result<Result<(), ObjectStatus>, RequestError> {
        let result = match self.changed_inputs(rendering.as_ref()).await {
            Ok(None) => return Ok(Ok(())),
            Ok(Some(order)) => {
                if let Some(running) = self.running_hook() {
                    return Ok(Err(running));
                }
                self.release(&order, rendering).await
            }
            Err(error) => Err(error.into()),
        };
        match result {
            Ok(()) => Ok(Ok(())),
            Err(RenderError::Input(InputError::Request(error))) if error.is_conflict() => Err(error),
            Err(error) => {
                // No watch would report the end of these.
                if let RenderError::Input(
                    InputError::Request(_) | InputError::NoSecret(_) | InputError::SecretRefused { .. },
                ) = error
                {
                    self.context.retry();
                }
                Ok(Err(ObjectStatus { needs_change: error.needs_change(), ..ObjectStatus::failed(&error) }))
            }
        }
    }

    /// Returns what to render, or `None` if the latest release was made from the same inputs.
    async fn changed_inputs(&self, latest: Option<&Rendering>) -> Result<Option<Order>, InputError> {
        let spec = Spec::of(&self.instance);
        if !spec.values_from().is_empty() {
            self.context.requeue_after(SECRETS_INTERVAL);
        }
        let secret_values = self.secret_values(&spec).await;
        // The release's own digest is used, so that an instance at rest does not need its package.
        if let (Some(latest), Some(release), Ok(secret_values)) = (latest, self.status.latest_release(), &secret_values)
            && latest.inputs == self.inputs_digest(&release.digest, secret_values)
            && !self.has_new_writers(&spec, latest)
        {
            return Ok(None);
        }
        let package = self.package(&spec)?;
        let writers = self.writers(&spec, &package)?;
        let secrets: Vec<String> = spec.values_from().iter().map(|from| from.secret_key_ref.name.clone()).collect();
        self.require_secrets(&secrets, &writers).await?;
        let secret_values = secret_values?;
        let inputs = self.inputs_digest(&package.summary.digest, &secret_values);
        Ok(Some(Order { spec, package, writers, secret_values, inputs }))
    }

    async fn release(&mut self, order: &Order, latest: &mut Option<Rendering>) -> Result<(), RenderError> {
        let rendering = self.render(order, latest.as_ref()).await?;
        let packed = rendering.pack().ok_or_else(|| self.remember_failure(order, &TOO_LARGE))?;
        let checksum = packed.checksum();
        let number = self.status.latest_release().map_or(1, |latest| latest.number + 1);
        let release = Release {
            number,
            version: order.spec.version.clone(),
            digest: order.package.summary.digest.clone(),
            created: now(),
            writer: order.writers.first().map(|writer| writer.name.clone()).unwrap_or_default(),
            written_for: order.spec.written_for.as_ref().map(WrittenFor::release_mark),
            action: self.action(&order.spec.version).to_owned(),
            phase: Phase::Rendered,
            secret_name: format!("{}.release-{number}.{}", self.name(), checksum.get(..8).unwrap_or_default()),
            checksum,
        };
        self.record(release, &packed).await?;
        *self.cached_release = Some(packed);
        *latest = Some(rendering);
        Ok(())
    }

    fn action(&self, version: &str) -> &'static str {
        match self.status.applied_version.as_deref().map(Version::parse) {
            None => "install",
            Some(Ok(applied)) if Version::parse(version).is_ok_and(|version| version < applied) => "rollback",
            Some(_) => "upgrade",
        }
    }

    /// Stores a release in its Secret and then in the status. Nothing is applied before both are done.
    async fn record(&mut self, release: Release, packed: &Packed) -> Result<(), RequestError> {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": release.secret_name,
                "namespace": self.namespace(),
                "labels": {NAME_LABEL: self.name()},
                "ownerReferences": self.owner.references(),
            },
            "type": SECRET_TYPE,
            "immutable": true,
            "data": {SECRET_KEY: packed.0},
        });
        self.context.api().create(&Kind::SECRET, &secret).await?;
        let mut releases = [self.status.releases(), std::slice::from_ref(&release)].concat();
        let expired = expired(&mut releases, self.shared.history_limit);
        let recorded = self.update_status(|status| {
            status.releases = Some(releases);
            status.completed_hooks = None;
        });
        if let Err(error) = recorded.await {
            // Only a refusal proves that the status does not name the Secret.
            if error.code().is_some_and(|code| code < 500) {
                self.delete_secret_of(&release).await;
            }
            return Err(error);
        }
        let message = format!("release {} is the {} of version {}", release.number, release.action, release.version);
        self.applier.events().record(EventType::Normal, "Released", &message).await;
        for release in &expired {
            self.delete_secret_of(release).await;
        }
        Ok(())
    }

    /// A Secret that cannot be deleted now goes with the instance.
    async fn delete_secret_of(&self, release: &Release) {
        if let Ok(Some(secret)) = self.context.fetch(&Kind::SECRET, self.namespace(), &release.secret_name).await
            && self.owner.owns(&secret)
        {
            let _ = self.context.api().delete(&Kind::SECRET, secret.as_ref().into(), Propagation::Background).await;
        }
    }
}

/// Removes and returns the oldest releases past the limit. The last that was applied stays, and so does the last that was
/// Ready, for a rollback.
fn expired(releases: &mut Vec<Release>, limit: usize) -> Vec<Release> {
    let last_to_reach = |phase| releases.iter().rfind(|release| release.phase >= phase).map(|release| release.number);
    let needed = [Phase::Applying, Phase::Ready].map(last_to_reach);
    let excess = releases.len().saturating_sub(limit);
    releases.extract_if(..excess, |release| !needed.contains(&Some(release.number))).collect()
}
