//! Compacts etcd in turn with every kube-apiserver and replica that shares it.
//!
//! Each round, all of them try to put `compact_rev_key` on condition that its version is the one
//! they saw a round ago. Whoever succeeds compacts to the revision that it saw then. So a whole
//! interval of history always remains, and nobody compacts while somebody else keeps doing so.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use machinery::encoded::Revision;

use super::client::{Call, Client};
use super::proto::{self, CompactionRequest, CompactionResponse, Compare, RequestOp, TxnRequest, TxnResponse};
use crate::storage::backend::BackendError;

const KEY: Bytes = Bytes::from_static(b"compact_rev_key");

/// What the previous round saw.
#[derive(Default)]
pub struct Compactor {
    key_version: u64,
    revision: Revision,
}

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
    /// Returns the revision that it compacted to, if it did.
    pub async fn round(&mut self, client: &Client) -> Result<Option<Revision>, BackendError> {
        let claim = TxnRequest {
            compare: vec![Compare::version_is(KEY, self.key_version)],
            // kube-apiserver reads this value to learn how far etcd is compacted.
            success: vec![RequestOp::put(KEY, self.revision.to_string().into())],
            failure: vec![RequestOp::get(KEY)],
        };
        let answer: TxnResponse = client.call(Call::Write, proto::TXN, claim).await?;
        let revision = std::mem::replace(&mut self.revision, answer.header.revision);
        if !answer.succeeded {
            let stored = answer.responses.into_iter().find_map(|response| response.range?.kvs.pop());
            self.key_version = stored.map_or(0, |stored| stored.version);
            return Ok(None);
        }
        self.key_version += 1;
        if revision == 0 {
            return Ok(None);
        }
        match client.call(Call::Write, proto::COMPACT, CompactionRequest { revision }).await {
            Ok(CompactionResponse {}) => Ok(Some(revision)),
            // etcd's own compactor, or an operator, got there first.
            Err(BackendError::OutOfHistory) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
