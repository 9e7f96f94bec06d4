//! The parts of etcd's v3 protocol that are used here.
//!
//! Revisions are `int64` in etcd and `uint64` here, which is the same on the wire. The members of
//! a `oneof` are optional fields, which is too.

use bytes::Bytes;
use prost::Message;

pub const RANGE: &str = "/etcdserverpb.KV/Range";
pub const TXN: &str = "/etcdserverpb.KV/Txn";
pub const COMPACT: &str = "/etcdserverpb.KV/Compact";
pub const WATCH: &str = "/etcdserverpb.Watch/Watch";

#[derive(Clone, Message)]
pub struct Header {
    #[prost(uint64, tag = "3")]
    pub revision: u64,
}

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

#[derive(Clone, Message)]
pub struct RangeResponse {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(message, repeated, tag = "2")]
    pub kvs: Vec<KeyValue>,
    #[prost(bool, tag = "3")]
    pub more: bool,
}

#[derive(Clone, Message)]
pub struct PutRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

#[derive(Clone, Message)]
pub struct DeleteRangeRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
}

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
    pub fn get(key: Bytes) -> Self {
        RequestOp { range: Some(RangeRequest { key, ..Default::default() }), ..Default::default() }
    }

    pub fn put(key: Bytes, value: Bytes) -> Self {
        RequestOp { put: Some(PutRequest { key, value }), ..Default::default() }
    }

    pub fn delete(key: Bytes) -> Self {
        RequestOp { delete: Some(DeleteRangeRequest { key }), ..Default::default() }
    }
}

#[derive(Clone, Message)]
pub struct ResponseOp {
    #[prost(message, optional, tag = "1")]
    pub range: Option<RangeResponse>,
}

/// A test for equality, which is the default operator. An absent key has 0 for either number, and
/// equals no value.
#[derive(Clone, Message)]
pub struct Compare {
    /// The default is "equal".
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

    pub fn version_is(key: Bytes, version: u64) -> Self {
        Compare { target: Self::TARGET_VERSION, key, version: Some(version), ..Default::default() }
    }

    pub fn version_exceeds(key: Bytes, version: u64) -> Self {
        Compare { result: Self::RESULT_GREATER, ..Compare::version_is(key, version) }
    }

    pub fn mod_revision_is(key: Bytes, revision: u64) -> Self {
        Compare { target: Self::TARGET_MOD_REVISION, key, mod_revision: Some(revision), ..Default::default() }
    }

    pub fn value_is(key: Bytes, value: Bytes) -> Self {
        Compare { target: Self::TARGET_VALUE, key, value: Some(value), ..Default::default() }
    }
}

#[derive(Clone, Message)]
pub struct TxnRequest {
    #[prost(message, repeated, tag = "1")]
    pub compare: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    pub success: Vec<RequestOp>,
    #[prost(message, repeated, tag = "3")]
    pub failure: Vec<RequestOp>,
}

#[derive(Clone, Message)]
pub struct TxnResponse {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
    #[prost(message, repeated, tag = "3")]
    pub responses: Vec<ResponseOp>,
}

#[derive(Clone, Message)]
pub struct CompactionRequest {
    #[prost(uint64, tag = "1")]
    pub revision: u64,
}

#[derive(Clone, Message)]
pub struct CompactionResponse {}

#[derive(Clone, Message)]
pub struct WatchRequest {
    #[prost(message, required, tag = "1")]
    pub create: WatchCreateRequest,
}

#[derive(Clone, Message)]
pub struct WatchCreateRequest {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub range_end: Bytes,
    #[prost(uint64, tag = "3")]
    pub start_revision: u64,
}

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

#[derive(Clone, Message)]
pub struct Event {
    /// An enumeration in etcd: 0 for a put, 1 for a delete.
    #[prost(bool, tag = "1")]
    pub is_delete: bool,
    #[prost(message, required, tag = "2")]
    pub kv: KeyValue,
}
