//! The etcd backend, for releases from 3.4 on.

mod client;
mod compactor;
mod error;
mod grpc;
mod member;
mod pages;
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

use self::client::{CallKind, Client};
pub use self::error::EtcdError;
use self::proto::{Compare, KeyValue, RangeRequest, RangeResponse, RequestOp, TxnRequest, TxnResponse};
use super::OpenError;
use super::backend::{Backend, BackendError, Batches, Commit, Event, Lookup, Record, Scan, ScanResult, Write};

/// How to connect to etcd. The fields correspond to kube-apiserver's `--etcd-*` flags.
#[derive(Clone, Debug, Default)]
pub struct EtcdConfig {
    /// Each endpoint is `host:port`, with or without a scheme. Without a scheme, TLS is used if any file is given.
    pub endpoints: Vec<String>,
    /// The CA certificates that etcd's certificate is checked against.
    pub ca_file: Option<PathBuf>,
    /// The client certificate.
    pub cert_file: Option<PathBuf>,
    /// The key of the client certificate.
    pub key_file: Option<PathBuf>,
    /// How often to compact etcd's history. Zero turns compaction off.
    pub compaction_interval: Duration,
}

/// The etcd backend.
pub struct Etcd {
    client: Arc<Client>,
}

impl Etcd {
    /// Checks the configuration and starts the compactor, which runs until `stop` is cancelled. It does not connect
    /// yet.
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
        let mut response: RangeResponse = self.client.call(CallKind::Read, proto::RANGE, request).await?;
        Ok(Lookup { revision: response.header.revision, record: response.kvs.pop().map(Record::from) })
    }

    async fn scan(&self, scan: Scan) -> Result<ScanResult, BackendError> {
        // A small read fixes the revision. It also fails over quickly, so the slow reads that follow avoid a member
        // that hangs.
        let present = self.get(scan.keys.start.clone(), scan.at).await?.revision;
        let revision = scan.at.unwrap_or(present);
        Ok(ScanResult { revision, pages: pages::read(self.client.clone(), scan, revision) })
    }

    async fn write(&self, write: Write) -> Result<Commit, BackendError> {
        let Write { key, change, marker_key, marker_value, expected_marker_value, min_marker_version } = write;
        if change.expected() == Some(0) {
            // No key has revision 0, but etcd's comparison would hold for an absent key.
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
        // A marker that has the expected value also has a high enough version, because no value occurs twice.
        let on_marker = match (expected_marker_value, min_marker_version.checked_sub(1)) {
            (Some(value), _) => Some(Compare::value_is(marker_key, value)),
            (None, Some(too_low)) => Some(Compare::version_exceeds(marker_key, too_low)),
            (None, None) => None,
        };
        if let Some(condition) = on_marker {
            request.compare.push(condition);
            request.failure.push(RequestOp::get(key));
        }
        let response: TxnResponse = self.client.call(CallKind::Write, proto::TXN, request).await?;
        if response.succeeded {
            return Ok(Commit::Done(response.header.revision));
        }
        // The key was read only if there was a condition on the marker, to tell which condition failed.
        let Some(read) = response.responses.into_iter().find_map(|operation| operation.range) else {
            return Ok(Commit::Conflict);
        };
        let revision = read.kvs.first().map_or(0, |stored| stored.mod_revision);
        Ok(if revision == expected { Commit::Outdated } else { Commit::Conflict })
    }

    async fn watch(&self, keys: Range<Bytes>, after: Revision) -> Result<Batches<Event>, BackendError> {
        // The watch starts one revision early. Before etcd 3.4.36, a watch that starts at the compaction revision is
        // accepted but misses a delete made at that revision. Starting early makes etcd refuse such a watch.
        let create = proto::WatchCreateRequest { key: keys.start, range_end: keys.end, start_revision: after };
        let batches = stream::try_unfold(self.client.watch(create).await?, |mut responses| async move {
            let events = responses.next().await?.events;
            Ok(Some((events.into_iter().map(Event::from).collect(), responses)))
        });
        Ok(batches.boxed())
    }
}

impl From<KeyValue> for Record {
    fn from(stored: KeyValue) -> Self {
        Record { key: stored.key, value: stored.value, revision: stored.mod_revision, version: stored.version }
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
