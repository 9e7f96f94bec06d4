//! The parts of etcd's v3 protocol that are used here. Messages and fields have the names and meanings of those in
//! etcd's `rpc.proto` and `kv.proto`.
//!
//! Revisions are `int64` in etcd and `uint64` here, and the members of a `oneof` are optional fields here. Neither
//! makes a difference on the wire.

use bytes::Bytes;
use prost::Message;

/// The method that reads keys.
pub const RANGE: &str = "/etcdserverpb.KV/Range";
/// The method that runs a transaction.
pub const TXN: &str = "/etcdserverpb.KV/Txn";
/// The method that discards old revisions.
pub const COMPACT: &str = "/etcdserverpb.KV/Compact";
/// The method that streams changes.
pub const WATCH: &str = "/etcdserverpb.Watch/Watch";

/// etcd's `ResponseHeader`, which gives the revision at the time of the response.
#[derive(Clone, Message)]
pub struct Header {
    #[prost(uint64, tag = "3")]
    pub revision: u64,
}

/// A key with its value.
#[derive(Clone, Message)]
pub struct KeyValue {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(uint64, tag = "3")]
    pub mod_revision: u64,
    #[prost(uint64, tag = "4")]
    pub version: u64,
    #[prost(bytes = "bytes", tag = "5")]
    pub value: Bytes,
}

/// Reads `key`, or the keys from `key` to before `range_end`. Revision 0 means the current one.
#[derive(Clone, Message)]
pub struct RangeRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub range_end: Bytes,
    #[prost(uint64, tag = "3")]
    pub limit: u64,
    #[prost(uint64, tag = "4")]
    pub revision: u64,
    #[prost(bool, tag = "8")]
    pub keys_only: bool,
}

/// The keys that were read. `more` tells whether the limit left some out.
#[derive(Clone, Message)]
pub struct RangeResponse {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(message, repeated, tag = "2")]
    pub kvs: Vec<KeyValue>,
    #[prost(bool, tag = "3")]
    pub more: bool,
}

/// Stores a value.
#[derive(Clone, Message)]
pub struct PutRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

/// Deletes one key.
#[derive(Clone, Message)]
pub struct DeleteRangeRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
}

/// One operation of a transaction.
#[derive(Clone, Message)]
pub struct RequestOp {
    #[prost(message, optional, tag = "1")]
    range: Option<RangeRequest>,
    #[prost(message, optional, tag = "2")]
    put: Option<PutRequest>,
    #[prost(message, optional, tag = "3")]
    delete: Option<DeleteRangeRequest>,
}

impl RequestOp {
    /// Reads one key.
    pub fn get(key: Bytes) -> Self {
        RequestOp { range: Some(RangeRequest { key, ..Default::default() }), ..Default::default() }
    }

    /// Stores a value.
    pub fn put(key: Bytes, value: Bytes) -> Self {
        RequestOp { put: Some(PutRequest { key, value }), ..Default::default() }
    }

    /// Deletes one key.
    pub fn delete(key: Bytes) -> Self {
        RequestOp { delete: Some(DeleteRangeRequest { key }), ..Default::default() }
    }
}

/// The result of one operation of a transaction. Only the results of reads are decoded.
#[derive(Clone, Message)]
pub struct ResponseOp {
    #[prost(message, optional, tag = "1")]
    pub range: Option<RangeResponse>,
}

/// A condition of a transaction. An absent key has version 0 and revision 0, and equals no value.
#[derive(Clone, Message)]
pub struct Compare {
    /// The operator, whose default is "equal".
    #[prost(int32, tag = "1")]
    result: i32,
    #[prost(int32, tag = "2")]
    target: i32,
    #[prost(bytes = "bytes", tag = "3")]
    key: Bytes,
    #[prost(uint64, optional, tag = "4")]
    version: Option<u64>,
    #[prost(uint64, optional, tag = "6")]
    mod_revision: Option<u64>,
    #[prost(bytes = "bytes", optional, tag = "7")]
    value: Option<Bytes>,
}

impl Compare {
    const RESULT_GREATER: i32 = 1;
    const TARGET_VERSION: i32 = 0;
    const TARGET_MOD_REVISION: i32 = 2;
    const TARGET_VALUE: i32 = 3;

    /// Holds if the key has this version.
    pub fn version_is(key: Bytes, version: u64) -> Self {
        Compare { target: Self::TARGET_VERSION, key, version: Some(version), ..Default::default() }
    }

    /// Holds if the key has a higher version than this.
    pub fn version_exceeds(key: Bytes, version: u64) -> Self {
        Compare { result: Self::RESULT_GREATER, ..Compare::version_is(key, version) }
    }

    /// Holds if the key was last changed at this revision.
    pub fn mod_revision_is(key: Bytes, revision: u64) -> Self {
        Compare { target: Self::TARGET_MOD_REVISION, key, mod_revision: Some(revision), ..Default::default() }
    }

    /// Holds if the key has this value.
    pub fn value_is(key: Bytes, value: Bytes) -> Self {
        Compare { target: Self::TARGET_VALUE, key, value: Some(value), ..Default::default() }
    }
}

/// Runs `success` if all conditions hold, and `failure` otherwise.
#[derive(Clone, Message)]
pub struct TxnRequest {
    #[prost(message, repeated, tag = "1")]
    pub compare: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    pub success: Vec<RequestOp>,
    #[prost(message, repeated, tag = "3")]
    pub failure: Vec<RequestOp>,
}

/// Which branch of a transaction ran, and its results.
#[derive(Clone, Message)]
pub struct TxnResponse {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
    #[prost(message, repeated, tag = "3")]
    pub responses: Vec<ResponseOp>,
}

/// Discards the history before `revision`.
#[derive(Clone, Message)]
pub struct CompactionRequest {
    #[prost(uint64, tag = "1")]
    pub revision: u64,
}

/// The response to a compaction, of which no field is needed.
#[derive(Clone, Message)]
pub struct CompactionResponse {}

/// A message on a watch stream. Only the one that creates a watch is used.
#[derive(Clone, Message)]
pub struct WatchRequest {
    #[prost(message, required, tag = "1")]
    pub create: WatchCreateRequest,
}

/// Watches the keys from `key` to before `range_end`, from `start_revision` on.
#[derive(Clone, Message)]
pub struct WatchCreateRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub range_end: Bytes,
    #[prost(uint64, tag = "3")]
    pub start_revision: u64,
}

/// A batch of events, or the end of the watch.
#[derive(Clone, Message)]
pub struct WatchResponse {
    #[prost(bool, tag = "4")]
    pub canceled: bool,
    #[prost(uint64, tag = "5")]
    pub compact_revision: u64,
    #[prost(string, tag = "6")]
    pub cancel_reason: String,
    #[prost(message, repeated, tag = "11")]
    pub events: Vec<Event>,
}

/// A put or a delete of one key.
#[derive(Clone, Message)]
pub struct Event {
    /// In etcd this field is an enumeration: 0 for a put, 1 for a delete.
    #[prost(bool, tag = "1")]
    pub is_delete: bool,
    #[prost(message, required, tag = "2")]
    pub kv: KeyValue,
}
