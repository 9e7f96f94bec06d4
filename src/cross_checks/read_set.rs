//! Records what the analysis of a write has read from a snapshot, so that the analysis need not be repeated after
//! unrelated writes.

use std::collections::HashSet;
use std::sync::Arc;

use apiserver::PreconditionRefresher;
use apiserver::storage::{self, Freshness, MarkerPrecondition};
use async_trait::async_trait;
use machinery::encoded::Encoded;
use machinery::metadata;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::block_in_place;

use super::Snapshot;

/// One question that a snapshot has answered.
#[derive(PartialEq, Eq, Hash)]
pub enum Query {
    Object { kind: String, namespace: String, name: String },
    Definitions { namespace: String },
    Mentioning { kind: String, namespace: Option<String>, mention: String },
}

/// The queries of one analysis. Its budget bounds their number.
pub struct ReadSet {
    queries: HashSet<Query>,
    /// The latest snapshot that is known to answer the queries as the analyzed snapshot did.
    confirmed: Mutex<Snapshot>,
}

impl ReadSet {
    pub fn of(analyzed: &Snapshot) -> Self {
        ReadSet { queries: analyzed.take_queries(), confirmed: Mutex::new(analyzed.clone()) }
    }
}

#[async_trait]
impl PreconditionRefresher for ReadSet {
    async fn refresh(&self) -> Result<Option<MarkerPrecondition>, storage::Error> {
        let earlier = self.confirmed.lock().clone();
        let latest = earlier.inputs().snapshot(Freshness::Latest).await?;
        let is_unchanged = |query: &Query| are_alike(&earlier.answer(query), &latest.answer(query));
        if !block_in_place(|| self.queries.iter().all(is_unchanged)) {
            return Ok(None);
        }
        let precondition = latest.precondition();
        *self.confirmed.lock() = latest;
        Ok(Some(precondition))
    }
}

fn are_alike(earlier: &[Arc<Encoded>], later: &[Arc<Encoded>]) -> bool {
    earlier.len() == later.len() && earlier.iter().zip(later).all(|(earlier, later)| is_alike(earlier, later))
}

/// Whether two states of an object are the same for the check of rights.
///
/// A write of only the status, labels or annotations is not checked for rights. It could as well have come after the
/// analyzed write, so it does not count as a change.
fn is_alike(earlier: &Arc<Encoded>, later: &Arc<Encoded>) -> bool {
    if Arc::ptr_eq(earlier, later) {
        return true;
    }
    let Ok(earlier) = earlier.decode() else { return false };
    let Ok(later) = later.decode() else { return false };
    checked_parts(&earlier) == checked_parts(&later)
}

fn checked_parts(object: &Value) -> [Option<&Value>; 3] {
    [metadata::get(object, "uid"), metadata::get(object, "deletionTimestamp"), object.get("spec")]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored(uid: &str, spec: u8, status: u8) -> Arc<Encoded> {
        let object = json!({"apiVersion": "v", "kind": "K", "metadata": {"name": "a", "uid": uid}, "spec": spec, "status": status});
        Arc::new(Encoded::from_value("a".into(), 1, object).unwrap())
    }

    #[test]
    fn only_a_new_spec_or_another_object_changes_an_answer() {
        let earlier = [stored("one", 1, 1)];
        assert!(are_alike(&earlier, &[stored("one", 1, 2)]));
        assert!(!are_alike(&earlier, &[stored("one", 2, 1)]));
        assert!(!are_alike(&earlier, &[stored("two", 1, 1)]));
        assert!(!are_alike(&earlier, &[]));
        assert!(!are_alike(&[], &earlier));
    }
}
