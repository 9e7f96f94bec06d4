//! Tests with a backend that lags, loses events, is edited by hand or is restored. The cache must either stay correct
//! or be invalidated.

use std::pin::pin;

use futures::{future, poll};

use super::EventKind::{Added, Deleted, Modified};
use super::faulty_backend::Faults;
use super::*;
use crate::storage::backend::Event;

on_every_etcd!(
    a_latest_list_waits_for_a_lagging_watch,
    a_read_can_wait_for_a_revision_of_another_etcd_user,
    an_edit_without_the_marker_is_an_ordinary_event,
    a_deletion_without_the_marker_ends_watches_without_an_event,
    a_late_edit_expires_the_revision_that_lacked_it,
    the_consistency_check_finds_an_edit_that_never_arrived,
    a_delete_at_the_compaction_revision_is_not_lost,
    a_restore_that_goes_back_resets_watches,
    a_restored_store_takes_no_write_before_it_is_loaded_again,
    a_restore_that_has_caught_up_resets_watches,
);

const EDITED: &str = "/oam/test.dev/things/ns/edited";

/// The watch must end without having delivered anything, and must not be resumable.
async fn expect_reset(replica: &Replica, mut watch: Watch, seen: Revision) {
    assert_eq!(watch.next().await.unwrap_err(), WatchEnd::Reset);
    assert_eq!(watch.bookmark(), None);
    eventually(async || replica.list(LATEST).await.ok()).await;
    assert!(matches!(replica.watch(WatchStart::After(seen)).await, Err(Error::Expired { .. })));
}

async fn a_latest_list_waits_for_a_lagging_watch(storage: TestStorage) {
    let writer = storage.replica().await;
    let (reader, backend) = FaultyBackend::replica(&storage).await;
    backend.set(Faults { lagging: true, ..Default::default() });
    let first = writer.create("ns/a", "").await;
    let second = writer.create("ns/b", "").await;
    assert_eq!(reader.list(ListAt::Fresh(Freshness::Cached)).await, Ok(vec![]));

    let release = async {
        eventually(async || reader.store.0.cache.is_behind().then_some(())).await;
        backend.set(Faults::default());
    };
    let (list, watch, ()) = tokio::join!(reader.list(LATEST), reader.watch(WatchStart::After(first)), release);
    assert_eq!(list, Ok(listed([("ns/a", first), ("ns/b", second)])));
    expect_event(&mut watch.unwrap(), Added, "ns/b", second).await;
}

async fn a_read_can_wait_for_a_revision_of_another_etcd_user(mut storage: TestStorage) {
    let replica = storage.replica().await;
    let created = replica.create("ns/a", "").await;
    let mut watch = replica.watch(WatchStart::After(created)).await.unwrap();
    let foreign = storage.server().put("/registry/x", b"").await;
    assert_eq!(replica.list(ListAt::Exactly(foreign)).await, Ok(listed([("ns/a", created)])));
    assert_eq!(watch.bookmark(), Some(foreign));

    let never_requested = storage.server().put("/registry/x", b"").await;
    eventually(async || (watch.bookmark() == Some(never_requested)).then_some(())).await;
}

async fn an_edit_without_the_marker_is_an_ordinary_event(mut storage: TestStorage) {
    let (replica, backend) = FaultyBackend::replica(&storage).await;
    let created = replica.create("ns/a", "").await;
    let mut watch = replica.watch(WatchStart::After(created)).await.unwrap();
    // A marker read between an edit and its event would invalidate the cache, so reads are turned off.
    backend.set(Faults { offline: true, ..Default::default() });
    storage.server().put("/oam/stray", b"").await;
    storage.server().put("/oam/unknown.dev/others/x", b"not JSON").await;
    let edited = storage.server().put(EDITED, &object("")).await;
    expect_event(&mut watch, Added, "ns/edited", edited).await;
    assert_eq!(watch.bookmark(), Some(edited));

    backend.set(Faults::default());
    consistency_check::compare(&replica.store.0).await.unwrap();
    let later = replica.create("ns/b", "").await;
    expect_event(&mut watch, Added, "ns/b", later).await;
}

async fn a_deletion_without_the_marker_ends_watches_without_an_event(mut storage: TestStorage) {
    let replica = storage.replica().await;
    for prefix in ["/oam/test.dev/things/ns/a", "/oam/test.dev/", "/oam/"] {
        let created = replica.create("ns/a", "").await;
        let watch = replica.watch(WatchStart::After(created)).await.unwrap();
        storage.server().ctl(&["del", "--prefix", prefix]).await;
        expect_reset(&replica, watch, created).await;
    }
}

