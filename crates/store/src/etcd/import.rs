//! Copies another store's objects into an empty etcd.
//!
//! That takes many transactions. Each of them also writes a marker, which the last one deletes. No server starts while
//! the marker is there, and another import then begins afresh, which stops the earlier one if it is still running.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;

use super::{
    EtcdSettings,
    leases::Leases,
    member::{Member, describe},
    messages::{self, Compare, Operation, Page, Range, Txn, TxnAnswer, revision_of},
    values::Values,
};
use crate::{Cipher, Collection, Revision, Write};

/// The marker's value, and what a server says of it.
pub(super) const UNFINISHED: &str =
    "it holds only part of a cluster, because kelson move-to-etcd has not finished; run that command again";

/// Well within etcd's default limits of 128 operations and 1.5 MiB.
const BATCH_OBJECTS: usize = 64;
const BATCH_BYTES: usize = 256 << 10;

/// Why an import failed.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot use etcd: {0}")]
    Unreachable(String),
    #[error("etcd already has a cluster under {root}: pass another --etcd-prefix")]
    Occupied { root: String },
    #[error(
        "another program has written under {root} in etcd since a move stopped half way: delete those keys, or pass another --etcd-prefix"
    )]
    Used { root: String },
    #[error("the move stopped half way ({0}); the data folder is unchanged, so run this command again")]
    Stopped(String),
}

/// Returns how many objects it copied. It may be dropped, or its process killed, at any point.
pub async fn import(
    collections: &[Collection],
    settings: EtcdSettings,
    cipher: Arc<dyn Cipher>,
) -> Result<usize, ImportError> {
    let member = settings.with_any_member(async |member| Ok(member)).await.map_err(ImportError::Unreachable)?;
    let import = Import::begin(member, Values::new(&settings.prefix, settings.encoding, cipher)).await?;
    import.copy(collections).await.map_err(ImportError::Stopped)
}

struct Import {
    member: Member,
    values: Values,
    /// When this import last wrote the marker.
    marked_at: Revision,
}

impl Import {
    /// Takes the prefix if it is empty, or holds only what an unfinished import wrote.
    async fn begin(member: Member, values: Values) -> Result<Self, ImportError> {
        let ((first, end), marker) = (values.range(), values.import_marker());
        let root = String::from_utf8_lossy(&first).into_owned();
        let found = member.call::<_, Page>(messages::RANGE, Range { key: marker.clone(), ..Range::default() }).await;
        let found = found.map_err(|status| ImportError::Unreachable(describe(&status)))?;
        let earlier = found.pairs.first().map(|pair| pair.revision());
        let mut import = Self { member, values, marked_at: earlier.unwrap_or_default() };
        let txn = Txn {
            compare: vec![Compare::all_written_by(first.clone(), end.clone(), import.marked_at)],
            // etcd refuses a transaction that both deletes and puts a key.
            success: vec![
                Operation::delete_range(messages::key_after(&marker), end),
                Operation::delete_range(first, marker),
                import.mark(),
            ],
            failure: Vec::new(),
        };
        match (import.try_send(txn).await.map_err(ImportError::Stopped)?, earlier) {
            (true, _) => Ok(import),
            (false, None) => Err(ImportError::Occupied { root }),
            (false, Some(_)) => Err(ImportError::Used { root }),
        }
    }

    async fn copy(mut self, collections: &[Collection]) -> Result<usize, String> {
        let (leases, mut count) = (Leases::default(), 0);
        let (mut txn, mut bytes) = (Txn::default(), 0);
        for collection in collections {
            let mut objects = collection.all(None);
            // In order and in whole minutes, the objects that expire share a few leases.
            objects.sort_by_cached_key(|object| object.time_left(&collection.cache.clock));
            for object in objects {
                let write = Write::create(collection, object.key().clone(), object.body().into_owned());
                let key = Bytes::from(self.values.path(&write));
                let value =
                    self.values.encode(&write, &object.body()).map_err(|error| error.to_string())?.value.clone();
                if txn.success.len() == BATCH_OBJECTS || bytes + value.len() > BATCH_BYTES {
                    self.send(std::mem::take(&mut txn), self.mark()).await?;
                    bytes = 0;
                }
                let ttl = object
                    .time_left(&collection.cache.clock)
                    .map(|left| Duration::from_secs(60 * (left.as_secs() / 60 + 1)));
                let lease = leases.lasting(&self.member, ttl).await.map_err(|status| describe(&status))?;
                (bytes, count) = (bytes + value.len(), count + 1);
                txn.compare.push(Compare::written_at(key.clone(), Revision(0)));
                txn.success.push(Operation::put(key, value, lease));
            }
        }
        self.send(txn, Operation::delete(self.values.import_marker())).await?;
        Ok(count)
    }

    fn mark(&self) -> Operation {
        Operation::put(self.values.import_marker(), UNFINISHED.into(), 0)
    }

    async fn send(&mut self, mut txn: Txn, on_marker: Operation) -> Result<(), String> {
        txn.success.push(on_marker);
        if self.try_send(txn).await? { Ok(()) } else { Err("another program is writing under the same prefix".into()) }
    }

    /// Whether the conditions held, one of which is that no other import has begun.
    async fn try_send(&mut self, mut txn: Txn) -> Result<bool, String> {
        txn.compare.push(Compare::written_at(self.values.import_marker(), self.marked_at));
        let answer: TxnAnswer = self.member.call(messages::TXN, txn).await.map_err(|status| describe(&status))?;
        self.marked_at = revision_of(&answer.header);
        Ok(answer.succeeded)
    }
}
