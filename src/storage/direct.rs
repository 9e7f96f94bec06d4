//! The stored objects without a cache, for tools that move them in or out.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio_util::sync::CancellationToken;

use super::backend::{Record, Scan};
use super::embedded::FILE_NAME;
use super::format::{self, Format};
use super::layout::{Layout, Place};
use super::{Backend, BackendConfig, Change, Commit, Error, OpenError};
use crate::machinery::encoded::Revision;

pub struct Direct {
    backend: Arc<dyn Backend>,
    layout: Layout,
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
        let backend = config.open(&CancellationToken::new())?;
        let found = match may_create {
            true => format::claim(&*backend, &layout).await,
            false => format::read(&*backend, &layout).await,
        };
        match found.map_err(Error::from)? {
            Format::Ours => Ok(Direct { backend, layout }),
            Format::Other(found) => Err(OpenError::NewerFormat { found }),
            Format::Unclaimed => Err(no_store()),
        }
    }

    /// Every object at one revision, each with that of its last change.
    pub async fn objects(&self) -> Result<(Revision, Objects<'_>), Error> {
        let snapshot = self.backend.scan(Scan { keys: self.layout.everything(), at: None, keys_only: false }).await?;
        let object = |record: Record| match self.layout.place(&record.key) {
            Place::Object { collection, key } => {
                Some(Ok((Stored { key: format!("{collection}/{key}"), value: record.value }, record.revision)))
            }
            Place::Format | Place::Marker | Place::Other => None,
        };
        let pages = snapshot.pages.map_ok(move |page| futures::stream::iter(page.into_iter().filter_map(object)));
        Ok((snapshot.revision, pages.map_err(Error::from).try_flatten().boxed()))
    }

    pub fn is_object_key(&self, key: &str) -> bool {
        matches!(self.layout.place(&self.layout.key(key)), Place::Object { .. })
    }

    /// Running servers see it as any other write. False if the key is no longer at `expected`.
    pub async fn put(&self, Stored { key, value }: Stored, expected: Option<Revision>) -> Result<bool, Error> {
        let change = match expected {
            Some(expected) => Change::Update { expected, value },
            None => Change::Create(value),
        };
        Ok(matches!(self.backend.write(self.layout.write(self.layout.key(&key), change)).await?, Commit::Done(_)))
    }
}
