//! The components and revisions that a rendering looked for, and whether the cluster still agrees.
//!
//! Each kind has its own watch, so the cache can hold a mix of old and new objects that never existed.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use machinery::metadata;
use serde_json::Value;

use crate::client::Api;
use crate::engine::cache::Key;
use crate::reconcilers::generation;

pub const MAX_CONCURRENT_READS: usize = 4;

#[derive(PartialEq)]
struct SpecVersion {
    uid: String,
    generation: Option<i64>,
}

impl SpecVersion {
    fn of(object: &Value) -> Self {
        SpecVersion { uid: metadata::text(object, "uid").to_owned(), generation: generation(object) }
    }
}

/// The version of each object that was looked for, or `None` if it was not found.
#[derive(Default)]
pub struct Inputs(BTreeMap<Key, Option<SpecVersion>>);

impl Inputs {
    pub fn record(&mut self, key: Key, found: Option<&Value>) {
        self.0.entry(key).or_insert_with(|| found.map(SpecVersion::of));
    }

    /// Whether the cluster has another version of some input. Only an answer counts, so that a read which fails or
    /// hangs cannot stop an application.
    pub async fn are_outdated(&self, api: &Api, timeout: Duration) -> bool {
        let checks = self.0.iter().map(|(key, seen)| async move {
            let answer = api.find(&key.kind, &key.namespace, &key.name).await;
            answer.is_ok_and(|stored| stored.as_ref().map(SpecVersion::of) != *seen)
        });
        any_within(timeout, checks.collect()).await
    }
}

async fn any_within(timeout: Duration, checks: Vec<impl Future<Output = bool>>) -> bool {
    let any = futures::stream::iter(checks).buffer_unordered(MAX_CONCURRENT_READS).any(std::future::ready);
    tokio::time::timeout(timeout, any).await.unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn slow_reads_hide_no_answer_and_share_one_limit() {
        let answer = async |(seconds, is_outdated)| {
            sleep(Duration::from_secs(seconds)).await;
            is_outdated
        };
        for (answers, expected) in [
            (vec![(35, false), (1, true)], (true, 1)),
            (vec![(1, false), (2, false)], (false, 2)),
            (vec![(9, false); 100], (false, 10)),
        ] {
            let started = Instant::now();
            let found = any_within(Duration::from_secs(10), answers.into_iter().map(answer).collect()).await;
            assert_eq!((found, started.elapsed().as_secs()), expected);
        }
    }
}
