//! The annotation that runs a workflow again: `true` at once, a time once, and a duration after each end.

use jiff::Timestamp;
use machinery::json::text;
use machinery::metadata::annotation;
use oam::vela::RESTART_WORKFLOW;
use serde_json::{Value, json};

use super::Reconcile;
use crate::client::RequestError;
use crate::kubevela::time_until;

const SCHEDULED_AT: &str = "workflowRestartScheduledAt";

fn single_time(request: &str) -> Option<Timestamp> {
    if request == "true" { Some(Timestamp::now()) } else { request.parse().ok() }
}

impl Reconcile<'_> {
    /// Moves a single request from the annotation to the status, and plans the next of a recurring one.
    pub(super) async fn schedule_restart(&mut self) -> Result<(), RequestError> {
        let Some(request) = annotation(&self.writer.object, RESTART_WORKFLOW).map(str::to_owned) else { return Ok(()) };
        // A request waits for the end of a running workflow, since that end would count as its answer.
        let once = single_time(&request).filter(|_| self.progress().finished);
        let ended = self.progress().end_time.and_then(|time| time.parse::<Timestamp>().ok());
        let recurring = || ended?.checked_add(machinery::duration::parse(&request).ok()?).ok();
        let Some(time) = once.or_else(recurring) else { return Ok(()) };
        self.writer.set(SCHEDULED_AT, machinery::metadata::timestamp(time));
        self.writer.save().await?;
        if once.is_some() {
            self.writer.patch_metadata(json!({"annotations": {RESTART_WORKFLOW: null}})).await?;
        }
        self.objects.context.requeue_after(time_until(time).unwrap_or_default());
        Ok(())
    }

    /// Whether the workflow has to start over now. One that is running is left to end first.
    pub(super) fn is_restart_due(&mut self) -> bool {
        let Ok(time) = text(&self.writer.status, &format!("/{SCHEDULED_AT}")).parse() else { return false };
        if let Some(left) = time_until(time) {
            self.objects.context.requeue_after(left);
            return false;
        }
        let progress = self.progress();
        let is_unmoved =
            annotation(&self.writer.object, RESTART_WORKFLOW).is_some_and(|request| single_time(request).is_some());
        if !progress.finished || is_unmoved {
            return false;
        }
        self.writer.set(SCHEDULED_AT, Value::Null);
        // A time that has long passed comes back whenever a manifest is applied again.
        progress.end_time.and_then(|ended| ended.parse::<Timestamp>().ok()).is_none_or(|ended| ended <= time)
    }
}
