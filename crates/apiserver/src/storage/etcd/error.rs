//! The failures of calls to etcd.

use super::grpc::CallError;
use super::member::ConnectError;

/// A port that expects TLS closes the connection of a plain-text client without giving a reason.
const TLS_HINT: &str = "if this etcd requires TLS, use https:// with --etcd-cafile, --etcd-certfile and --etcd-keyfile";

/// Why etcd did not serve a call, or ended a watch.
#[derive(Debug, thiserror::Error)]
pub enum EtcdError {
    /// The last member that was tried failed.
    #[error("etcd at {address}: {why}")]
    Member { address: String, why: MemberError },
    /// etcd gave a status that any other member would give too.
    #[error(transparent)]
    Rejected(CallError),
    #[error("etcd ended the watch: {reason}")]
    WatchCanceled { reason: String },
    #[error("etcd ended the watch: no reason given")]
    WatchClosed,
    #[error("etcd ended the watch: {0}")]
    WatchBroken(CallError),
}

/// Why one member did not serve a call.
#[derive(Debug, thiserror::Error)]
pub enum MemberError {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Call(#[from] CallError),
    /// A connection without TLS failed.
    #[error("{0} ({TLS_HINT})")]
    PlaintextCall(CallError),
    #[error("timed out")]
    TimedOut,
}
