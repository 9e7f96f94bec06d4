//! The components and revisions that a rendering looked for, and whether the cluster still agrees.
//!
//! Each kind has its own watch, so the store can hold a mix of old and new objects that never existed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use machinery::metadata;
use oam::history::REVISION;
use oam::resolve::{COMPONENT_KINDS, CONFIGURATION, Definitions, Library};
use serde_json::Value;

use crate::api::{Api, Kind};
use crate::store::Reader;

const READS_AT_ONCE: usize = 4;

/// A kind, a namespace and a name.
type Lookup = [String; 3];

#[derive(PartialEq)]
struct Edition {
    uid: String,
    generation: Option<i64>,
}

impl Edition {
    fn of(object: &Value) -> Self {
        let generation = metadata::get(object, "generation").and_then(Value::as_i64);
        Edition { uid: metadata::text(object, "uid").to_owned(), generation }
    }
}

#[derive(Default)]
pub struct Inputs(BTreeMap<Lookup, Option<Edition>>);

impl Inputs {
    fn note(&mut self, lookup: [&str; 3], found: Option<&Value>) {
        self.0.entry(lookup.map(str::to_owned)).or_insert_with(|| found.map(Edition::of));
    }

    /// Only an answer counts, so that a read which fails or hangs cannot stop an application.
    pub async fn are_outdated(&self, api: &Api, patience: Duration) -> bool {
        let checks = self.0.iter().map(|([kind, namespace, name], seen)| async move {
            match api.get(&Kind::own(kind), namespace, name).await {
                Ok(object) => Some(Edition::of(&object)) != *seen,
                Err(failure) => failure.is_not_found() && seen.is_some(),
            }
        });
        any_within(patience, checks.collect()).await
    }
}

async fn any_within(patience: Duration, checks: Vec<impl Future<Output = bool>>) -> bool {
    let any = futures::stream::iter(checks).buffer_unordered(READS_AT_ONCE).any(std::future::ready);
    tokio::time::timeout(patience, any).await.unwrap_or(false)
}

/// A reader that notes the inputs of one configuration.
pub struct Noting<'a> {
    reader: &'a Reader,
    inputs: RefCell<Inputs>,
}

impl<'a> Noting<'a> {
    pub fn new(reader: &'a Reader, configuration: &Value) -> Self {
        let [namespace, name] = ["namespace", "name"].map(|field| metadata::text(configuration, field));
        let mut inputs = Inputs::default();
        inputs.note([CONFIGURATION, namespace, name], Some(configuration));
        Noting { reader, inputs: RefCell::new(inputs) }
    }

    pub fn into_inputs(self) -> Inputs {
        self.inputs.into_inner()
    }
}

impl Library for Noting<'_> {
    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        let found = self.reader.get(kind, namespace, name);
        if kind == REVISION || COMPONENT_KINDS.contains(&kind) {
            self.inputs.borrow_mut().note([kind, namespace, name], found.as_ref());
        }
        found
    }

    fn platform_namespaces(&self) -> &[String] {
        self.reader.platform_namespaces()
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        self.reader.definitions(namespace)
    }

    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String> {
        self.reader.names(kind, namespace, limit)
    }

    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a> {
        self.reader.mentioning(kind, namespace, mention)
    }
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
