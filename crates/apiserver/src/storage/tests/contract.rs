//! What [`Backend`] promises, checked on each implementation.

use futures::{StreamExt, TryStreamExt, future};

use super::*;
use crate::storage::backend::{BackendError, Batches, Event, Order, Record, Scan, Write};

on_every_backend!(
    a_write_happens_only_if_its_condition_holds,
    a_write_with_a_marker_precondition_fails_after_any_other_write,
    one_of_many_racing_writes_wins,
    a_scan_is_one_ordered_snapshot,
    a_watch_gives_every_change_in_whole_revisions,
    a_past_revision_is_exact_or_refused,
    an_oversized_value_is_refused,
);

const MARKER: &str = "/t/_marker";

fn write(key: &str, change: Change) -> Write {
    Write {
        key: key.to_owned().into(),
        change,
        marker_key: MARKER.into(),
        marker_value: "m".into(),
        expected_marker_value: None,
        min_marker_version: 0,
    }
}

fn create(key: &str, value: impl Into<Bytes>) -> Write {
    write(key, Change::Create(value.into()))
}

fn record(key: &'static str, value: &'static str, revision: Revision, version: u64) -> Record {
    Record { key: key.into(), value: value.into(), revision, version }
}

fn scan(from: &'static str, to: &'static str) -> Scan {
    Scan { keys: from.into()..to.into(), at: None, keys_only: false, order: Order::ByKey }
}

async fn a_write_happens_only_if_its_condition_holds(storage: TestStorage) {
    let backend = storage.backend();
    let get = async |key: &'static str| backend.get(key.into(), None).await.unwrap();
    let update = |expected| write("/t/a", Change::Update { expected, value: "2".into() });
    let delete = |expected| write("/t/a", Change::Delete { expected });
    let empty = get("/t/a").await;
    assert!(empty.revision > 0 && empty.record.is_none());
    for refused in [update(0), update(1), delete(0), delete(1)] {
        assert_eq!(backend.write(refused).await, Ok(Commit::Conflict));
    }
    assert_eq!(get(MARKER).await.record, None);

    let created = done(backend.write(create("/t/a", "1")).await.unwrap());
    assert!(created > empty.revision);
    for refused in [create("/t/a", "2"), update(created - 1), update(u64::MAX), delete(created + 1)] {
        assert_eq!(backend.write(refused).await, Ok(Commit::Conflict));
    }
    assert_eq!(get("/t/a").await.record, Some(record("/t/a", "1", created, 1)));
    assert_eq!(get("/t/a").await.revision, created);

    let updated = done(backend.write(update(created)).await.unwrap());
    assert_eq!(get("/t/a").await.record, Some(record("/t/a", "2", updated, 2)));
    let deleted = done(backend.write(delete(updated)).await.unwrap());
    assert_eq!(get("/t/a").await.record, None);
    assert_eq!(get(MARKER).await.record, Some(record(MARKER, "m", deleted, 3)));
}

async fn a_write_with_a_marker_precondition_fails_after_any_other_write(storage: TestStorage) {
    let backend = storage.backend();
    let after = async |marker: &'static str, write| {
        let write = Write { expected_marker_value: Some(marker.into()), marker_value: "next".into(), ..write };
        backend.write(write).await.unwrap()
    };
    assert_eq!(after("m", create("/t/a", "1")).await, Commit::Outdated);
    let first = done(backend.write(create("/t/a", "1")).await.unwrap());
    let second = done(after("m", create("/t/b", "1")).await);
    let update = |expected| write("/t/a", Change::Update { expected, value: "2".into() });
    assert_eq!(after("m", create("/t/c", "1")).await, Commit::Outdated);
    assert_eq!(after("m", update(first)).await, Commit::Outdated);
    for marker in ["m", "next"] {
        assert_eq!(after(marker, create("/t/a", "1")).await, Commit::Conflict);
        assert_eq!(after(marker, update(second)).await, Commit::Conflict);
    }
    assert_eq!(done(after("next", update(first)).await), second + 1);
}

async fn one_of_many_racing_writes_wins(storage: TestStorage) {
    let backend = storage.backend();
    let results = future::try_join_all((0..32).map(|_| backend.write(create("/t/a", "1")))).await.unwrap();
    assert_eq!(results.iter().filter(|result| **result != Commit::Conflict).count(), 1);
}

