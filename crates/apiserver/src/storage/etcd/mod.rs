//! The etcd backend, for releases from 3.4 on.

mod client;
mod compactor;
mod grpc;
mod member;
mod pages;
mod pongs;
mod proto;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use machinery::encoded::Revision;
use tokio_util::sync::CancellationToken;

use self::client::{Call, Client};
use self::proto::{Compare, KeyValue, RangeRequest, RangeResponse, RequestOp, TxnRequest, TxnResponse};
use super::OpenError;
use super::backend::{Backend, BackendError, Batches, Commit, Event, Lookup, Record, Scan, Snapshot, Write};

#[derive(Clone, Debug, Default)]
pub struct EtcdConfig {
    /// `host:port`, with or without a scheme. Without one, TLS is used if any file is given.
    pub endpoints: Vec<String>,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// Zero for never.
    pub compaction_interval: Duration,
}

pub struct Etcd {
    client: Arc<Client>,
}

impl Etcd {
    pub fn open(config: &EtcdConfig, stop: &CancellationToken) -> Result<Self, OpenError> {
        let client = Arc::new(Client::new(config)?);
        if !config.compaction_interval.is_zero() {
            let compactor = compactor::run(client.clone(), config.compaction_interval);
            tokio::spawn(stop.clone().run_until_cancelled_owned(compactor));
        }
        Ok(Etcd { client })
    }
}

#[async_trait]
impl Backend for Etcd {
    async fn get(&self, key: Bytes, at: Option<Revision>) -> Result<Lookup, BackendError> {
        let request = RangeRequest { key, revision: at.unwrap_or(0), ..Default::default() };
        let mut answer: RangeResponse = self.client.call(Call::Read, proto::RANGE, request).await?;
        Ok(Lookup { revision: answer.header.revision, record: answer.kvs.pop().map(Record::from) })
    }

    async fn scan(&self, scan: Scan) -> Result<Snapshot, BackendError> {
        // A small read fixes the revision, and steers the slow ones away from a member that hangs.
        let present = self.get(scan.keys.start.clone(), scan.at).await?.revision;
        let revision = scan.at.unwrap_or(present);
        Ok(Snapshot { revision, pages: pages::read(self.client.clone(), scan, revision) })
    }

    async fn write(&self, write: Write) -> Result<Commit, BackendError> {
        let Write { key, change, marker_key, marker_value, marker_expected, least_marker_version } = write;
        if change.expected() == Some(0) {
            // No key has this revision, but etcd would find that an absent one does.
            return Ok(Commit::Conflict);
        }
        let operation = match change.value() {
            Some(value) => RequestOp::put(key.clone(), value.clone()),
            None => RequestOp::delete(key.clone()),
        };
        let expected = change.expected().unwrap_or(0);
        let mut request = TxnRequest {
            compare: vec![Compare::mod_revision_is(key.clone(), expected)],
            success: vec![operation, RequestOp::put(marker_key.clone(), marker_value)],
            failure: Vec::new(),
        };
        // A marker that has the expected value has the version too, since no value comes twice.
        let on_marker = match (marker_expected, least_marker_version.checked_sub(1)) {
            (Some(value), _) => Some(Compare::value_is(marker_key, value)),
            (None, Some(too_low)) => Some(Compare::version_exceeds(marker_key, too_low)),
            (None, None) => None,
        };
        if let Some(condition) = on_marker {
            request.compare.push(condition);
            request.failure.push(RequestOp::get(key));
        }
        let answer: TxnResponse = self.client.call(Call::Write, proto::TXN, request).await?;
        let held = answer.responses.into_iter().find_map(|response| response.range);
        Ok(match held.map(|held| held.kvs.first().map_or(0, |held| held.mod_revision)) {
            _ if answer.succeeded => Commit::Done(answer.header.revision),
            Some(revision) if revision == expected => Commit::Outdated,
            _ => Commit::Conflict,
        })
    }

    async fn watch(&self, keys: Range<Bytes>, after: Revision) -> Result<Batches<Event>, BackendError> {
        // One revision early. Before 3.4.36, a watch that starts at the compaction revision is
        // accepted but misses a delete made there; this way that watch is refused instead.
        let create = proto::WatchCreateRequest { key: keys.start, range_end: keys.end, start_revision: after };
        let batches = stream::try_unfold(self.client.watch(create).await?, |mut responses| async move {
            let events = responses.next().await?.events;
            Ok(Some((events.into_iter().map(Event::from).collect(), responses)))
        });
        Ok(batches.boxed())
    }
}

impl From<KeyValue> for Record {
    fn from(held: KeyValue) -> Self {
        Record { key: held.key, value: held.value, revision: held.mod_revision, version: held.version }
    }
}

impl From<proto::Event> for Event {
    fn from(event: proto::Event) -> Self {
        if event.is_delete {
            Event::Delete { key: event.kv.key, revision: event.kv.mod_revision }
        } else {
            Event::Put(event.kv.into())
        }
    }
}
