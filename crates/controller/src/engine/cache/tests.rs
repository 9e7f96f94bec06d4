use std::time::Duration;

use futures::FutureExt;
use oam::render::names::CONFIGURATION_LABEL;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::watches::{IDLE_CHECK_PERIOD, MAX_IDLE_TIME, MAX_WATCHES};
use super::*;
use crate::client::Target;
use crate::client::fake::{FakeCluster, Fault, refusal};
use crate::engine::ReconcileContext;
use crate::engine::testing::{database_kind, engine_on, settle};
use crate::indexes::Index;

const NAMESPACE: &str = FakeCluster::NAMESPACE;

fn owned_by(uid: &str) -> Value {
    let owners = json!([{"uid": uid, "controller": true}]);
    json!({"metadata": {"labels": {CONFIGURATION_LABEL: "shop"}, "ownerReferences": owners}})
}

fn names(entries: Vec<Arc<Entry>>) -> Vec<String> {
    entries.iter().map(|entry| entry.key().name.to_string()).collect()
}

async fn outlast_idle_watches() {
    sleep(MAX_IDLE_TIME + 2 * IDLE_CHECK_PERIOD).await;
}

#[tokio::test(start_paused = true)]
async fn an_index_follows_its_objects_and_wakes_only_for_changes_beyond_the_status() {
    let cluster = FakeCluster::new();
    let cache = engine_on(&cluster).await.cache.clone();
    let after = async |name: &str, changes: Value| {
        let reader = Reader::new(cache.clone());
        reader.list(Index::OwnedBy("1"));
        cluster.put(&Kind::JOB, name, changes);
        settle().await;
        let was_woken = reader.into_subscription().changed().now_or_never().is_some();
        (was_woken, names(cache.peek_index(Index::OwnedBy("1"))).join(" "))
    };
    assert_eq!(after("b", owned_by("1")).await, (true, "b".to_owned()));
    assert_eq!(after("a", owned_by("1")).await, (true, "a b".to_owned()));
    assert_eq!(after("a", json!({"status": {"active": 1}})).await, (false, "a b".to_owned()));
    assert_eq!(after("c", owned_by("2")).await, (false, "a b".to_owned()));
    assert_eq!(after("b", owned_by("2")).await, (true, "a".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn a_new_list_removes_what_is_gone_and_disturbs_nothing_else() {
    let cluster = FakeCluster::new();
    for name in ["gone", "same"] {
        cluster.put(&Kind::JOB, name, owned_by("1"));
    }
    let cache = engine_on(&cluster).await.cache.clone();
    let reader = Reader::new(cache.clone());
    let same = reader.entry(IndexId::of_name(&Kind::JOB, NAMESPACE, "same")).unwrap();
    cluster.freeze_watches();
    cluster.remove(&Kind::JOB, "gone");
    cluster.put(&Kind::JOB, "new", owned_by("1"));
    cluster.relist();
    settle().await;
    assert_eq!(names(cache.peek_index(Index::OwnedBy("1"))), ["new", "same"]);
    assert!(Arc::ptr_eq(&same, &cache.peek(same.key().id()).unwrap()));
    assert!(reader.into_subscription().changed().now_or_never().is_none());
}

#[tokio::test(start_paused = true)]
async fn catching_up_waits_for_a_write_but_not_for_ever() {
    let cluster = FakeCluster::new();
    let job = cluster.put(&Kind::JOB, "a", owned_by("1"));
    let engine = engine_on(&cluster).await;
    let context = ReconcileContext::new(&engine);
    cluster.freeze_watches();
    context.merge(&Kind::JOB, (&job).into(), Target::Status, json!({"status": {"active": 1}})).await.unwrap();
    let began = Instant::now();
    context.catch_up().await;
    assert_eq!(began.elapsed(), Duration::from_secs(5));

    cluster.relist();
    context.catch_up().await;
    assert_eq!(began.elapsed(), Duration::from_secs(5));
    assert_eq!(context.reader().object(NAMESPACE, &Kind::JOB.reference("a")).unwrap()["status"]["active"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_watch_stops_once_it_has_neither_a_handle_nor_an_object() {
    let cluster = FakeCluster::new();
    let cache = engine_on(&cluster).await.cache.clone();
    let kind = database_kind();
    let handle = cache.watch(&kind).await.unwrap();
    outlast_idle_watches().await;
    assert!(cluster.is_watched(&kind));

    cluster.put(&kind, "db", owned_by("1"));
    drop(handle);
    outlast_idle_watches().await;
    assert!(cluster.is_watched(&kind));

    cluster.remove(&kind, "db");
    // Asking whether there are objects does not count as a use.
    for _ in 0..20 {
        cache.watch_if_populated(&kind, NAMESPACE).await.unwrap();
        sleep(Duration::from_secs(11)).await;
    }
    assert!(!cluster.is_watched(&kind));
    assert!(cluster.is_watched(&Kind::JOB));
}

#[tokio::test(start_paused = true)]
async fn a_kind_without_objects_is_not_watched() {
    let cluster = FakeCluster::new();
    let cache = engine_on(&cluster).await.cache.clone();
    let kind = database_kind();
    cluster.put(&kind, "not-ours", json!({}));
    assert!(cache.watch_if_populated(&kind, NAMESPACE).await.unwrap().is_none());

    cluster.put(&kind, "db", owned_by("1"));
    cluster.inject(|_| Some(Fault::Refuse(refusal(403))));
    let error = cache.watch_if_populated(&kind, NAMESPACE).await.err().unwrap();
    assert_eq!(error.to_string(), "the controller cannot list databases: refused with 403");
    assert!(!cluster.is_watched(&kind));

    cluster.inject(|_| None);
    assert!(cache.watch_if_populated(&kind, NAMESPACE).await.unwrap().is_some());
    assert_eq!(names(cache.all_of(&kind)), ["db"]);
}

#[tokio::test(start_paused = true)]
async fn the_limit_on_watches_is_freed_by_those_that_stop() {
    let cluster = FakeCluster::new();
    let cache = engine_on(&cluster).await.cache.clone();
    for number in Kind::always_watched().count()..MAX_WATCHES {
        cache.watch(&Kind::discovered("example.com/v1", &format!("Kind{number}"), "kinds")).await.unwrap();
    }
    assert!(matches!(cache.watch(&database_kind()).await, Err(WatchError::TooManyKinds)));
    outlast_idle_watches().await;
    assert!(cache.watch(&database_kind()).await.is_ok());
}
