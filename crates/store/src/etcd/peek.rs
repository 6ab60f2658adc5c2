//! A look at etcd before a store is made of it, for what decides how its values are to be read.

use bytes::Bytes;

use super::{
    EtcdSettings,
    member::{Member, describe},
    messages::{self, Page, Range},
    values::{range_of, root_of},
};
use crate::OpenError;

pub struct Peek {
    /// As etcd has it: neither decrypted nor decoded.
    pub value: Option<Bytes>,
    /// Whether no key at all has the store's prefix.
    pub is_empty: bool,
}

/// Reads the one value at `path`, which is below the store's prefix.
pub async fn peek(settings: &EtcdSettings, path: &str) -> Result<Peek, OpenError> {
    let root = &root_of(&settings.prefix);
    let ask = |member: Member| async move {
        let first = async |range| {
            let page: Page = member.call(messages::RANGE, range).await.map_err(|status| describe(&status))?;
            Ok::<_, String>(page.pairs.into_iter().next())
        };
        // In this order, since another server that fills an empty etcd begins with that value.
        let (key, end) = range_of(root);
        let is_empty = first(Range { key, end, limit: 1, keys_only: true, ..Range::default() }).await?.is_none();
        let found = first(Range { key: format!("{root}{path}").into(), ..Range::default() }).await?;
        Ok(Peek { value: found.map(|pair| pair.value), is_empty })
    };
    settings.with_any_member(ask).await.map_err(OpenError::Etcd)
}