async fn a_late_edit_expires_the_revision_that_lacked_it(mut storage: TestStorage) {
    let (replica, backend) = FaultyBackend::replica(&storage).await;
    backend.set(Faults { lagging: true, ..Default::default() });
    let edited = storage.server().put(EDITED, &object("")).await;
    let watch = replica.watch(WatchStart::After(edited)).await.unwrap();
    backend.set(Faults::default());
    expect_reset(&replica, watch, edited).await;
    assert_eq!(replica.list(LATEST).await, Ok(listed([("ns/edited", edited)])));
}

async fn the_consistency_check_finds_an_edit_that_never_arrived(mut storage: TestStorage) {
    let (replica, backend) = FaultyBackend::replica(&storage).await;
    replica.create("ns/edited", "").await;
    replica.list(LATEST).await.unwrap();
    backend.set(Faults { loses: Some(|event| event.key() == EDITED), ..Default::default() });
    for edit in [&["put", EDITED, str::from_utf8(&object("v=2")).unwrap()][..], &["del", EDITED]] {
        storage.server().ctl(edit).await;
        let mut watch = replica.watch(WatchStart::Now(Freshness::Latest)).await.unwrap();
        let seen = watch.bookmark().unwrap();
        replica.store.0.check_consistency_now.notify_one();
        expect_reset(&replica, watch, seen).await;
    }
    assert_eq!(replica.list(LATEST).await, Ok(vec![]));
}

async fn a_delete_at_the_compaction_revision_is_not_lost(mut storage: TestStorage) {
    let (replica, backend) = FaultyBackend::replica(&storage).await;
    let created = replica.create("ns/edited", "").await;
    let watch = replica.watch(WatchStart::After(created)).await.unwrap();
    backend.set(Faults { offline: true, ..Default::default() });
    storage.server().kill();
    storage.server().resume().await;
    storage.server().ctl(&["del", EDITED]).await;
    storage.server().compact(created + 1).await;
    backend.set(Faults::default());
    expect_reset(&replica, watch, created).await;
    assert_eq!(replica.list(LATEST).await, Ok(vec![]));
}

/// Writes `ns/lost`, and then restores etcd to a state before that write while the replica cannot read it.
async fn restored(storage: &mut TestStorage) -> (Replica, Arc<FaultyBackend>, Watch, Revision) {
    let (replica, backend) = FaultyBackend::replica(storage).await;
    let server = storage.server();
    let backup = server.data_dir().with_extension("backup");
    server.kill();
    assert!(std::process::Command::new("cp").arg("-R").arg(server.data_dir()).arg(&backup).status().unwrap().success());
    server.resume().await;
    let lost = replica.create("ns/lost", "").await;
    let watch = eventually(async || replica.watch(WatchStart::After(lost)).await.ok()).await;

    backend.set(Faults { offline: true, ..Default::default() });
    server.kill();
    std::fs::remove_dir_all(server.data_dir()).unwrap();
    std::fs::rename(backup, server.data_dir()).unwrap();
    server.resume().await;
    (replica, backend, watch, lost)
}

async fn a_restore_that_goes_back_resets_watches(mut storage: TestStorage) {
    let (replica, backend, watch, lost) = restored(&mut storage).await;
    backend.set(Faults::default());
    assert_eq!(eventually(async || replica.list(LATEST).await.ok()).await, []);
    expect_reset(&replica, watch, lost).await;
}

async fn a_restored_store_takes_no_write_before_it_is_loaded_again(mut storage: TestStorage) {
    let (replica, backend, _, _) = restored(&mut storage).await;
    // The first tries may meet the connection to the etcd that was killed.
    let create = async || replica.things.commit(&"ns/early".into(), Change::Create(object("")), None).await;
    let answer = eventually(async || match create().await {
        Err(Error::Unavailable(_) | Error::UnknownOutcome(_)) => None,
        answer => Some(answer),
    });
    assert_eq!(answer.await, Err(Error::NotLoaded));
    backend.set(Faults::default());
    assert_eq!(eventually(async || replica.list(LATEST).await.ok()).await, []);
}

