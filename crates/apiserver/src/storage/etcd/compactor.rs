//! Compacts etcd, in coordination with every kube-apiserver and replica that shares it.
//!
//! In each round, all of them try to put `compact_rev_key` on condition that its version is the one that they saw in
//! the previous round. The one that succeeds compacts to the revision that it saw then. So a whole interval of
//! history always remains, and no process compacts while another one keeps doing so.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use machinery::encoded::Revision;

use super::client::{CallKind, Client};
use super::proto::{self, CompactionRequest, CompactionResponse, Compare, RequestOp, TxnRequest, TxnResponse};
use crate::storage::backend::BackendError;

const KEY: Bytes = Bytes::from_static(b"compact_rev_key");

/// The version of `compact_rev_key` and the revision that this process saw in the previous round.
#[derive(Default)]
pub struct Compactor {
    key_version: u64,
    revision: Revision,
}

/// Runs a round of compaction at every `interval`.
pub async fn run(client: Arc<Client>, interval: Duration) {
    let mut compactor = Compactor::default();
    loop {
        tokio::time::sleep(interval).await;
        match compactor.round(&client).await {
            Ok(Some(revision)) => tracing::debug!(revision, "compacted etcd"),
            Ok(None) => {}
            Err(error) => tracing::warn!(%error, "cannot compact etcd"),
        }
    }
}

impl Compactor {
    /// Runs one round. Returns the revision that etcd was compacted to, if this process compacted it.
    pub async fn round(&mut self, client: &Client) -> Result<Option<Revision>, BackendError> {
        let claim = TxnRequest {
            compare: vec![Compare::version_is(KEY, self.key_version)],
            // kube-apiserver reads this value to learn how far etcd is compacted.
            success: vec![RequestOp::put(KEY, self.revision.to_string().into())],
            failure: vec![RequestOp::get(KEY)],
        };
        let response: TxnResponse = client.call(CallKind::Write, proto::TXN, claim).await?;
        let revision = std::mem::replace(&mut self.revision, response.header.revision);
        if !response.succeeded {
            let stored = response.responses.into_iter().find_map(|operation| operation.range?.kvs.pop());
            self.key_version = stored.map_or(0, |stored| stored.version);
            return Ok(None);
        }
        self.key_version += 1;
        if revision == 0 {
            return Ok(None);
        }
        match client.call(CallKind::Write, proto::COMPACT, CompactionRequest { revision }).await {
            Ok(CompactionResponse {}) => Ok(Some(revision)),
            // etcd's own compactor, or an operator, has already compacted this revision.
            Err(BackendError::OutOfHistory) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
