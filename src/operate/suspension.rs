//! `suspend` and `resume`, which set the annotations that the controller acts on.

use cluster::json_client::RequestError;
use oam::annotations::{APPROVE, SUSPEND, is_suspended, retry_token};
use oam::configuration_status::{Rollout, Status};
use serde_json::{Value, json};

use super::Subject;

/// The annotations have a manager of their own, so that applying a manifest leaves them alone.
const FIELD_MANAGER: &str = "oam-suspend";

/// What `resume` has done.
pub enum Resumed {
    Suspension,
    Batches(Vec<Rollout>),
    /// Nothing was waiting.
    Nothing,
}

impl Subject {
    async fn annotate(&self, key: &str, value: Value) -> Result<(), RequestError> {
        self.patch(&json!({"metadata": {"annotations": {key: value}}}), FIELD_MANAGER).await.map(drop)
    }

    pub async fn suspend(&self) -> Result<(), RequestError> {
        self.annotate(SUSPEND, "true".into()).await
    }

    /// Has a release that was rolled back tried again, and returns its number. Returns `None` if there is no such release.
    pub async fn retry(&self) -> Result<Option<i64>, RequestError> {
        let configuration = self.configuration().await?;
        let status = Status::of(&configuration).base;
        let Some(failed) = status.rolled_back_to.and(status.release) else { return Ok(None) };
        self.annotate(APPROVE, retry_token(&configuration, failed).into()).await?;
        Ok(Some(failed))
    }

    /// Ends the suspension or, if there is none, lets the waiting batches go on. It never does both, because whoever
    /// ends a suspension may not know of a batch. `instance` limits it to the batch of that instance.
    pub async fn resume(&self, instance: Option<&str>) -> Result<Resumed, RequestError> {
        let configuration = self.configuration().await?;
        if is_suspended(&configuration) && instance.is_none() {
            self.annotate(SUSPEND, Value::Null).await?;
            return Ok(Resumed::Suspension);
        }
        let mut waiting = Status::of(&configuration).base.rollouts.unwrap_or_default();
        waiting.retain(|rollout| rollout.token.is_some());
        let is_chosen = |rollout: &Rollout| instance.is_none_or(|name| name == rollout.instance_name);
        if !waiting.iter().any(is_chosen) {
            return Ok(Resumed::Nothing);
        }
        // An earlier approval stays until the controller has acted on it.
        let tokens = waiting.iter().filter_map(|rollout| {
            let token = rollout.token.as_deref()?;
            (is_chosen(rollout) || oam::annotations::is_approved(&configuration, token)).then_some(token)
        });
        self.annotate(APPROVE, Vec::from_iter(tokens).join(",").into()).await?;
        waiting.retain(is_chosen);
        Ok(Resumed::Batches(waiting))
    }
}
