//! The compare-and-swap loop under every write to a named object.

use std::sync::Arc;
use std::time::Duration;

use machinery::decode::footprint;
use machinery::encoded::{self, Encoded, Key, Unstamped};
use machinery::metadata;
use machinery::patch::Patch;
use machinery::resource::Source;
use machinery::status::ApiError;
use serde_json::Value;

use super::draft::Draft;
use super::{Apply, Basis, DeleteOptions, Endpoint, Part, Renewal, Warnings, Write};
use crate::storage::{Change, Commit, Error, Freshness};

/// How often a write is checked, while what the check reads keeps changing, before its client is told to retry.
const MAX_OUTDATED_TRIES: u32 = 40;
/// Before each further try it pauses for up to this long, so that such writes stop overtaking each other.
const MAX_OUTDATED_PAUSE: Duration = Duration::from_millis(100);
/// After this many renewals of its premise, a write takes precedence over this replica's other writes.
const RENEWALS_WITHOUT_PRECEDENCE: u32 = 2;

pub enum Intent<'a> {
    Replace(&'a Draft),
    Patch(&'a Patch),
    Apply(&'a Apply<'a>),
    Delete(&'a DeleteOptions),
}

/// What a write has decided to do to the state that it saw.
pub enum Plan {
    Keep,
    Store(Approved),
    /// Holds the object to show in the reply, and the basis on which it may be removed.
    Remove(Value, Option<Basis>),
}

/// An object that has passed its checks, in the storage version.
pub struct Approved {
    pub object: Value,
    pub source: Source,
    pub basis: Option<Basis>,
}

impl Approved {
    pub fn outright(object: Value) -> Self {
        Approved { object, source: Source::Body, basis: None }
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
    /// Right only if the state that was seen is the latest.
    Unconfirmed(Result<Outcome, ApiError>),
    Overtaken,
}

impl Attempt {
    fn of(stored: Option<Arc<Encoded>>, effect: Effect) -> Self {
        stored.map_or(Attempt::Overtaken, |object| Attempt::Committed(Outcome { object, effect }))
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
        intent: Intent<'_>,
        warnings: &mut Warnings,
    ) -> Result<Outcome, ApiError> {
        let key = encoded::key(&write.namespace, name);
        let earlier_warnings = warnings.len();
        let mut seen = if write.dry_run { None } else { self.objects.get(&key, Freshness::Cached).await? };
        // Absence is never taken from the cache: acting on it would charge a quota for nothing.
        let mut is_latest = seen.is_none();
        if is_latest {
            seen = self.objects.get(&key, Freshness::Latest).await?;
        }
        loop {
            warnings.truncate(earlier_warnings);
            let attempt = match (&seen, &intent) {
                (Some(current), _) => self.attempt(write, current, &intent, warnings).await?,
                (None, Intent::Apply(apply)) if write.part == Part::Main => {
                    Attempt::of(self.create_by_apply(write, name, apply, warnings).await?, Effect::Created)
                }
                (None, _) => return Err(self.not_found(name)),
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
        write: &Write,
        current: &Arc<Encoded>,
        intent: &Intent<'_>,
        warnings: &mut Warnings,
    ) -> Result<Attempt, ApiError> {
        let plan = self.plan(write, current, intent, warnings).await;
        let (key, expected) = (current.key(), current.revision());
        Ok(match plan {
            Err(refusal) => Attempt::Unconfirmed(Err(refusal)),
            Ok(Plan::Keep) => Attempt::Unconfirmed(Ok(Outcome { object: current.clone(), effect: Effect::Unchanged })),
            Ok(Plan::Store(approved)) => {
                Attempt::of(self.store(write, key, Some(current), approved, warnings).await?, Effect::Updated)
            }
            Ok(Plan::Remove(object, basis)) => {
                let object = Arc::new(Encoded::from_value(key.clone(), expected, object)?);
                let delete = self.commit(key, Change::Delete { expected }, basis.as_ref());
                let is_gone = write.dry_run || matches!(delete.await?, Commit::Done(_));
                Attempt::of(is_gone.then_some(object), Effect::Removed)
            }
        })
    }

    /// Gives `Outdated` only if the write has to be checked again.
    async fn commit(&self, key: &Key, change: Change, basis: Option<&Basis>) -> Result<Commit, Error> {
        let shared = self.precedence.share().await;
        let commit = self.objects.commit(key, change.clone(), basis.map(|basis| &basis.premise)).await;
        drop(shared);
        match basis.and_then(|basis| basis.renewal.as_deref()) {
            Some(renewal) if matches!(commit, Ok(Commit::Outdated)) => {
                Box::pin(self.commit_renewed(key, change, renewal)).await
            }
            _ => commit,
        }
    }

    /// Tries for as long as only unrelated writes get there first. The request's deadline bounds the tries.
    async fn commit_renewed(&self, key: &Key, change: Change, renewal: &dyn Renewal) -> Result<Commit, Error> {
        let mut renewals = 0;
        loop {
            let is_starved = renewals >= RENEWALS_WITHOUT_PRECEDENCE;
            let precedence = if is_starved { self.precedence.take().await } else { None };
            let Some(premise) = renewal.renew().await? else { return Ok(Commit::Outdated) };
            let commit = self.objects.commit(key, change.clone(), Some(&premise)).await;
            drop(precedence);
            if !matches!(commit, Ok(Commit::Outdated)) {
                return commit;
            }
            if is_starved {
                tokio::time::sleep(MAX_OUTDATED_PAUSE.mul_f64(rand::random())).await;
            }
            renewals += 1;
        }
    }

    /// Stores an object if the key still holds `current`, where `None` is absent. Else returns `None`.
    pub(super) async fn store(
        &self,
        write: &Write,
        key: &Key,
        current: Option<&Arc<Encoded>>,
        Approved { mut object, source, mut basis }: Approved,
        warnings: &mut Warnings,
    ) -> Result<Option<Arc<Encoded>>, ApiError> {
        let expected = current.map(|current| current.revision());
        let mut outdated_tries = 0;
        loop {
            let value = Unstamped::of(&mut object)?;
            check_footprint(&value, current, &object)?;
            let commit = match expected {
                _ if write.dry_run => Ok(Commit::Done(expected.unwrap_or_default())),
                None => self.commit(key, Change::Create(value.json()), basis.as_ref()).await,
                Some(expected) => {
                    self.commit(key, Change::Update { expected, value: value.json() }, basis.as_ref()).await
                }
            };
            match commit {
                Ok(Commit::Done(revision)) => return Ok(Some(Arc::new(value.stamp(key.clone(), revision)))),
                Ok(Commit::Conflict) => return Ok(None),
                Ok(Commit::Outdated) => {
                    outdated_tries += 1;
                    basis = match outdated_tries {
                        1 => Box::pin(self.check_relations(write, current, &object, warnings)).await?,
                        MAX_OUTDATED_TRIES => return Err(overtaken_too_often()),
                        _ => {
                            tokio::time::sleep(MAX_OUTDATED_PAUSE.mul_f64(rand::random())).await;
                            Box::pin(self.authorize_again(write, current, &object)).await?
                        }
                    };
                }
                // Our own bookkeeping must not be what keeps an object out. Only an apply depends on it.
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

fn overtaken_too_often() -> ApiError {
    ApiError::too_many_requests("other writes kept overtaking the check of this write's rights; try again")
}

/// The room that a write of a stored object takes. One that was imported past the bound must stay writable.
pub(super) fn footprint_of(stored: &Encoded) -> usize {
    footprint::of_json(stored.json()).min(footprint::MAX)
}

/// Patches must not build what no body could hold. A deletion adds fields, and is never refused for that.
fn check_footprint(new: &Unstamped, current: Option<&Arc<Encoded>>, object: &Value) -> Result<(), ApiError> {
    if footprint::is_surely_small(&new.json()) {
        return Ok(());
    }
    let footprint = footprint::of_json(&new.json());
    let Err(excess) = footprint::check(footprint) else { return Ok(()) };
    let is_excused = |current: &Arc<Encoded>| {
        let was_deleting = || current.decode().is_ok_and(|current| metadata::is_deleting(&current));
        footprint <= footprint::of_json(current.json()) || (metadata::is_deleting(object) && !was_deleting())
    };
    if current.is_some_and(is_excused) { Ok(()) } else { Err(excess) }
}
