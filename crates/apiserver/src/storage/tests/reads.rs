//! Tests of reads and watches on a healthy store, with each backend.

use super::EventKind::{Added, Deleted, Modified};
use super::*;

on_every_backend!(
    a_snapshot_finds_objects_by_tag_and_never_changes,
    a_latest_read_sees_every_acknowledged_write,
    a_watch_follows_objects_in_and_out_of_its_selector,
    initial_events_end_before_later_changes_start,
    an_undecodable_value_does_not_affect_other_objects,
    a_restart_keeps_objects_and_expires_older_watches,
    collections_are_separate_and_have_metrics_once_opened,
);

async fn a_latest_read_sees_every_acknowledged_write(storage: TestStorage) {
    let replica = storage.replica().await;
    assert!(replica.store.is_loaded());
    assert_eq!(replica.store.check().await, Ok(()));
    let empty = replica.things.list(&Filter::default(), LATEST, PageRequest::default()).await.unwrap();
    assert!(empty.revision > 0);

    let writer = async |key: String| {
        let read = async || replica.things.get(&key, Freshness::Latest).await.unwrap().map(|stored| stored.revision());
        let mut revision = replica.create(&key, "").await;
        for _ in 0..10 {
            assert_eq!(read().await, Some(revision));
            revision = replica.update(&key, revision, "").await;
        }
        replica.delete(&key, revision).await;
        assert_eq!(read().await, None);
    };
    futures::future::join_all((0..8).map(|index| writer(format!("ns/{index}")))).await;
}

async fn a_watch_follows_objects_in_and_out_of_its_selector(storage: TestStorage) {
    let replica = storage.replica().await;
    let web = || filter(Some("ns"), "tier=web", "");
    let mut live = replica.things.watch(web(), WatchStart::Now(Freshness::Latest)).await.unwrap();
    let start = live.bookmark().unwrap();
    replica.create("other/a", "tier=web").await;
    let hidden = replica.create("ns/a", "tier=db").await;
    let entered = replica.update("ns/a", hidden, "tier=web").await;
    let changed = replica.update("ns/a", entered, "tier=web,v=2").await;
    let left = replica.update("ns/a", changed, "tier=db").await;
    let created = replica.create("ns/b", "tier=web").await;
    let deleted = replica.delete("ns/b", created).await;

    let mut deleted_objects = Vec::new();
    for mut watch in [live, replica.things.watch(web(), WatchStart::After(start)).await.unwrap()] {
        expect_event(&mut watch, Added, "ns/a", entered).await;
        expect_event(&mut watch, Modified, "ns/a", changed).await;
        deleted_objects.push(expect_event(&mut watch, Deleted, "ns/a", left).await);
        expect_event(&mut watch, Added, "ns/b", created).await;
        expect_event(&mut watch, Deleted, "ns/b", deleted).await;
        assert!(watch.try_next().is_none());
    }
    assert_eq!(deleted_objects[0].labels().get("v"), Some("2"));
    assert_eq!(deleted_objects[0].decode().unwrap()["metadata"]["resourceVersion"], left.to_string());
    assert!(Arc::ptr_eq(&deleted_objects[0], &deleted_objects[1]));
}

async fn initial_events_end_before_later_changes_start(storage: TestStorage) {
    let replica = storage.replica().await;
    let mut empty = replica.watch(WatchStart::Snapshot(Freshness::Latest)).await.unwrap();
    assert!(matches!(empty.try_next(), Some(WatchItem::InitialEventsEnd(1..))));

    let b = replica.create("ns/b", "").await;
    let a = replica.create("ns/a", "").await;
    let mut watch = replica.watch(WatchStart::Snapshot(Freshness::Latest)).await.unwrap();
    let deleted = replica.delete("ns/b", b).await;
    replica.list(LATEST).await.unwrap();
    expect_event(&mut watch, Added, "ns/a", a).await;
    expect_event(&mut watch, Added, "ns/b", b).await;
    assert_eq!(watch.bookmark(), None);
    assert!(matches!(watch.next().await, Ok(WatchItem::InitialEventsEnd(revision)) if revision == a));
    assert_eq!(watch.bookmark(), Some(deleted - 1));
    expect_event(&mut watch, Deleted, "ns/b", deleted).await;
    assert_eq!(watch.bookmark(), Some(deleted));
}

