//! Contents that belong to objects, but are too large to keep in them or in the watch cache.
//!
//! An attachment is a small *record* and its *chunks*. The record is stored and cached like an object, in a collection
//! that no endpoint serves, so a [`MarkerPrecondition`] covers it. The chunks lie outside the cache's range of keys,
//! under an ID that the record holds. A record is written before its chunks, so chunks without one are never needed.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use futures::TryStreamExt;
use machinery::encoded::{self, Encoded, Key, Revision};
use machinery::selector::Filter;
use machinery::uid::random_uuid;
use serde::{Deserialize, Serialize};

use super::backend::{Order, Record, Scan};
use super::{Cause, Change, Collection, Commit, Error, Freshness, Items, MarkerPrecondition, Snapshot, Store};

/// A chunk stays well below etcd's limit on a request, which is 1.5 MiB by default.
const CHUNK_BYTES: usize = 1 << 20;
const COLLECTION: &str = "attachments";
/// How often the write of a record is tried while other uploads of the same contents keep changing it.
const MAX_TRIES: usize = 20;

/// The attachments of one API group. Each belongs to a namespace, and is named by the digest of its contents.
#[derive(Clone)]
pub struct Attachments {
    store: Store,
    records: Collection,
}

/// The record of an attachment. Its contents may be incomplete, if their upload was cut short.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attachment {
    /// The namespace that the attachment belongs to.
    pub namespace: String,
    /// The [digest](Attachments::digest) of the contents.
    pub digest: String,
    /// The revision at which the contents were last uploaded.
    pub revision: Revision,
    chunks_id: String,
}

/// A record as it is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredRecord {
    api_version: String,
    metadata: StoredMetadata,
    chunks_id: String,
}

#[derive(Serialize, Deserialize)]
struct StoredMetadata {
    namespace: String,
    name: String,
}

impl Attachment {
    fn decode(record: &Encoded) -> Option<Self> {
        let StoredRecord { metadata, chunks_id, .. } = serde_json::from_slice(record.json()).ok()?;
        Some(Attachment {
            namespace: metadata.namespace,
            digest: metadata.name,
            revision: record.revision(),
            chunks_id,
        })
    }

    fn key(&self) -> Key {
        encoded::key(&self.namespace, &self.digest)
    }
}

impl Store {
    /// Returns the attachments of an API group, which must have no resource named `attachments`.
    pub fn attachments(&self, group: &str) -> Attachments {
        Attachments { store: self.clone(), records: self.collection(group, COLLECTION) }
    }
}

impl Attachments {
    /// Returns the name of an attachment with these contents: `sha256:` and 64 hexadecimal digits.
    pub fn digest(contents: &[u8]) -> String {
        let digits: String = digest(&SHA256, contents).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        format!("sha256:{digits}")
    }

    /// Returns the record of one attachment, if there is one.
    pub fn find(&self, snapshot: &Snapshot, namespace: &str, digest: &str) -> Option<Attachment> {
        let record = snapshot.get(&self.records, &encoded::key(namespace, digest))?;
        Attachment::decode(&record)
    }

    /// Returns the records of one namespace, or of all.
    pub fn list(&self, snapshot: &Snapshot, namespace: Option<&str>) -> Vec<Attachment> {
        let filter = Filter { namespace: namespace.map(str::to_owned), ..Filter::default() };
        let records = Items::matching(snapshot.contents(&self.records), filter, None);
        records.filter_map(|record: Arc<Encoded>| Attachment::decode(&record)).collect()
    }

    /// Stores an attachment. If it exists already, its missing or damaged chunks are written again.
    pub async fn put(&self, namespace: &str, contents: Bytes) -> Result<(), Error> {
        let chunks_id = self.put_record(namespace, &Self::digest(&contents)).await?;
        let inner = &self.store.0;
        for (index, chunk) in contents.chunks(CHUNK_BYTES).enumerate() {
            let key = inner.layout.chunk_key(&self.folder(&chunks_id), index);
            let value = contents.slice_ref(chunk);
            let change = match inner.backend.get(key.clone(), None).await?.record {
                Some(stored) if stored.value == value => continue,
                Some(stored) => Change::Update { expected: stored.revision, value },
                None => Change::Create(value),
            };
            // A conflict comes from another upload of the same contents, which has written the same chunk.
            inner.backend.write(inner.layout.uncounted_write(key, change)).await?;
        }
        Ok(())
    }