async fn a_scan_is_one_ordered_snapshot(storage: TestStorage) {
    let backend = storage.backend();
    // The values fill more than one page on either backend, and exceed gRPC's default limit on a message.
    let keys: Vec<_> = (0..66).map(|index| format!("/t/k/{index:03}")).collect();
    for key in &keys {
        backend.write(create(key, vec![b'x'; 65 << 10])).await.unwrap();
    }
    let last = done(backend.write(create("/t/k0", "outside")).await.unwrap());

    let snapshot = backend.scan(scan("/t/k/", "/t/k0")).await.unwrap();
    backend.write(create("/t/k/999", "later")).await.unwrap();
    let pages: Vec<_> = snapshot.pages.try_collect().await.unwrap();
    assert!(pages.len() > 1);
    assert_eq!(snapshot.revision, last);
    assert_eq!(pages.concat().into_iter().map(|record| record.key).collect::<Vec<_>>(), keys);

    let all = async |scan| backend.scan(scan).await.unwrap().pages.try_concat().await.unwrap();
    let bare = all(Scan { keys_only: true, ..scan("/t/k0", "/t/l") }).await;
    assert_eq!(bare, [record("/t/k0", "", last, 1)]);
    assert_eq!(all(scan("/t/z", "/t/a")).await, []);

    let mut unordered = all(Scan { order: Order::Any, ..scan("/t/", "/t0") }).await;
    unordered.sort_by(|left, right| left.key.cmp(&right.key));
    assert!(unordered == all(scan("/t/", "/t0")).await);
}

/// Reads through revision `last`, and leaves out the repeats that the contract allows.
async fn events_between(batches: &mut Batches<Event>, mut after: Revision, last: Revision) -> Vec<Event> {
    let mut events = Vec::new();
    while after < last {
        let batch = batches.next().await.unwrap().unwrap();
        assert!(batch.chunk_by(|a, b| a.revision() == b.revision()).all(|revision| revision.len() == 2));
        events.extend(batch.into_iter().filter(|event| event.revision() > after));
        after = events.last().map_or(after, Event::revision);
    }
    events
}

async fn a_watch_gives_every_change_in_whole_revisions(storage: TestStorage) {
    let backend = storage.backend();
    let start = done(backend.write(create("/t/a", "1")).await.unwrap());
    let missed = done(backend.write(write("/t/a", Change::Delete { expected: start })).await.unwrap());
    let mut batches = backend.watch("/t/".into().."/t0".into(), start).await.unwrap();
    backend.write(Write { marker_key: "/u/_marker".into(), ..create("/u/a", "elsewhere") }).await.unwrap();
    let live = done(backend.write(create("/t/b", "2")).await.unwrap());
    assert_eq!(
        events_between(&mut batches, start, live).await,
        [
            Event::Delete { key: "/t/a".into(), revision: missed },
            Event::Put(record(MARKER, "m", missed, 2)),
            Event::Put(record("/t/b", "2", live, 1)),
            Event::Put(record(MARKER, "m", live, 3)),
        ]
    );
}

async fn a_past_revision_is_exact_or_refused(storage: TestStorage) {
    let backend = storage.backend();
    let get = async |at| backend.get("/t/a".into(), Some(at)).await.map(|lookup| lookup.record);
    let created = done(backend.write(create("/t/a", "1")).await.unwrap());
    let original = Ok(Some(record("/t/a", "1", created, 1)));
    assert_eq!(get(created).await, original);
    let deleted = done(backend.write(write("/t/a", Change::Delete { expected: created })).await.unwrap());
    assert!([original, Err(BackendError::OutOfHistory)].contains(&get(created).await));

    assert_eq!(get(deleted + 1).await, Err(BackendError::OutOfHistory));
    let future = backend.scan(Scan { at: Some(deleted + 1), ..scan("/t/", "/t0") }).await;
    assert_eq!(future.err(), Some(BackendError::OutOfHistory));
    let first_batch = async { backend.watch("/t/".into().."/t0".into(), deleted + 1).await?.try_next().await };
    assert_eq!(first_batch.await, Err(BackendError::OutOfHistory));
}

async fn an_oversized_value_is_refused(storage: TestStorage) {
    let backend = storage.backend();
    // etcd refuses the first itself, and the second in its gRPC layer.
    for size in [1700 << 10, 3 << 20] {
        assert_eq!(backend.write(create("/t/a", vec![b'x'; size])).await, Err(BackendError::TooLarge));
    }
    done(backend.write(create("/t/a", vec![b'x'; 1400 << 10])).await.unwrap());
}
