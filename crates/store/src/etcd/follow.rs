//! Keeps the cache in step with etcd, through whichever member works.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use http::Uri;
use kelson_clock::real::{sleep, timeout};

use super::{
    CATCH_UP_PATIENCE, EtcdTls, RETRY_DELAY, Shared,
    fingerprints::Fingerprints,
    import::UNFINISHED,
    member::{Member, describe},
    messages::{CreateWatch, Empty, Event, WatchRequest, revision_of},
};
use crate::{Change, Key, Object, Revision, cache::CollectionId};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// Between attempts on a value that cannot be decrypted.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns once the cache is invalid.
pub(super) async fn run(shared: Arc<Shared>, servers: Vec<Uri>, tls: Option<EtcdTls>) {
    tokio::select! {
        biased;
        why = shared.invalidated() => drop(shared.link.send_replace(Err(why))),
        () = shared.follow_any(&servers, tls.as_ref()) => {}
    }
}

impl Shared {
    async fn follow_any(self: &Arc<Self>, servers: &[Uri], tls: Option<&EtcdTls>) {
        let mut known = Fingerprints::default();
        for url in servers.iter().cycle() {
            let why = match Member::connect(url, tls).await.map(Arc::new) {
                Ok(member) => {
                    let _retire = member.retired.clone().drop_guard();
                    let Err(why) = self.follow(&member, &mut known).await;
                    why
                }
                Err(why) => why,
            };
            if self.link.send_replace(Err(format!("{url}: {why}"))).is_ok() {
                tracing::warn!(server = %url, why, "the connection to etcd is lost");
            }
            sleep(RETRY_DELAY).await;
        }
    }

    async fn follow(self: &Arc<Self>, member: &Arc<Member>, known: &mut Fingerprints) -> Result<Infallible, String> {
        self.check(member).await?;
        // A restore ends every connection, so no request may use a new one before this.
        self.resume(member, known).await?;
        tracing::info!(server = %member.url, "connected to etcd");
        drop(self.link.send_replace(Ok(member.clone())));
        let watch = async {
            loop {
                tokio::select! {
                    ended = self.watch(member, known) => ended?,
                    never = self.open_later() => match never {},
                }
                self.reload(member, known).await?;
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
        let both = async { tokio::join!(self.revision_at(member), self.check_space(member)).0 };
        timeout(HEARTBEAT_TIMEOUT, both).await.map_err(|_| "it stopped answering")?
    }

    /// Publishes the changes after the cache's revision. Returns only if etcd no longer has them.
    async fn watch(self: &Arc<Self>, member: &Member, known: &mut Fingerprints) -> Result<(), String> {
        let ((key, end), marker) = (self.values.range(), self.values.import_marker());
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
                self.values
                    .fetch_keys(answer.events.iter().filter_map(|event| event.pair.as_ref()).collect::<Vec<_>>())
                    .await;
                for (event, pair) in answer.events.iter().filter_map(|event| Some((event, event.pair.as_ref()?))) {
                    match event.is_deletion {
                        true => known.remove(&pair.key),
                        false if pair.key == marker => return Err(self.invalidate(UNFINISHED.into())),
                        false => known.insert(pair),
                    }
                }
                self.cache.publish(&self.changes(&answer.events));
                self.cache.advance(last.revision());
            } else if !answer.created {
                self.cache.advance(revision_of(&answer.header));
            }
        }
    }

    /// Tries the values that could not be decrypted again: a KMS plugin may have come back, or a key been added.
    async fn open_later(&self) -> Infallible {
        let mut pause = HEARTBEAT_INTERVAL;
        loop {
            sleep(pause).await;
            let (pairs, mut changes) = (self.values.unopened(), Vec::new());
            pause =
                if pairs.is_empty() { HEARTBEAT_INTERVAL } else { LONGEST_PAUSE.min(pause + HEARTBEAT_INTERVAL / 4) };
            self.values.fetch_keys(&pairs).await;
            for pair in &pairs {
                let Some((prefix, key)) = self.values.place(&pair.key) else { continue };
                match self.cached(prefix, &key) {
                    (_, None) => self.values.forget(&pair.key),
                    (id, Some(cached))
                        if cached.revision() == pair.revision() && self.values.can_open(prefix, pair) =>
                    {
                        changes.push((id, Change::put(self.values.decode(prefix, key, pair), Some(cached))));
                    }
                    _ => {}
                }
            }
            if !changes.is_empty() {
                tracing::info!(count = changes.len(), "values in etcd can be read now");
                let revision = self.cache.read().revision;
                self.cache.leap(&changes, revision);
            }
        }
    }

    fn changes(&self, events: &[Event]) -> Vec<(CollectionId, Change)> {
        let (mut changes, mut staged) = (Vec::new(), HashMap::new());
        for event in events {
            let Some(pair) = &event.pair else { continue };
            let Some((prefix, key)) = self.values.place(&pair.key) else { continue };
            let (id, cached) = self.cached(prefix, &key);
            let previous = staged.remove(&pair.key).unwrap_or(cached);
            let change = match (event.is_deletion, previous) {
                (true, None) => continue,
                (true, Some(previous)) => {
                    self.values.forget(&pair.key);
                    Change::deletion(pair.revision(), previous)
                }
                (false, previous) => Change::put(self.values.decode(prefix, key, pair), previous),
            };
            staged.insert(&pair.key, change.stored().cloned());
            changes.push((id, change));
        }
        changes
    }

    pub(super) fn cached(&self, prefix: &str, key: &Key) -> (CollectionId, Option<Arc<Object>>) {
        let mut state = self.cache.write();
        let id = state.id(prefix);
        let object = state.collection(&id).objects.get(key).cloned();
        (id, object)
    }
}
