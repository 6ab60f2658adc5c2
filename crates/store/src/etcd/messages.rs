//! The parts of etcd's gRPC messages that the store uses. Declaring them here spares the build a protobuf compiler.

use bytes::Bytes;
use prost::Message;

use crate::Revision;

pub const RANGE: &str = "/etcdserverpb.KV/Range";
pub const TXN: &str = "/etcdserverpb.KV/Txn";
pub const COMPACT: &str = "/etcdserverpb.KV/Compact";
pub const WATCH: &str = "/etcdserverpb.Watch/Watch";
pub const LEASE_GRANT: &str = "/etcdserverpb.Lease/LeaseGrant";
pub const STATUS: &str = "/etcdserverpb.Maintenance/Status";

/// How etcd refuses a revision that it no longer has.
pub const COMPACTED: &str = "required revision has been compacted";

pub fn revision_of(header: &Option<Header>) -> Revision {
    Revision(header.as_ref().map_or(0, |header| header.revision.cast_unsigned()))
}

/// The first key that sorts after this one.
pub fn key_after(key: &[u8]) -> Bytes {
    [key, b"\0"].concat().into()
}

impl KeyValue {
    pub fn revision(&self) -> Revision {
        Revision(self.mod_revision.cast_unsigned())
    }
}

impl Compare {
    const GREATER: i32 = 1;
    const LESS: i32 = 2;

    /// Holds if the key was last written at this revision, or for zero if it is absent.
    pub fn written_at(key: Bytes, revision: Revision) -> Self {
        Self { target: 2, key, mod_revision: Some(revision.0.cast_signed()), ..Self::default() }
    }

    pub fn exists(key: Bytes) -> Self {
        Self { relation: Self::GREATER, ..Self::written_at(key, Revision(0)) }
    }

    /// Holds if no key in the range was written after this revision, and so for zero if there is none.
    pub fn all_written_by(key: Bytes, end: Bytes, revision: Revision) -> Self {
        Self { relation: Self::LESS, end, ..Self::written_at(key, revision.next()) }
    }
}

impl Operation {
    pub fn put(key: Bytes, value: Bytes, lease: i64) -> Self {
        Self { put: Some(Put { key, value, lease }), ..Self::default() }
    }

    pub fn delete(key: Bytes) -> Self {
        Self::delete_range(key, Bytes::new())
    }

    pub fn delete_range(key: Bytes, end: Bytes) -> Self {
        Self { delete: Some(Range { key, end, ..Range::default() }), ..Self::default() }
    }

    /// Reads a key's revision.
    pub fn probe(key: Bytes) -> Self {
        Self { range: Some(Range { key, keys_only: true, ..Range::default() }), ..Self::default() }
    }
}

impl Outcome {
    pub fn probed(&self) -> Option<Revision> {
        Some(self.range.as_ref()?.pairs.first()?.revision())
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Empty {}

#[derive(Clone, PartialEq, Message)]
pub struct Header {
    #[prost(int64, tag = "3")]
    pub revision: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct KeyValue {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(int64, tag = "3")]
    pub mod_revision: i64,
    #[prost(bytes = "bytes", tag = "5")]
    pub value: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Range {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub end: Bytes,
    #[prost(int64, tag = "3")]
    pub limit: i64,
    #[prost(int64, tag = "4")]
    pub revision: i64,
    #[prost(bool, tag = "8")]
    pub keys_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Page {
    #[prost(message, optional, tag = "1")]
    pub header: Option<Header>,
    #[prost(message, repeated, tag = "2")]
    pub pairs: Vec<KeyValue>,
    #[prost(bool, tag = "3")]
    pub more: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Put {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
    #[prost(int64, tag = "3")]
    pub lease: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Compare {
    #[prost(int32, tag = "1")]
    pub relation: i32,
    #[prost(int32, tag = "2")]
    pub target: i32,
    #[prost(bytes = "bytes", tag = "3")]
    pub key: Bytes,
    #[prost(int64, optional, tag = "6")]
    pub mod_revision: Option<i64>,
    #[prost(bytes = "bytes", tag = "64")]
    pub end: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Operation {
    #[prost(message, optional, tag = "1")]
    pub range: Option<Range>,
    #[prost(message, optional, tag = "2")]
    pub put: Option<Put>,
    #[prost(message, optional, tag = "3")]
    pub delete: Option<Range>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Outcome {
    #[prost(message, optional, tag = "1")]
    pub range: Option<Page>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Txn {
    #[prost(message, repeated, tag = "1")]
    pub compare: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    pub success: Vec<Operation>,
    #[prost(message, repeated, tag = "3")]
    pub failure: Vec<Operation>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TxnAnswer {
    #[prost(message, optional, tag = "1")]
    pub header: Option<Header>,
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
    #[prost(message, repeated, tag = "3")]
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Compaction {
    #[prost(int64, tag = "1")]
    pub revision: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct WatchRequest {
    #[prost(message, optional, tag = "1")]
    pub create: Option<CreateWatch>,
    #[prost(message, optional, tag = "3")]
    pub progress: Option<Empty>,
}

#[derive(Clone, PartialEq, Message)]
pub struct CreateWatch {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub end: Bytes,
    #[prost(int64, tag = "3")]
    pub start_revision: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct WatchAnswer {
    #[prost(message, optional, tag = "1")]
    pub header: Option<Header>,
    #[prost(bool, tag = "3")]
    pub created: bool,
    #[prost(bool, tag = "4")]
    pub canceled: bool,
    #[prost(int64, tag = "5")]
    pub compact_revision: i64,
    #[prost(string, tag = "6")]
    pub cancel_reason: String,
    #[prost(message, repeated, tag = "11")]
    pub events: Vec<Event>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Event {
    #[prost(bool, tag = "1")]
    pub is_deletion: bool,
    #[prost(message, optional, tag = "2")]
    pub pair: Option<KeyValue>,
}

#[derive(Clone, PartialEq, Message)]
pub struct LeaseRequest {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Lease {
    #[prost(int64, tag = "2")]
    pub id: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct MemberStatus {
    #[prost(string, tag = "2")]
    pub version: String,
    /// Among them are the alarms of the whole cluster.
    #[prost(string, repeated, tag = "8")]
    pub errors: Vec<String>,
}
