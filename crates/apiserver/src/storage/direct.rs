//! The stored objects without a cache, for tools that move them in or out.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use machinery::encoded::Revision;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::backend::{BackendError, Order, Record, Scan};
use super::embedded::FILE_NAME;
use super::format::{self, Format};
use super::identity::{self, StoredIdentity};
use super::layout::{Layout, Place};
use super::{Backend, BackendConfig, Change, Commit, Error, Identity, OpenError};

/// Keys that are written side by side to use up revisions.
const SPENDING_LANES: u64 = 16;
const MAX_TRIES: usize = 100;

pub struct Direct {
    backend: Arc<dyn Backend>,
    layout: Layout,
    /// Frees an embedded store for another process.
    _stop: DropGuard,
}

/// An object as it is stored, whether or not it can be decoded.
pub struct Stored {
    /// `GROUP/PLURAL/NAMESPACE/NAME`.
    pub key: String,
    pub value: Bytes,
}

type Objects<'a> = BoxStream<'a, Result<(Stored, Revision), Error>>;

impl Direct {
    /// Refuses a newer format. With `may_create`, an empty store is given ours; else it is refused.
    pub async fn open(config: BackendConfig, prefix: &str, may_create: bool) -> Result<Self, OpenError> {
        let layout = Layout::new(prefix)?;
        let no_store = || OpenError::NoStore { prefix: prefix.to_owned() };
        if !may_create && matches!(&config, BackendConfig::Embedded { data_dir } if !data_dir.join(FILE_NAME).exists())
        {
            return Err(no_store());
        }
        let stop = CancellationToken::new();
        let (backend, _stop) = (config.open(&stop)?, stop.drop_guard());
        let found = match may_create {
            true => format::claim(&*backend, &layout).await,
            false => format::read(&*backend, &layout).await,
        };
        match found.map_err(Error::from)? {
            Format::Ours => Ok(Direct { backend, layout, _stop }),
            Format::Other(found) => Err(OpenError::NewerFormat { found }),
            Format::Unclaimed => Err(no_store()),
        }
    }

    /// Every object at one revision, each with that of its last change.
    pub async fn objects(&self) -> Result<(Revision, Objects<'_>), Error> {
        let scan = Scan { keys: self.layout.everything(), at: None, keys_only: false, order: Order::ByKey };
        let snapshot = self.backend.scan(scan).await?;
        let object = |record: Record| match self.layout.place(&record.key) {
            Place::Object { collection, key } => {
                Some(Ok((Stored { key: format!("{collection}/{key}"), value: record.value }, record.revision)))
            }
            Place::Format | Place::Marker | Place::Identity | Place::Other => None,
        };
        let pages = snapshot.pages.map_ok(move |page| futures::stream::iter(page.into_iter().filter_map(object)));
        Ok((snapshot.revision, pages.map_err(Error::from).try_flatten().boxed()))
    }

    pub fn is_object_key(key: &str) -> bool {
        matches!(Place::of_name(key), Place::Object { .. })
    }

    /// Running servers see it as any other write. False if the key is no longer at `expected`.
    pub async fn put(&self, Stored { key, value }: Stored, expected: Option<Revision>) -> Result<bool, Error> {
        let change = match expected {
            Some(expected) => Change::Update { expected, value },
            None => Change::Create(value),
        };
        Ok(matches!(self.backend.write(self.layout.write(self.layout.key(&key), change)).await?, Commit::Done(_)))
    }

    /// False if the key is no longer at `expected`.
    pub async fn remove(&self, key: &str, expected: Revision) -> Result<bool, Error> {
        let write = self.layout.write(self.layout.key(key), Change::Delete { expected });
        Ok(matches!(self.backend.write(write).await?, Commit::Done(_)))
    }

    pub async fn revision(&self) -> Result<Revision, Error> {
        Ok(self.backend.get(self.layout.marker_key(), None).await?.revision)
    }

    /// Takes the revision at least this much further, and changes no object.
    pub async fn spend_revisions(&self, count: u64) -> Result<(), Error> {
        let spend = async |lane: u64| {
            let key = self.layout.key(&format!("_spent{lane}"));
            for _ in 0..count.div_ceil(2 * SPENDING_LANES) {
                // A run that was killed may have left the key.
                self.backend.write(self.layout.write(key.clone(), Change::Create(Bytes::new()))).await?;
                if let Some(Record { revision: expected, .. }) = self.backend.get(key.clone(), None).await?.record {
                    self.backend.write(self.layout.write(key.clone(), Change::Delete { expected })).await?;
                }
            }
            Ok::<_, Error>(())
        };
        futures::future::try_join_all((0..SPENDING_LANES).map(spend)).await.map(drop)
    }

    /// Makes every running server refill its cache, which expires all earlier revisions. They do so
    /// when the identity is written, even with the value that it had.
    pub async fn expire_watches(&self) -> Result<(), Error> {
        self.rewrite_identity(|stored, _| stored.value().cloned()).await.map(drop)
    }

    /// The identity as it was `at` a revision, or else as it is. A store has none until a server behind a
    /// cluster has used it, and none during an import.
    pub async fn identity(&self, at: Option<Revision>) -> Result<Option<Identity>, Error> {
        let (stored, marker_version) = StoredIdentity::read(&*self.backend, &self.layout, at).await?;
        Ok(stored.at(marker_version))
    }

    /// Takes the identity away until [`Direct::end_import`], so that no server answers from a part of the objects.
    /// Returns that identity, with every write that a running server may have recorded for it.
    pub async fn begin_import(&self) -> Result<Option<Identity>, Error> {
        let replaced = self.rewrite_identity(|_, _| Some(identity::Value::Importing)).await?;
        let (_, marker_version) = StoredIdentity::read(&*self.backend, &self.layout, None).await?;
        // The write that took the identity away does not count.
        Ok(replaced.at(marker_version.saturating_sub(1)))
    }

    pub async fn end_import(&self, identity: &Identity) -> Result<(), Error> {
        self.rewrite_identity(|_, marker_version| Some(identity::Value::continuing(identity, marker_version)))
            .await
            .map(drop)
    }

    /// Returns what it replaced.
    async fn rewrite_identity(
        &self,
        next: impl Fn(&StoredIdentity, u64) -> Option<identity::Value>,
    ) -> Result<StoredIdentity, Error> {
        let failure = |why: &str| Error::from(BackendError::Unavailable(why.to_owned()));
        for _ in 0..MAX_TRIES {
            let (stored, marker_version) = StoredIdentity::read(&*self.backend, &self.layout, None).await?;
            let value = next(&stored, marker_version);
            let value =
                value.ok_or_else(|| failure("the store has no identity: run this release of the server on it"))?;
            if stored.replace(&*self.backend, &self.layout, &value).await? {
                return Ok(stored);
            }
        }
        Err(failure("other writes keep changing the store's identity"))
    }
}
