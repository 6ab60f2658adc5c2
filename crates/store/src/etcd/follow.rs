//! Keeps the cache in step with etcd, through whichever member works.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use http::Uri;
use tokio::time::{sleep, timeout};
use tokio_rustls::rustls::ClientConfig;

use super::{
    CATCH_UP_PATIENCE, Shared,
    member::{Member, describe},
    messages::{self, CreateWatch, Empty, Event, Page, Range, WatchRequest, revision_of},
};
use crate::{Change, Key, Object, Revision, cache::ShelfId};

const RETRY_DELAY: Duration = Duration::from_millis(100);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(3);
const PAGE_SIZE: i64 = 500;

pub(super) async fn run(shared: Arc<Shared>, servers: Vec<Uri>, tls: Option<Arc<ClientConfig>>) {
    for url in servers.iter().cycle() {
        let why = match Member::connect(url, tls.as_ref()).await.map(Arc::new) {
            Ok(member) => {
                let _retire = member.retired.clone().drop_guard();
                let Err(why) = shared.follow(&member).await;
                why
            }
            Err(why) => why,
        };
        if shared.link.send_replace(Err(format!("{url}: {why}"))).is_ok() {
            tracing::warn!(server = %url, why, "the connection to etcd is lost");
        }
        sleep(RETRY_DELAY).await;
    }
}

impl Shared {
    async fn follow(self: &Arc<Self>, member: &Arc<Member>) -> Result<Infallible, String> {
        self.check(member).await?;
        if self.cache.read().revision == Revision(0) {
            self.list(member).await?;
        }
        tracing::info!(server = %member.url, "connected to etcd");
        drop(self.link.send_replace(Ok(member.clone())));
        let watch = async {
            loop {
                self.watch(member).await?;
                tracing::warn!("etcd has compacted changes that this server had not seen; reading everything again");
                self.list(member).await?;
            }
        };
        let heartbeat = async {
            loop {
                sleep(HEARTBEAT_INTERVAL).await;
                // This also brings the cache past other programs' revisions, so that a compaction leaves it alone.
                let _ = timeout(CATCH_UP_PATIENCE, self.reach(self.check(member).await?)).await;
            }
        };
        tokio::select! {
            ended = watch => ended,
            ended = heartbeat => ended,
        }
    }

    async fn check(&self, member: &Member) -> Result<Revision, String> {
        timeout(HEARTBEAT_TIMEOUT, self.revision_at(member)).await.map_err(|_| "it stopped answering")?
    }

    /// Publishes the changes after the cache's revision. Returns only if etcd no longer has them.
    async fn watch(self: &Arc<Self>, member: &Member) -> Result<(), String> {
        let (key, end) = self.values.range();
        let start_revision = self.cache.read().revision.next().0.cast_signed();
        let create = WatchRequest { create: Some(CreateWatch { key, end, start_revision }), progress: None };
        let nudges = stream::unfold(self.clone(), |shared| async {
            shared.wants_progress.notified().await;
            Some((WatchRequest { create: None, progress: Some(Empty {}) }, shared))
        });
        let requests = stream::iter([create]).chain(nudges);
        let mut answers = member.watch(requests).await.map_err(|status| describe(&status))?;
        loop {
            let answer = answers.message().await.map_err(|status| describe(&status))?.ok_or("it ended the watch")?;
            if answer.compact_revision > 0 {
                return Ok(());
            } else if answer.canceled {
                return Err(format!("it ended the watch: {}", answer.cancel_reason));
            } else if let Some(last) = answer.events.last().and_then(|event| event.pair.as_ref()) {
                self.cache.publish(&self.changes(&answer.events));
                self.cache.advance(last.revision());
            } else if !answer.created {
                self.cache.advance(revision_of(&answer.header));
            }
        }
    }

    fn changes(&self, events: &[Event]) -> Vec<(ShelfId, Change)> {
        let (mut changes, mut staged) = (Vec::new(), HashMap::new());
        for event in events {
            let Some(pair) = &event.pair else { continue };
            let Some((prefix, key)) = self.values.place(&pair.key) else { continue };
            let (id, cached) = self.cached(prefix, &key);
            let previous = staged.remove(&pair.key).unwrap_or(cached);
            let change = match (event.is_deletion, previous) {
                (true, None) => continue,
                (true, Some(previous)) => Change::deletion(pair.revision(), previous),
                (false, previous) => Change::put(self.values.decode(prefix, key, pair), previous),
            };
            staged.insert(&pair.key, change.stored().cloned());
            changes.push((id, change));
        }
        changes
    }

    /// Reads everything at one revision, and moves the cache there.
    async fn list(&self, member: &Member) -> Result<(), String> {
        let (key, end) = self.values.range();
        let mut range = Range { key, end, limit: PAGE_SIZE, ..Range::default() };
        let (mut changes, mut present) = (Vec::new(), HashSet::new());
        loop {
            let page: Page = member.call(messages::RANGE, range.clone()).await.map_err(|status| describe(&status))?;
            if range.revision == 0 {
                range.revision = revision_of(&page.header).0.cast_signed();
            }
            for pair in &page.pairs {
                let Some((prefix, key)) = self.values.place(&pair.key) else { continue };
                let (id, cached) = self.cached(prefix, &key);
                present.insert((id.position, key.clone()));
                if cached.as_ref().is_none_or(|cached| cached.revision() != pair.revision()) {
                    changes.push((id, Change::put(self.values.decode(prefix, key, pair), cached)));
                }
            }
            let Some(last) = page.pairs.last().filter(|_| page.more) else { break };
            range.key = [&last.key[..], b"\0"].concat().into();
        }
        let revision = Revision(range.revision.cast_unsigned());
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
        Ok(())
    }

    fn cached(&self, prefix: &str, key: &Key) -> (ShelfId, Option<Arc<Object>>) {
        let mut state = self.cache.write();
        let id = state.id(prefix);
        let object = state.shelf(&id).objects.get(key).cloned();
        (id, object)
    }
}