async fn a_restore_that_has_caught_up_resets_watches(mut storage: TestStorage) {
    let (replica, backend, watch, lost) = restored(&mut storage).await;
    let writer = storage.replica().await;
    let a = writer.create("ns/a", "").await;
    let b = writer.create("ns/b", "").await;
    assert_eq!(a, lost);
    backend.set(Faults::default());
    assert_eq!(eventually(async || replica.list(LATEST).await.ok()).await, listed([("ns/a", a), ("ns/b", b)]));
    expect_reset(&replica, watch, lost).await;
}

#[tokio::test]
async fn a_lost_event_resets_watches_before_a_later_one_is_delivered() {
    let whole_revision: fn(&Event) -> bool = |event| event.revision() == 4;
    let delete_alone: fn(&Event) -> bool = |event| matches!(event, Event::Delete { .. });
    for loses in [whole_revision, delete_alone] {
        let storage = TestStorage::embedded();
        let (replica, backend) = FaultyBackend::replica(&storage).await;
        let created = replica.create("ns/a", "").await;
        let watch = replica.watch(WatchStart::After(created)).await.unwrap();
        backend.set(Faults { loses: Some(loses), ..Default::default() });
        assert_eq!(replica.delete("ns/a", created).await, 4);
        let later = replica.create("ns/b", "").await;
        in_time(expect_reset(&replica, watch, created)).await;
        assert_eq!(replica.list(LATEST).await, Ok(listed([("ns/b", later)])));
    }
}

#[tokio::test]
async fn repeated_events_are_delivered_once() {
    let storage = TestStorage::embedded();
    let (replica, backend) = FaultyBackend::replica(&storage).await;
    let mut watch = replica.watch(WatchStart::Now(Freshness::Latest)).await.unwrap();
    backend.set(Faults { repeats: true, ..Default::default() });
    let created = replica.create("ns/a", "").await;
    let updated = replica.update("ns/a", created, "").await;
    let deleted = replica.delete("ns/a", updated).await;
    replica.list(LATEST).await.unwrap();
    for (kind, revision) in [(Added, created), (Modified, updated), (Deleted, deleted)] {
        in_time(expect_event(&mut watch, kind, "ns/a", revision)).await;
    }
    assert!(watch.try_next().is_none());
}

#[tokio::test]
async fn a_silent_watch_is_reopened_and_nothing_is_missed() {
    let storage = TestStorage::etcd(EtcdRelease::Old).await;
    let (replica, backend) = FaultyBackend::replica(&storage).await;
    let mut watch = replica.watch(WatchStart::Now(Freshness::Latest)).await.unwrap();
    backend.set(Faults { silenced_watches: 1, ..Default::default() });
    let created = replica.create("ns/a", "").await;
    in_time(expect_event(&mut watch, Added, "ns/a", created)).await;
    assert!(backend.counts().watches > 1);
}

#[tokio::test]
async fn a_read_fails_if_the_cache_cannot_catch_up() {
    let storage = TestStorage::etcd(EtcdRelease::Old).await;
    let (replica, backend) = FaultyBackend::replica(&storage).await;
    let healthy = TestStorage::embedded();
    let healthy = healthy.replica().await;
    backend.set(Faults { lagging: true, ..Default::default() });
    replica.create("ns/a", "").await;
    let current = healthy.create("ns/a", "").await;
    let requested = current + 1;
    let (stale, ahead) = tokio::join!(replica.list(LATEST), healthy.list(ListAt::Exactly(requested)));
    assert!(matches!(stale, Err(Error::Unavailable(_))), "{stale:?}");
    assert_eq!(ahead, Err(Error::TooNew { requested, current }));
}

#[tokio::test]
async fn requests_share_a_marker_read_unless_it_began_before_them() {
    const READERS: usize = 100;
    let storage = TestStorage::embedded();
    let (replica, backend) = FaultyBackend::replica(&storage).await;
    backend.set(Faults { slow_answers: true, lagging: true, ..Default::default() });
    let gets = backend.counts().gets;
    backend.until(|counts| counts.gets > gets).await;

    let created = replica.create("ns/a", "").await;
    let mut readers = pin!(future::join_all((0..READERS).map(|_| replica.list(LATEST))));
    assert!(poll!(&mut readers).is_pending());
    backend.set(Faults { lagging: true, ..Default::default() });
    let release = async {
        eventually(async || replica.store.0.cache.is_behind().then_some(())).await;
        backend.set(Faults::default());
    };
    let (lists, ()) = in_time(future::join(readers, release)).await;
    assert_eq!(lists, vec![Ok(listed([("ns/a", created)])); READERS]);
    assert!(backend.counts().gets < gets + READERS / 4);
}
