//! Deleting an instance. The garbage collector does that, and a finalizer is needed only for a chart's delete hooks.

use std::time::Duration;

use machinery::metadata;
use serde_json::json;

use super::Reconcile;
use super::status::Report;
use crate::applier::{EventType, ObjectStatus};
use crate::charts::manifest::{is_hook, is_hook_for};
use crate::client::{Kind, RequestError, Target};
use crate::instance_releases::Packed;

const FINALIZER: &str = "packages.oam.dev/delete-hooks";
/// No watch shows that the release's Secret has gone with its namespace, so it is read again at this interval.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);

impl Reconcile<'_> {
    fn has_finalizer(&self, name: &str) -> bool {
        metadata::finalizers(&self.instance).any(|finalizer| finalizer == name)
    }

    pub(super) async fn set_finalizer(&mut self, is_needed: bool) -> Result<(), RequestError> {
        if is_needed == self.has_finalizer(FINALIZER) {
            return Ok(());
        }
        let others = metadata::finalizers(&self.instance).filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<&str> = others.chain(is_needed.then_some(FINALIZER)).collect();
        let patch = json!({"metadata": {"finalizers": finalizers}});
        self.patch_instance(Target::Object, patch).await
    }

    pub(super) async fn finalize(&mut self) -> Result<(), RequestError> {
        if !self.has_finalizer(FINALIZER) {
            return Ok(());
        }
        match self.run_delete_hooks().await? {
            None => self.set_finalizer(false).await,
            Some(obstacle) => {
                self.context.requeue_after(CHECK_INTERVAL);
                self.report(Report::blocked(obstacle)).await
            }
        }
    }

    /// Returns what the deletion waits for, or `None` if the instance may go.
    async fn run_delete_hooks(&mut self) -> Result<Option<ObjectStatus>, RequestError> {
        let Some(release) = self.status.applied_release() else { return Ok(None) };
        // The garbage collector takes the owner reference off the Secret when the objects are to stay.
        let secret = self.context.fetch(&Kind::SECRET, self.namespace(), &release.secret_name).await?;
        if self.has_finalizer("orphan") || secret.as_ref().is_some_and(|secret| !self.owner.owns(secret)) {
            return Ok(None);
        }
        // In the foreground, the garbage collector would delete each hook as soon as it is created.
        let secret = secret.filter(|_| !self.has_finalizer("foregroundDeletion"));
        let rendering = secret.and_then(|secret| Packed::of(&secret, release)?.unpack());
        let Some(rendering) = rendering else {
            let message = "the delete hooks are skipped, because the release and its objects are being deleted already";
            self.applier.events().record(EventType::Warning, "HooksSkipped", message).await;
            return Ok(None);
        };
        self.watch_listed_kinds().await;
        let plan = self.plan(&rendering).await;
        if let Some(failure) = self.detach_retained(&plan).await.pop() {
            return Ok(Some(failure));
        }
        if let Some(obstacle) = self.run_hooks(&rendering, &plan, "pre-delete").await? {
            return Ok(Some(obstacle));
        }
        if !plan.hooks.iter().any(|hook| is_hook_for(hook, "post-delete")) {
            return Ok(None);
        }
        let mut remaining = None;
        for live in self.applier.owned_objects().into_iter().filter(|live| !is_hook(&live.content)) {
            if self.applier.remove(&live, "the instance is being deleted").await? {
                remaining = Some(live.reference);
            }
        }
        match remaining {
            Some(object) => {
                Ok(Some(ObjectStatus::waiting(format_args!("the post-delete hooks wait for the {object} to go"))))
            }
            None => self.run_hooks(&rendering, &plan, "post-delete").await,
        }
    }
}