    /// Creates a record, or gives an existing one a new revision. Returns the ID of its chunks.
    async fn put_record(&self, namespace: &str, digest: &str) -> Result<String, Error> {
        let key = encoded::key(namespace, digest);
        for _ in 0..MAX_TRIES {
            let snapshot = self.store.snapshot(Freshness::Latest).await?;
            let existing = self.find(&snapshot, namespace, digest);
            let chunks_id = existing.map_or_else(random_uuid, |existing| existing.chunks_id);
            let metadata = StoredMetadata { namespace: namespace.to_owned(), name: digest.to_owned() };
            let record =
                StoredRecord { api_version: format!("{}/v1", self.group()), metadata, chunks_id: chunks_id.clone() };
            let value = Bytes::from(serde_json::json!(record).to_string());
            let change = match snapshot.contents(&self.records).revision_of(&key) {
                Some(expected) => Change::Update { expected, value },
                None => Change::Create(value),
            };
            if let Commit::Done(_) = self.records.commit(&key, change, None).await? {
                return Ok(chunks_id);
            }
        }
        Err(Error::Unavailable(Cause::AttachmentContended))
    }

    /// Returns an attachment's contents, or `None` if they are incomplete or damaged.
    pub async fn read(&self, attachment: &Attachment) -> Result<Option<Bytes>, Error> {
        let chunks = self.scan(&self.folder(&attachment.chunks_id), false).await?;
        let contents = Vec::from_iter(chunks.iter().map(|chunk| &chunk.value[..])).concat();
        Ok((Self::digest(&contents) == attachment.digest).then(|| contents.into()))
    }

    /// Deletes an attachment, unless anything has been written since the snapshot that `precondition` came from.
    /// Returns whether it did.
    pub async fn remove(&self, attachment: &Attachment, precondition: &MarkerPrecondition) -> Result<bool, Error> {
        let change = Change::Delete { expected: attachment.revision };
        let commit = self.records.commit(&attachment.key(), change, Some(precondition)).await?;
        if !matches!(commit, Commit::Done(_)) {
            return Ok(false);
        }
        self.remove_chunks(&attachment.chunks_id).await?;
        Ok(true)
    }

    /// Deletes the chunks that have no record, such as those of a removal that was cut short.
    ///
    /// An import may write chunks just before their record. So only the chunks whose IDs are in `seen_before` are
    /// deleted, and the other IDs are returned for a later call.
    pub async fn remove_stray_chunks(&self, seen_before: &HashSet<String>) -> Result<HashSet<String>, Error> {
        let chunks = self.scan(self.group(), true).await?;
        let id_of = |chunk: &Record| Some(str::from_utf8(&chunk.key).ok()?.rsplit('/').nth(1)?.to_owned());
        let mut stray: BTreeSet<String> = chunks.iter().filter_map(id_of).collect();
        // The snapshot is taken after the scan, so that it has the record of every upload that the scan saw.
        let snapshot = self.store.snapshot(Freshness::Latest).await?;
        let records = self.list(&snapshot, None);
        if records.len() != snapshot.contents(&self.records).len() {
            // A record that cannot be decoded may be that of any chunk.
            return Ok(HashSet::new());
        }
        for record in &records {
            stray.remove(&record.chunks_id);
        }
        for id in stray.iter().filter(|id| seen_before.contains(*id)) {
            self.remove_chunks(id).await?;
        }
        Ok(stray.into_iter().filter(|id| !seen_before.contains(id)).collect())
    }

    async fn remove_chunks(&self, id: &str) -> Result<(), Error> {
        let inner = &self.store.0;
        for Record { key, revision, .. } in self.scan(&self.folder(id), true).await? {
            inner.backend.write(inner.layout.uncounted_write(key, Change::Delete { expected: revision })).await?;
        }
        Ok(())
    }

    async fn scan(&self, folder: &str, keys_only: bool) -> Result<Vec<Record>, Error> {
        let inner = &self.store.0;
        let scan = Scan { keys: inner.layout.chunks_in(folder), at: None, keys_only, order: Order::ByKey };
        Ok(inner.backend.scan(scan).await?.pages.try_concat().await?)
    }

    fn group(&self) -> &str {
        self.records.name().split('/').next().unwrap_or_default()
    }

    fn folder(&self, chunks_id: &str) -> String {
        format!("{}/{chunks_id}", self.group())
    }
}
