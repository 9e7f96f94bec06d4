//! Access to the stored objects without a cache, for export, import and migration.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use machinery::encoded::Revision;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::backend::{Order, Record, Scan, Write};
use super::embedded::FILE_NAME;
use super::format::{self, Format};
use super::identity::{IdentityValue, StoredIdentity};
use super::layout::{KeyKind, Layout};
use super::{Backend, BackendConfig, Cause, Change, Commit, Error, Identity, OpenError};

/// How many scratch keys [`DirectStore::advance_revision`] writes concurrently.
const SCRATCH_KEYS: u64 = 16;
/// How often a write of the identity is tried while other writers keep changing it.
const MAX_TRIES: usize = 100;

/// A connection to the backend that reads and writes objects as plain bytes.
pub struct DirectStore {
    backend: Arc<dyn Backend>,
    layout: Layout,
    /// Stops the backend on drop, which unlocks an embedded store for other processes.
    _stop: DropGuard,
}

/// An object as it is stored, whether or not it can be decoded.
pub struct StoredObject {
    /// The key without the store's prefix: `GROUP/PLURAL/NAMESPACE/NAME`.
    pub key: String,
    /// The stored bytes.
    pub value: Bytes,
}

impl StoredObject {
    /// Whether this is a chunk of an [attachment](super::Attachments), which holds any bytes, instead of an object.
    pub fn is_chunk(&self) -> bool {
        Layout::is_uncached(&self.key)
    }
}

type Objects<'a> = BoxStream<'a, Result<(StoredObject, Revision), Error>>;

impl DirectStore {
    /// Opens the store under `prefix`, and fails if its format is not the supported one. An empty store is
    /// initialized if `may_create` is set, and is [`OpenError::NoStore`] otherwise.
    pub async fn open(config: BackendConfig, prefix: &str, may_create: bool) -> Result<Self, OpenError> {
        let layout = Layout::new(prefix)?;
        let no_store = || OpenError::NoStore { prefix: prefix.to_owned() };
        if !may_create && matches!(&config, BackendConfig::Embedded { data_dir } if !data_dir.join(FILE_NAME).exists())
        {
            return Err(no_store());
        }
        let stop = CancellationToken::new();
        let backend = config.open(&stop)?;
        let _stop = stop.drop_guard();
        let found = if may_create {
            format::create_if_absent(&*backend, &layout).await
        } else {
            format::read(&*backend, &layout).await
        };
        match found.map_err(Error::from)? {
            Format::Supported => Ok(DirectStore { backend, layout, _stop }),
            Format::Other(found) => Err(OpenError::NewerFormat { found }),
            Format::Absent => Err(no_store()),
        }
    }

    /// Returns the current revision and every object as of that revision, each with the revision of its last change.
    pub async fn objects(&self) -> Result<(Revision, Objects<'_>), Error> {
        let scan = Scan { keys: self.layout.all_keys(), at: None, keys_only: false, order: Order::ByKey };
        let snapshot = self.backend.scan(scan).await?;
        let object = |record: Record| match self.layout.classify(&record.key) {
            KeyKind::Object { collection, key } => {
                Some(Ok((StoredObject { key: format!("{collection}/{key}"), value: record.value }, record.revision)))
            }
            KeyKind::Format | KeyKind::Marker | KeyKind::Identity | KeyKind::Other => None,
        };
        let pages = snapshot.pages.map_ok(move |page| futures::stream::iter(page.into_iter().filter_map(object)));
        Ok((snapshot.revision, pages.map_err(Error::from).try_flatten().boxed()))
    }

    /// Whether `key`, which has no prefix, is the key of an object and not one of the store's own keys.
    pub fn is_object_key(key: &str) -> bool {
        matches!(KeyKind::of_relative_key(key), KeyKind::Object { .. })
    }

    /// Writes an object, which running servers see like any other write. `expected` is the key's revision, or `None`
    /// if the key must be absent. Returns false, and writes nothing, if that condition does not hold.
    pub async fn put(
        &self,
        StoredObject { key, value }: StoredObject,
        expected: Option<Revision>,
    ) -> Result<bool, Error> {
        let change = match expected {
            Some(expected) => Change::Update { expected, value },
            None => Change::Create(value),
        };
        let write = self.write_of(&key, change);
        Ok(matches!(self.backend.write(write).await?, Commit::Done(_)))
    }

