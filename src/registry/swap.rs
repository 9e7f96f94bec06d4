//! The compare-and-swap loop under every change to an existing object.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::{DeleteOptions, Edit, Endpoint, Write};
use crate::machinery::encoded::{self, Encoded};
use crate::machinery::status::ApiError;
use crate::storage::{Change, Commit, Freshness};

pub enum Intent<'a> {
    Edit(&'a Edit),
    Delete(&'a DeleteOptions),
}

/// What a write has decided to do to the state that it saw.
pub enum Plan {
    Keep,
    Store(Value),
    /// Holds the object to show in the reply.
    Remove(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Unchanged,
    Stored,
    Removed,
}

pub struct Outcome {
    pub object: Arc<Encoded>,
    pub effect: Effect,
}

enum Attempt {
    Committed(Outcome),
    /// Right only if the state that was seen is the latest.
    Unconfirmed(Result<Outcome, ApiError>),
    Overtaken,
}

pub fn encode(object: &Value) -> Result<Bytes, ApiError> {
    serde_json::to_vec(object).map(Bytes::from).map_err(ApiError::internal)
}

impl Endpoint {
    /// Plans against the object's current state and commits the plan, starting over whenever
    /// another write got there first. The request's deadline bounds the tries.
    ///
    /// The first try reads the cache, so a write usually costs one storage call. A commit proves
    /// that the state was current; any other result stands only once storage confirms it.
    pub(super) async fn swap(&self, write: &mut Write, name: &str, intent: Intent<'_>) -> Result<Outcome, ApiError> {
        let key = encoded::key(&write.namespace, name);
        let earlier_warnings = write.warnings.len();
        let mut is_latest = write.dry_run;
        let mut seen = self.objects.get(&key, if is_latest { Freshness::Latest } else { Freshness::Cached }).await?;
        loop {
            write.warnings.truncate(earlier_warnings);
            let attempt = match &seen {
                None => Attempt::Unconfirmed(Err(self.not_found(name))),
                Some(current) => self.attempt(write, current, &intent).await?,
            };
            let unconfirmed = match attempt {
                Attempt::Committed(outcome) => return Ok(outcome),
                Attempt::Unconfirmed(result) if is_latest => return result,
                Attempt::Unconfirmed(result) => Some(result),
                Attempt::Overtaken => None,
            };
            let latest = self.objects.get(&key, Freshness::Latest).await?;
            let is_same = latest.as_deref().map(Encoded::revision) == seen.as_deref().map(Encoded::revision);
            if let Some(result) = unconfirmed.filter(|_| is_same) {
                return result;
            }
            (seen, is_latest) = (latest, true);
        }
    }

    async fn attempt(
        &self,
        write: &mut Write,
        current: &Arc<Encoded>,
        intent: &Intent<'_>,
    ) -> Result<Attempt, ApiError> {
        let plan = match intent {
            Intent::Edit(edit) => self.plan_edit(write, current, edit).await,
            Intent::Delete(options) => self.plan_delete(write, current, options).await,
        };
        let (effect, value) = match plan {
            Ok(Plan::Store(object)) => (Effect::Stored, encode(&object)?),
            Ok(Plan::Remove(object)) => (Effect::Removed, encode(&object)?),
            Ok(Plan::Keep) => {
                return Ok(Attempt::Unconfirmed(Ok(Outcome { object: current.clone(), effect: Effect::Unchanged })));
            }
            Err(refusal) => return Ok(Attempt::Unconfirmed(Err(refusal))),
        };
        let expected = current.revision();
        let mut revision = expected;
        if !write.dry_run {
            let change = match effect {
                Effect::Removed => Change::Delete { expected },
                _ => Change::Update { expected, value: value.clone() },
            };
            match self.objects.commit(current.key(), change).await? {
                Commit::Conflict => return Ok(Attempt::Overtaken),
                Commit::Done(_) if effect == Effect::Removed => {}
                Commit::Done(committed) => revision = committed,
            }
        }
        let object = Arc::new(Encoded::from_stored(current.key().clone(), revision, &value)?);
        Ok(Attempt::Committed(Outcome { object, effect }))
    }
}
