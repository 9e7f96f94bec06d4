//! The compare-and-swap loop under every write to a named object, like `GuaranteedUpdate` in k8s.io/apiserver.

use std::sync::Arc;
use std::time::Duration;

use machinery::decode::footprint;
use machinery::encoded::{self, Encoded, Key, WithoutRevision};
use machinery::metadata;
use machinery::patch::Patch;
use machinery::resource::Source;
use machinery::status::ApiError;
use serde_json::Value;

use super::draft::Draft;
use super::{Apply, CommitCondition, DeleteOptions, Endpoint, Part, PreconditionRefresher, Warnings, Write};
use crate::storage::{Change, Commit, Error, Freshness};

/// A write is checked at most this many times while the objects that the check reads keep changing. Its client is then
/// told to retry.
const MAX_OUTDATED_TRIES: u32 = 40;
/// A write pauses for up to this long between attempts, so that competing writes stop invalidating each other.
const MAX_OUTDATED_PAUSE: Duration = Duration::from_millis(100);
/// After this many refreshes of its precondition, a write gets priority over this replica's other writes.
const REFRESHES_WITHOUT_PRIORITY: u32 = 2;

/// What a request asks to do to an object, whatever state the object is in.
pub enum RequestedChange<'a> {
    Replace(&'a Draft),
    Patch(&'a Patch),
    Apply(&'a Apply<'a>),
    Delete(&'a DeleteOptions),
}

/// What a write will do to the state of the object that it has read.
pub enum Plan {
    Keep,
    Store(ObjectToStore),
    /// The object is removed. This holds the object for the reply, and the condition for the commit.
    Remove(Value, Option<CommitCondition>),
}

/// An object that has passed its checks, in the storage version.
pub struct ObjectToStore {
    pub object: Value,
    pub source: Source,
    pub condition: Option<CommitCondition>,
}

impl ObjectToStore {
    pub fn unconditional(object: Value) -> Self {
        ObjectToStore { object, source: Source::Body, condition: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Unchanged,
    Created,
    Updated,
    Removed,
}

pub struct Outcome {
    pub object: Arc<Encoded>,
    pub effect: Effect,
}

enum Attempt {
    Committed(Outcome),
    /// Nothing was committed, so the result is right only if the state that was read is the latest.
    Unconfirmed(Result<Outcome, ApiError>),
    /// Another write changed the object first.
    Conflict,
}

impl Attempt {
    fn of(stored: Option<Arc<Encoded>>, effect: Effect) -> Self {
        match stored {
            Some(object) => Attempt::Committed(Outcome { object, effect }),
            None => Attempt::Conflict,
        }
    }
}

impl Endpoint {
    /// Plans against the object's current state and commits the plan, starting over whenever
    /// another write got there first. The request's deadline bounds the tries.
    ///
    /// The first try reads the cache, so a write usually costs one storage call. A commit proves
    /// that the state was current; any other result stands only once storage confirms it.
    pub(super) async fn guaranteed_update(
        &self,
        write: &Write,
        name: &str,
        requested: RequestedChange<'_>,
        warnings: &mut Warnings,
    ) -> Result<Outcome, ApiError> {
        let key = encoded::key(&write.namespace, name);
        let earlier_warnings = warnings.len();
        let mut seen = if write.dry_run { None } else { self.objects.get(&key, Freshness::Cached).await? };
        // A cache miss is checked against storage, because creating an object that exists would charge a ResourceQuota
        // for nothing.
        let mut is_latest = seen.is_none();
        if is_latest {
            seen = self.objects.get(&key, Freshness::Latest).await?;
        }
        loop {
            warnings.truncate(earlier_warnings);
            let attempt = match (&seen, &requested) {
                (Some(current), _) => self.attempt(write, current, &requested, warnings).await?,
                (None, RequestedChange::Apply(apply)) if write.part == Part::Main => {
                    Attempt::of(self.create_by_apply(write, name, apply, warnings).await?, Effect::Created)
                }
                (None, _) => return Err(self.not_found(name)),
            };
            let unconfirmed = match attempt {
                Attempt::Committed(outcome) => return Ok(outcome),
                Attempt::Unconfirmed(result) if is_latest => return result,
                Attempt::Unconfirmed(result) => Some(result),
                Attempt::Conflict => None,
            };
            let latest = self.objects.get(&key, Freshness::Latest).await?;
            let is_same = latest.as_deref().map(Encoded::revision) == seen.as_deref().map(Encoded::revision);
            if is_same && let Some(result) = unconfirmed {
                return result;
            }
            seen = latest;
            is_latest = true;
        }
    }

    async fn attempt(
        &self,
        write: &Write,
        current: &Arc<Encoded>,
        requested: &RequestedChange<'_>,
        warnings: &mut Warnings,
    ) -> Result<Attempt, ApiError> {
        let plan = self.plan(write, current, requested, warnings).await;
        let key = current.key();
        let expected = current.revision();
        Ok(match plan {
            Err(refusal) => Attempt::Unconfirmed(Err(refusal)),
            Ok(Plan::Keep) => Attempt::Unconfirmed(Ok(Outcome { object: current.clone(), effect: Effect::Unchanged })),
            Ok(Plan::Store(to_store)) => {
                Attempt::of(self.store(write, key, Some(current), to_store, warnings).await?, Effect::Updated)
            }
            Ok(Plan::Remove(object, condition)) => {
                let object = Arc::new(Encoded::from_value(key.clone(), expected, object)?);
                let delete = self.commit(key, Change::Delete { expected }, condition.as_ref());
                let is_gone = write.dry_run || matches!(delete.await?, Commit::Done(_));
                Attempt::of(is_gone.then_some(object), Effect::Removed)
            }
        })
    }

    /// Commits a change, and refreshes a failed precondition if the condition allows that. Returns `Outdated` only if
    /// the write has to be checked again.
    async fn commit(&self, key: &Key, change: Change, condition: Option<&CommitCondition>) -> Result<Commit, Error> {
        let shared = self.commit_priority.lock_shared().await;
        let commit = self.objects.commit(key, change.clone(), condition.map(|condition| &condition.precondition)).await;
        drop(shared);
        match condition.and_then(|condition| condition.refresher.as_deref()) {
            Some(refresher) if matches!(commit, Ok(Commit::Outdated)) => {
                Box::pin(self.refresh_and_commit(key, change, refresher)).await
            }
            _ => commit,
        }
    }

    /// Refreshes the precondition and commits, for as long as only unrelated writes make the commit fail. The request's
    /// deadline bounds the attempts.
    async fn refresh_and_commit(
        &self,
        key: &Key,
        change: Change,
        refresher: &dyn PreconditionRefresher,
    ) -> Result<Commit, Error> {
        let mut refreshes = 0;
        loop {
            let is_starved = refreshes >= REFRESHES_WITHOUT_PRIORITY;
            let exclusive = if is_starved { self.commit_priority.lock_exclusive().await } else { None };
            let Some(precondition) = refresher.refresh().await? else { return Ok(Commit::Outdated) };
            let commit = self.objects.commit(key, change.clone(), Some(&precondition)).await;
            drop(exclusive);
            if !matches!(commit, Ok(Commit::Outdated)) {
                return commit;
            }
            if is_starved {
                tokio::time::sleep(MAX_OUTDATED_PAUSE.mul_f64(rand::random())).await;
            }
            refreshes += 1;
        }
    }

    /// Stores an object if the key still holds `current`, or holds nothing if `current` is `None`. Returns `None` after
    /// a conflict.
    pub(super) async fn store(
        &self,
        write: &Write,
        key: &Key,
        current: Option<&Arc<Encoded>>,
        ObjectToStore { mut object, source, mut condition }: ObjectToStore,
        warnings: &mut Warnings,
    ) -> Result<Option<Arc<Encoded>>, ApiError> {
        let expected = current.map(|current| current.revision());
        let mut outdated_tries = 0;
        loop {
            let value = WithoutRevision::of(&mut object)?;
            check_footprint(&value, current, &object)?;
            let commit = match expected {
                _ if write.dry_run => Ok(Commit::Done(expected.unwrap_or_default())),
                None => self.commit(key, Change::Create(value.json()), condition.as_ref()).await,
                Some(expected) => {
                    self.commit(key, Change::Update { expected, value: value.json() }, condition.as_ref()).await
                }
            };
            match commit {
                Ok(Commit::Done(revision)) => return Ok(Some(Arc::new(value.stamp(key.clone(), revision)))),
                Ok(Commit::Conflict) => return Ok(None),
                Ok(Commit::Outdated) => {
                    outdated_tries += 1;
                    condition = match outdated_tries {
                        1 => Box::pin(self.check_cross_object(write, current, &object, warnings)).await?,
                        MAX_OUTDATED_TRIES => return Err(outdated_too_often()),
                        _ => {
                            tokio::time::sleep(MAX_OUTDATED_PAUSE.mul_f64(rand::random())).await;
                            Box::pin(self.authorize_again(write, current, &object)).await?
                        }
                    };
                }
                // An object must not be refused only for the size of its managedFields. Only an apply depends on them.
                Err(Error::TooLarge)
                    if source != Source::Apply && metadata::get(&object, "managedFields").is_some() =>
                {
                    metadata::set(&mut object, "managedFields", None);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

fn outdated_too_often() -> ApiError {
    ApiError::too_many_requests("other writes kept overtaking the check of this write's rights; try again")
}

/// Returns the memory to reserve for a write of a stored object. It is capped, so that an object which was imported
/// above the limit stays writable.
pub(super) fn footprint_of(stored: &Encoded) -> usize {
    footprint::of_json(stored.json()).min(footprint::MAX)
}

/// Refuses an object that no request body could hold, which patches could otherwise build. An object that does not grow
/// is exempt, and so is one that only gets the fields that mark its deletion.
fn check_footprint(new: &WithoutRevision, current: Option<&Arc<Encoded>>, object: &Value) -> Result<(), ApiError> {
    if footprint::is_surely_small(&new.json()) {
        return Ok(());
    }
    let footprint = footprint::of_json(&new.json());
    let Err(excess) = footprint::check(footprint) else { return Ok(()) };
    let is_exempt = |current: &Arc<Encoded>| {
        let was_deleting = || current.decode().is_ok_and(|current| metadata::is_deleting(&current));
        footprint <= footprint::of_json(current.json()) || (metadata::is_deleting(object) && !was_deleting())
    };
    if current.is_some_and(is_exempt) { Ok(()) } else { Err(excess) }
}
