//! Reads all of etcd: to fill the cache, and to prove after a lost connection that etcd still has the same history.

use std::collections::HashSet;

use super::{
    Shared,
    fingerprints::Fingerprints,
    import::UNFINISHED,
    member::{Member, describe},
    messages::{self, KeyValue, Page, Range, revision_of},
};
use crate::{Change, Revision};

const PAGE_SIZE: i64 = 500;

impl Shared {
    /// Makes it safe to watch from the cache's revision on a new connection.
    pub(super) async fn resume(&self, member: &Member, known: &mut Fingerprints) -> Result<(), String> {
        let seen = self.cache.read().revision;
        if seen == Revision(0) {
            return self.reload(member, known).await;
        }
        let mut count = 0;
        let compare = |pair: &KeyValue| {
            count += 1;
            self.recognise(known, pair)
        };
        match self.read_all(member, Some(seen), compare).await? {
            None => self.reload(member, known).await,
            Some(_) if count == known.len() => Ok(()),
            Some(_) => Err(self.restored(&format!("at revision {seen} it has {count} keys, not {}", known.len()))),
        }
    }

    /// Moves the cache to etcd's newest revision, without the changes in between.
    pub(super) async fn reload(&self, member: &Member, known: &mut Fingerprints) -> Result<(), String> {
        let (seen, marker) = (self.cache.read().revision, self.values.import_marker());
        if seen > Revision(0) {
            tracing::warn!("etcd has compacted changes that this server had not seen; reading everything again");
        }
        let (mut changes, mut present, mut found) = (Vec::new(), HashSet::new(), Fingerprints::default());
        let visit = |pair: &KeyValue| {
            if pair.key == marker {
                return Err(self.invalidate(UNFINISHED.into()));
            }
            // The rest is newer than the cache, or gone, which is a step forward whatever happened in between.
            let is_old = pair.revision() <= seen;
            if is_old {
                self.recognise(known, pair)?;
            }
            found.insert(pair);
            if let Some((prefix, key)) = self.values.place(&pair.key) {
                let (id, cached) = self.cached(prefix, &key);
                present.insert((id.position, key.clone()));
                if !is_old {
                    changes.push((id, Change::put(self.values.decode(prefix, key, pair), cached)));
                }
            }
            Ok(())
        };
        let revision = self.read_all(member, None, visit).await?.ok_or("it was compacted while it was being read")?;
        let tables = self.cache.read().tables();
        let mut deletions = Vec::new();
        for (id, table) in tables {
            let gone = table.iter().filter(|object| !present.contains(&(id.position, object.key().clone())));
            deletions.extend(gone.map(|object| (id.clone(), Change::deletion(revision, object.clone()))));
        }
        // Observers track what objects hold, such as addresses, so they get the releases first and the rest in order.
        changes.sort_by_key(|(_, change)| change.revision);
        deletions.append(&mut changes);
        self.cache.leap(&deletions, revision);
        *known = found;
        Ok(())
    }

    /// A value that was written by the cache's revision must be the very one that the cache was given.
    fn recognise(&self, known: &Fingerprints, pair: &KeyValue) -> Result<(), String> {
        if known.contains(pair) {
            return Ok(());
        }
        let key = String::from_utf8_lossy(&pair.key);
        Err(self.restored(&format!("{key:?} at revision {} is not what this server had", pair.revision())))
    }

    /// Visits every key at one revision, by default the newest, and returns that. `None` if it has been compacted.
    async fn read_all(
        &self,
        member: &Member,
        at: Option<Revision>,
        mut visit: impl FnMut(&KeyValue) -> Result<(), String>,
    ) -> Result<Option<Revision>, String> {
        let (key, end) = self.values.range();
        let revision = at.unwrap_or_default().0.cast_signed();
        let mut range = Range { key, end, limit: PAGE_SIZE, revision, ..Range::default() };
        loop {
            let page: Page = match member.call(messages::RANGE, range.clone()).await {
                Err(status) if status.message().contains(messages::COMPACTED) => return Ok(None),
                answer => answer.map_err(|status| describe(&status))?,
            };
            if range.revision == 0 {
                range.revision = revision_of(&page.header).0.cast_signed();
            }
            self.values.fetch_keys(&page.pairs).await;
            page.pairs.iter().try_for_each(&mut visit)?;
            let Some(last) = page.pairs.last().filter(|_| page.more) else {
                return Ok(Some(Revision(range.revision.cast_unsigned())));
            };
            range.key = messages::key_after(&last.key);
        }
    }
}
