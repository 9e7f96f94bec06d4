//! Tests that go through a whole backend or a whole store, and what they share.

mod attachments;
mod contract;
mod etcd_server;
mod faulty_backend;
mod invalidation;
mod model;
mod opening;
mod outages;
mod reads;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;
use tempfile::TempDir;
use tokio_util::sync::{CancellationToken, DropGuard};

pub(super) use self::etcd_server::{EtcdRelease, EtcdServer};
use machinery::encoded::{Encoded, Revision};
use machinery::selector::{FieldSelector, Filter, LabelSelector};

use self::faulty_backend::FaultyBackend;
use super::embedded::Embedded;
use super::etcd::Etcd;
use super::*;

/// This timeout only turns a hang into a failure. No test is expected to come near it.
const HANG_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);
const LATEST: ListAt = ListAt::Fresh(Freshness::Latest);

/// Makes a test of each `async fn(TestStorage)` for each backend.
macro_rules! on_every_backend {
    ($($test:ident),+ $(,)?) => {
        $crate::storage::tests::on_storage!(embedded, TestStorage::embedded(), $($test),+);
        $crate::storage::tests::on_every_etcd!($($test),+);
    };
}

macro_rules! on_every_etcd {
    ($($test:ident),+ $(,)?) => {
        $crate::storage::tests::on_storage!(etcd_3_4, TestStorage::etcd(EtcdRelease::Old).await, $($test),+);
        $crate::storage::tests::on_storage!(etcd_current, TestStorage::etcd(EtcdRelease::Current).await, $($test),+);
    };
}

macro_rules! on_storage {
    ($module:ident, $storage:expr, $($test:ident),+) => {
        mod $module {
            use $crate::storage::tests::*;
            $(
                #[tokio::test]
                async fn $test() {
                    in_time(super::$test($storage)).await;
                }
            )+
        }
    };
}

use {on_every_backend, on_every_etcd, on_storage};

/// A temporary directory or an etcd server, which lasts as long as one test.
enum TestStorage {
    Embedded(TempDir),
    Etcd(EtcdServer),
}

impl TestStorage {
    fn embedded() -> Self {
        TestStorage::Embedded(TempDir::new().unwrap())
    }

    async fn etcd(release: EtcdRelease) -> Self {
        TestStorage::Etcd(EtcdServer::start(release, &[]).await)
    }

    fn config(&self) -> BackendConfig {
        match self {
            TestStorage::Embedded(folder) => BackendConfig::Embedded { data_dir: folder.path().join("data") },
            TestStorage::Etcd(server) => BackendConfig::Etcd(server.config()),
        }
    }

    /// The backend lives as long as the test's runtime.
    fn backend(&self) -> Arc<dyn Backend> {
        let never = CancellationToken::new();
        match self.config() {
            BackendConfig::Embedded { data_dir } => Arc::new(Embedded::open(&data_dir, &never).unwrap()),
            BackendConfig::Etcd(config) => Arc::new(Etcd::open(&config, &never).unwrap()),
        }
    }

    fn server(&mut self) -> &mut EtcdServer {
        let TestStorage::Etcd(server) = self else { panic!("this test needs etcd") };
        server
    }

    async fn replica(&self) -> Replica {
        Replica::open(self.config()).await.loaded().await
    }
}

/// A store and one collection of it. Dropping it stops the store.
struct Replica {
    store: Store,
    things: Collection,
    registry: prometheus::Registry,
    _running: DropGuard,
}

impl Replica {
    /// Opens a store. If an embedded store was just stopped, this waits for it to unlock the directory.
    async fn open(config: BackendConfig) -> Self {
        eventually(async || {
            let registry = prometheus::Registry::new();
            let stop = CancellationToken::new();
            match Store::open(config.clone(), "/oam", BY_TAG, None, &registry, "oam", stop.clone()) {
                Err(OpenError::Locked { .. }) => None,
                opened => Some(Replica::of(opened.unwrap(), registry, stop)),
            }
        })
        .await
    }

    fn of(store: Store, registry: prometheus::Registry, stop: CancellationToken) -> Self {
        Replica { things: store.collection("test.dev", "things"), store, registry, _running: stop.drop_guard() }
    }

    async fn loaded(self) -> Self {
        self.store.loaded().await;
        self
    }

    async fn commit(&self, key: &str, change: Change) -> Revision {
        done(self.things.commit(&key.into(), change, None).await.unwrap())
    }

    async fn create(&self, key: &str, labels: &str) -> Revision {
        self.commit(key, Change::Create(object(labels))).await
    }

    async fn update(&self, key: &str, expected: Revision, labels: &str) -> Revision {
        self.commit(key, Change::Update { expected, value: object(labels) }).await
    }

    async fn delete(&self, key: &str, expected: Revision) -> Revision {
        self.commit(key, Change::Delete { expected }).await
    }

    async fn list(&self, at: ListAt) -> Result<Vec<(String, Revision)>, Error> {
        Ok(summary(self.things.list(&Filter::default(), at, PageRequest::default()).await?.items))
    }

    async fn watch(&self, start: WatchStart) -> Result<Watch, Error> {
        self.things.watch(Filter::default(), start).await
    }
}

const BY_TAG: Tagger = Tagger {
    fields: |_| WantedFields(&[("tag", WantedFields::TEXT)]),
    tags: |excerpt| Vec::from_iter(excerpt["tag"].as_str().map(str::to_owned)),
};

fn done(commit: Commit) -> Revision {
    match commit {
        Commit::Done(revision) => revision,
        refused => panic!("the write was refused: {refused:?}"),
    }
}

/// Returns a stored value with `labels`, which are written like `a=1,b=2`.
pub(super) fn object(labels: &str) -> Bytes {
    let labels = labels.split(',').filter_map(|label| label.split_once('='));
    let labels: serde_json::Map<_, _> = labels.map(|(key, value)| (key.to_owned(), value.into())).collect();
    json!({"apiVersion": "test.dev/v1", "metadata": {"labels": labels}, "tag": labels.get("tag")}).to_string().into()
}

pub(super) fn filter(namespace: Option<&str>, labels: &str, fields: &str) -> Filter {
    Filter {
        namespace: namespace.map(str::to_owned),
        labels: LabelSelector::parse(labels).unwrap(),
        fields: FieldSelector::parse(fields).unwrap(),
    }
}

fn summary(objects: impl Iterator<Item = Arc<Encoded>>) -> Vec<(String, Revision)> {
    objects.map(|object| (object.key().to_string(), object.revision())).collect()
}

fn listed<const N: usize>(objects: [(&str, Revision); N]) -> Vec<(String, Revision)> {
    objects.map(|(key, revision)| (key.to_owned(), revision)).into()
}

async fn expect_event(watch: &mut Watch, kind: EventKind, key: &str, revision: Revision) -> Arc<Encoded> {
    let Ok(WatchItem::Event(actual, object)) = watch.next().await else { panic!("no event for {key}") };
    assert_eq!((actual, &**object.key(), object.revision()), (kind, key, revision));
    object
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(HANG_TIMEOUT, work).await.expect("the test hangs")
}

/// Polls until `attempt` succeeds, for conditions that send no notification, such as the start of another process.
pub(super) async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    in_time(async {
        loop {
            match attempt().await {
                Some(result) => return result,
                None => tokio::time::sleep(POLL).await,
            }
        }
    })
    .await
}
