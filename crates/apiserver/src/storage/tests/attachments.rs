//! Attachments, whose chunks must reach backups but never the cache.

use std::collections::HashSet;

use futures::TryStreamExt;

use super::*;
use crate::storage::backend::{Order, Record, Scan};

on_every_backend!(
    contents_come_back_whole_and_only_their_record_is_cached,
    a_removal_yields_to_any_write_since_its_snapshot,
    damaged_contents_are_never_returned_and_an_upload_repairs_them,
    chunks_without_a_record_are_deleted_once_they_have_been_seen_twice,
);

/// Returns contents of a little more than three chunks, no two of which are equal.
fn contents(seed: u32) -> Bytes {
    (0..800_000_u32).flat_map(|index| (index + seed).to_be_bytes()).collect()
}

impl Replica {
    fn attachments(&self) -> Attachments {
        self.store.attachments("test.dev")
    }

    async fn attach(&self, contents: &Bytes) -> Attachment {
        self.attachments().put("ns", contents.clone()).await.unwrap();
        let snapshot = self.store.snapshot(Freshness::Latest).await.unwrap();
        self.attachments().find(&snapshot, "ns", &Attachments::digest(contents)).unwrap()
    }

    async fn chunks(&self) -> Vec<Record> {
        let keys = self.store.0.layout.chunks_in("test.dev");
        let scan = self.store.0.backend.scan(Scan { keys, at: None, keys_only: true, order: Order::ByKey });
        scan.await.unwrap().pages.try_concat().await.unwrap()
    }
}

async fn contents_come_back_whole_and_only_their_record_is_cached(storage: TestStorage) {
    let replica = storage.replica().await;
    let mut watch = replica.watch(WatchStart::Now(Freshness::Latest)).await.unwrap();
    let attachment = replica.attach(&contents(0)).await;
    replica.attach(&contents(1)).await;
    let revision = replica.create("ns/a", "").await;
    // The cache has not been reloaded, which would have ended the watch.
    expect_event(&mut watch, EventKind::Added, "ns/a", revision).await;
    drop((watch, replica));

    let replica = storage.replica().await;
    assert!(replica.attachments().read(&attachment).await.unwrap() == Some(contents(0)));
    let inventory = replica.store.inventory(Freshness::Latest).await.unwrap();
    assert_eq!(inventory.count_except(&filter(None, "none=such", "")), 3);
    let snapshot = replica.store.snapshot(Freshness::Latest).await.unwrap();
    assert_eq!(replica.attachments().find(&snapshot, "other", &attachment.digest), None);
}

async fn a_removal_yields_to_any_write_since_its_snapshot(storage: TestStorage) {
    let replica = storage.replica().await;
    let attachment = replica.attach(&contents(0)).await;
    let before = replica.store.snapshot(Freshness::Latest).await.unwrap();
    replica.create("ns/user", "").await;
    assert!(!replica.attachments().remove(&attachment, &before.precondition).await.unwrap());
    assert_eq!(replica.chunks().await.len(), 4);

    let after = replica.store.snapshot(Freshness::Latest).await.unwrap();
    assert!(replica.attachments().remove(&attachment, &after.precondition).await.unwrap());
    assert_eq!(replica.chunks().await.len(), 0);
}

async fn damaged_contents_are_never_returned_and_an_upload_repairs_them(storage: TestStorage) {
    let replica = storage.replica().await;
    let attachment = replica.attach(&contents(0)).await;
    let changes: [fn(Revision) -> Change; 2] =
        [|expected| Change::Delete { expected }, |expected| Change::Update { expected, value: "x".into() }];
    for change in changes {
        let Record { key, revision, .. } = replica.chunks().await.remove(1);
        let inner = &replica.store.0;
        done(inner.backend.write(inner.layout.uncounted_write(key, change(revision))).await.unwrap());
        assert!(replica.attachments().read(&attachment).await.unwrap().is_none());
        replica.attach(&contents(0)).await;
        assert!(replica.attachments().read(&attachment).await.unwrap() == Some(contents(0)));
    }
}

async fn chunks_without_a_record_are_deleted_once_they_have_been_seen_twice(storage: TestStorage) {
    let replica = storage.replica().await;
    let kept = replica.attach(&contents(0)).await;
    let lost = replica.attach(&contents(1)).await;
    let records = replica.store.collection("test.dev", "attachments");
    let key = format!("ns/{}", lost.digest).into();
    done(records.commit(&key, Change::Delete { expected: lost.revision }, None).await.unwrap());

    let seen = replica.attachments().remove_stray_chunks(&HashSet::new()).await.unwrap();
    assert_eq!((seen.len(), replica.chunks().await.len()), (1, 8));
    let seen = replica.attachments().remove_stray_chunks(&seen).await.unwrap();
    assert_eq!((seen.len(), replica.chunks().await.len()), (0, 4));
    assert!(replica.attachments().read(&kept).await.unwrap() == Some(contents(0)));
}