async fn an_undecodable_value_does_not_affect_other_objects(storage: TestStorage) {
    let replica = storage.replica().await;
    let good = replica.create("ns/good", "").await;
    let overwritten = replica.create("ns/bad", "").await;
    let mut watch = replica.watch(WatchStart::After(overwritten)).await.unwrap();
    let broken = replica.commit("ns/bad", Change::Update { expected: overwritten, value: "{".into() }).await;
    expect_event(&mut watch, Deleted, "ns/bad", broken).await;
    let check = async |replica: &Replica| {
        let error = replica.things.get("ns/bad", Freshness::Latest).await.unwrap_err();
        assert_eq!(error, Error::Undecodable { key: "ns/bad".into() });
        assert_eq!(replica.list(LATEST).await, Ok(listed([("ns/good", good)])));
    };
    check(&replica).await;
    drop(replica);

    let replica = storage.replica().await;
    check(&replica).await;
    replica.delete("ns/bad", broken).await;
    assert!(replica.things.get("ns/bad", Freshness::Latest).await.unwrap().is_none());
}

async fn a_restart_keeps_objects_and_expires_older_watches(storage: TestStorage) {
    let replica = storage.replica().await;
    let kept = replica.create("ns/kept", "").await;
    let removed = replica.create("ns/doomed", "").await;
    let last = replica.delete("ns/doomed", removed).await;
    let mut watch = replica.watch(WatchStart::After(last)).await.unwrap();
    let stopped = replica.things.clone();
    drop(replica);
    assert_eq!(watch.next().await.unwrap_err(), WatchEnd::Reset);
    assert!(matches!(stopped.get("ns/kept", Freshness::Cached).await, Err(Error::Unavailable(_))));
    assert!(matches!(
        stopped.commit(&"ns/x".into(), Change::Create(object("")), None).await,
        Err(Error::Unavailable(_))
    ));

    let replica = storage.replica().await;
    assert_eq!(replica.list(LATEST).await, Ok(listed([("ns/kept", kept)])));
    for requested in [0, removed, last + 1] {
        let refused = replica.watch(WatchStart::After(requested)).await.err();
        assert_eq!(refused, Some(Error::Expired { requested, oldest: last }));
    }
    let mut watch = replica.watch(WatchStart::After(last)).await.unwrap();
    let created = replica.create("ns/new", "").await;
    expect_event(&mut watch, Added, "ns/new", created).await;
}

async fn collections_are_separate_and_have_metrics_once_opened(storage: TestStorage) {
    let replica = storage.replica().await;
    let thing = replica.create("ns/a", "").await;
    for (group, plural) in [("test.dev", "things2"), ("", "things")] {
        let other = replica.store.collection(group, plural);
        done(other.commit(&"a".into(), Change::Create(object("")), None).await.unwrap());
    }
    drop(replica);

    let replica = storage.replica().await;
    assert_eq!(replica.list(LATEST).await, Ok(listed([("ns/a", thing)])));
    assert!(replica.store.collection("", "things").get("a", Freshness::Cached).await.unwrap().is_some());
    replica.create("ns/b", "").await;
    replica.list(LATEST).await.unwrap();
    let text = prometheus::TextEncoder::new().encode_to_string(&replica.registry.gather()).unwrap();
    assert!(!text.contains("things2"));
    for line in [
        r#"apiserver_storage_objects{resource="things.test.dev"} 2"#,
        r#"apiserver_storage_objects{resource="things"} 1"#,
        r#"apiserver_resource_objects{group="test.dev",resource="things"} 2"#,
        r#"apiserver_terminated_watchers_total{group="test.dev",resource="things"} 0"#,
        r#"apiserver_watch_cache_read_wait_seconds_count{group="test.dev",resource="things"} 2"#,
        r#"etcd_request_duration_seconds_count{group="test.dev",operation="create",resource="things"} 1"#,
    ] {
        assert!(text.lines().any(|stored| stored == line), "{line} is not in {text}");
    }
}

async fn a_snapshot_finds_objects_by_tag_and_never_changes(storage: TestStorage) {
    let replica = storage.replica().await;
    let a = replica.create("ns/a", "tag=x").await;
    let b = replica.create("other/b", "tag=x").await;
    let before = replica.store.snapshot(Freshness::Latest).await.unwrap();
    let retagged = replica.update("ns/a", a, "tag=y").await;
    let after = replica.store.snapshot(Freshness::Latest).await.unwrap();

    let things = &replica.things;
    assert_eq!(summary(before.tagged(things, None, "x")), listed([("ns/a", a), ("other/b", b)]));
    assert_eq!(summary(before.tagged(things, Some("ns"), "x")), listed([("ns/a", a)]));
    assert_eq!(summary(after.tagged(things, None, "x")), listed([("other/b", b)]));
    assert_eq!(summary(after.tagged(things, None, "y")), listed([("ns/a", retagged)]));
    assert_ne!(before.version(things), after.version(things));
}