    /// Deletes an object. Returns false, and deletes nothing, if the key is no longer at revision `expected`.
    pub async fn remove(&self, key: &str, expected: Revision) -> Result<bool, Error> {
        let write = self.write_of(key, Change::Delete { expected });
        Ok(matches!(self.backend.write(write).await?, Commit::Done(_)))
    }

    fn write_of(&self, key: &str, change: Change) -> Write {
        // A cache that saw the marker change alone would conclude that it has lost an event.
        match Layout::is_uncached(key) {
            true => self.layout.uncounted_write(self.layout.key(key), change),
            false => self.layout.write(self.layout.key(key), change),
        }
    }

    /// Returns the backend's current revision.
    pub async fn revision(&self) -> Result<Revision, Error> {
        Ok(self.backend.get(self.layout.marker_key(), None).await?.revision)
    }

    /// Advances the backend's revision by at least `count`, by creating and deleting scratch keys.
    pub async fn advance_revision(&self, count: u64) -> Result<(), Error> {
        let spend = async |index: u64| {
            let key = self.layout.key(&format!("_spent{index}"));
            for _ in 0..count.div_ceil(2 * SCRATCH_KEYS) {
                // The create may conflict with a key that a killed run left behind, so the key is read again.
                self.backend.write(self.layout.write(key.clone(), Change::Create(Bytes::new()))).await?;
                if let Some(Record { revision: expected, .. }) = self.backend.get(key.clone(), None).await?.record {
                    self.backend.write(self.layout.write(key.clone(), Change::Delete { expected })).await?;
                }
            }
            Ok::<_, Error>(())
        };
        futures::future::try_join_all((0..SCRATCH_KEYS).map(spend)).await.map(drop)
    }

    /// Makes every running server reload its cache, which expires all earlier revisions. Servers reload whenever the
    /// identity key is written, even with the value that it already had.
    pub async fn expire_watches(&self) -> Result<(), Error> {
        self.rewrite_identity(|stored, _| stored.value().cloned()).await.map(drop)
    }

    /// Returns the store's identity as it was `at` a revision, or the current one. A store has no identity until an
    /// aggregated server has used it, and has none during an import.
    pub async fn identity(&self, at: Option<Revision>) -> Result<Option<Identity>, Error> {
        let (stored, marker_version) = StoredIdentity::read(&*self.backend, &self.layout, at).await?;
        Ok(stored.at(marker_version))
    }

    /// Removes the store's identity until [`DirectStore::end_import`], so that no server serves an incomplete set of
    /// objects. Returns the removed identity, whose count includes every write that a running server may have
    /// recorded for it.
    pub async fn begin_import(&self) -> Result<Option<Identity>, Error> {
        let replaced = self.rewrite_identity(|_, _| Some(IdentityValue::Importing)).await?;
        let (_, marker_version) = StoredIdentity::read(&*self.backend, &self.layout, None).await?;
        // The write that removed the identity does not count.
        Ok(replaced.at(marker_version.saturating_sub(1)))
    }

    /// Gives the store this identity, so that servers serve it again.
    pub async fn end_import(&self, identity: &Identity) -> Result<(), Error> {
        let next = |_: &StoredIdentity, marker_version| Some(IdentityValue::continuing(identity, marker_version));
        self.rewrite_identity(next).await?;
        Ok(())
    }

    /// Writes the value that `next` computes from the stored identity and the marker's version. Returns the identity
    /// that was replaced.
    async fn rewrite_identity(
        &self,
        next: impl Fn(&StoredIdentity, u64) -> Option<IdentityValue>,
    ) -> Result<StoredIdentity, Error> {
        for _ in 0..MAX_TRIES {
            let (stored, marker_version) = StoredIdentity::read(&*self.backend, &self.layout, None).await?;
            let Some(value) = next(&stored, marker_version) else {
                return Err(Error::Unavailable(Cause::NoIdentity));
            };
            if stored.replace(&*self.backend, &self.layout, &value).await? {
                return Ok(stored);
            }
        }
        Err(Error::Unavailable(Cause::IdentityContended))
    }
}
