//! The backend for several servers: etcd orders the commits, and one watch on it feeds the cache.
//!
//! The cache learns of this server's own commits through that watch too, so it only ever holds what etcd held at
//! some revision.

mod commit;
mod compaction;
mod fingerprints;
mod follow;
mod import;
mod leases;
mod listing;
mod member;
mod messages;
mod peek;
mod space;
mod values;

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use async_trait::async_trait;
use http::Uri;
use kelson_clock::real::{self, Instant, timeout};
use tokio::sync::{Mutex, Notify, watch};
use tokio_rustls::rustls::ClientConfig;
use tokio_util::sync::CancellationToken;

pub use self::{
    import::{ImportError, import},
    peek::{Peek, peek},
};
use self::{
    leases::Leases,
    member::{Member, describe},
    messages::{Page, Range, revision_of},
    values::Values,
};
use crate::{
    Change, Cipher, Collection, Encoding, Error, Key, OpenError, Revision, Write, backend::Backend, cache::Cache,
};

/// How long a start waits for etcd, which may be starting too.
const START_PATIENCE: Duration = Duration::from_secs(20);
const RETRY_DELAY: Duration = Duration::from_millis(100);
/// How long a request waits for a connection. It covers an election, or a move to another member.
const CONNECTION_PATIENCE: Duration = Duration::from_secs(3);
/// How long a request waits for etcd's revision, and for the cache to reach it.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(10);
/// Most waits end with an event. One that lasts this long asks etcd whether there is any to come.
const FIRST_NUDGE: Duration = Duration::from_millis(3);
const LATER_NUDGES: Duration = Duration::from_millis(50);

/// Gives the certificates for each new connection, so that they can change while the store is open.
pub type EtcdTls = Arc<dyn Fn() -> Arc<ClientConfig> + Send + Sync>;

#[derive(Clone)]
pub struct EtcdSettings {
    pub servers: Vec<Uri>,
    /// For the servers whose scheme is `https`.
    pub tls: Option<EtcdTls>,
    /// What every key starts with, such as `/registry`.
    pub prefix: String,
    pub encoding: Arc<dyn Encoding>,
    /// How much history etcd keeps. Without it, compaction is left to others.
    pub compaction_interval: Option<Duration>,
}

impl EtcdSettings {
    /// Tries the servers in turn until `ask` succeeds on one, for as long as a start would.
    async fn with_any_member<T, F>(&self, ask: impl Fn(Member) -> F) -> Result<T, String>
    where
        F: Future<Output = Result<T, String>>,
    {
        let began = real::now();
        for url in self.servers.iter().cycle() {
            let answer = match Member::connect(url, self.tls.as_ref()).await {
                Ok(member) => ask(member).await,
                Err(why) => Err(why),
            };
            if answer.is_ok() || began.elapsed() > START_PATIENCE {
                return answer.map_err(|why| format!("{url}: {why}"));
            }
            real::sleep(RETRY_DELAY).await;
        }
        Err("no server was given".into())
    }
}

pub(crate) struct Etcd(Arc<Shared>);

struct Shared {
    cache: Arc<Cache>,
    values: Values,
    leases: Leases,
    /// The member in use, or why there is none.
    link: watch::Sender<Result<Arc<Member>, String>>,
    /// When etcd was last asked for its revision, and what it said.
    last_asked: Mutex<Option<(Instant, Result<Revision, Error>)>>,
    wants_progress: Notify,
    is_full: AtomicBool,
    /// Why the cache must never be served again. It is set once.
    invalid: watch::Sender<Option<String>>,
    closed: CancellationToken,
}

impl Etcd {
    pub async fn start(cache: Arc<Cache>, settings: EtcdSettings, cipher: Arc<dyn Cipher>) -> Result<Self, OpenError> {
        let shared = Arc::new(Shared {
            cache,
            values: Values::new(&settings.prefix, settings.encoding, cipher),
            leases: Leases::default(),
            link: watch::Sender::new(Err("no server has been tried".into())),
            last_asked: Mutex::default(),
            wants_progress: Notify::new(),
            is_full: AtomicBool::new(false),
            invalid: watch::Sender::new(None),
            closed: CancellationToken::new(),
        });
        let stop_on_failure = shared.closed.clone().drop_guard();
        let following = follow::run(shared.clone(), settings.servers, settings.tls);
        tokio::spawn(shared.closed.clone().run_until_cancelled_owned(following));
        // A member that has answered may take long to list, so only failures count against the patience.
        let (began, mut link) = (real::now(), shared.link.subscribe());
        loop {
            let Some(problem) = link.borrow_and_update().as_ref().err().cloned() else { break };
            if began.elapsed() > START_PATIENCE || shared.invalid.borrow().is_some() {
                return Err(OpenError::Etcd(problem));
            }
            let _ = link.changed().await;
        }
        if let Some(interval) = settings.compaction_interval {
            tokio::spawn(shared.closed.clone().run_until_cancelled_owned(compaction::run(shared.clone(), interval)));
        }
        stop_on_failure.disarm();
        Ok(Self(shared))
    }
}

#[async_trait]
impl Backend for Etcd {
    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Change>, Error> {
        self.0.commit(writes).await
    }

    async fn confirm_current(&self) -> Result<Revision, Error> {
        let confirm = async {
            let revision = self.0.current_revision().await?;
            self.0.reach(revision).await;
            Ok(revision)
        };
        timeout(CATCH_UP_PATIENCE, confirm).await.unwrap_or_else(|_| Err(unavailable("it is too slow to answer")))
    }

    fn problem(&self) -> Option<String> {
        self.0.link.borrow().as_ref().err().cloned()
    }

    fn is_full(&self) -> bool {
        self.0.is_full()
    }

    fn is_under_old_key(&self, collection: &Collection, key: &Key) -> bool {
        self.0.values.is_under_old_key(collection.prefix(), key)
    }

    async fn invalidated(&self) -> String {
        unavailable(&self.0.invalidated().await).to_string()
    }

    fn close(&self) {
        self.0.closed.cancel();
    }
}

impl Shared {
    async fn member(&self) -> Result<Arc<Member>, Error> {
        if self.closed.is_cancelled() {
            return Err(Error::Closed);
        }
        if let Some(why) = &*self.invalid.borrow() {
            return Err(unavailable(why));
        }
        let mut link = self.link.subscribe();
        let is_usable = |link: &Result<Arc<Member>, _>| link.as_ref().is_ok_and(|member| member.is_open());
        if let Ok(Ok(link)) = timeout(CONNECTION_PATIENCE, link.wait_for(is_usable)).await
            && let Ok(member) = &*link
        {
            return Ok(member.clone());
        }
        Err(unavailable(self.link.borrow().as_ref().err().map_or("the connection broke", String::as_str)))
    }

    /// Callers that arrive while one question is under way share the next.
    async fn current_revision(&self) -> Result<Revision, Error> {
        let arrived = real::now();
        let mut last = self.last_asked.lock().await;
        if let Some((_, answer)) = last.as_ref().filter(|(asked, _)| *asked > arrived) {
            return answer.clone();
        }
        let asked = real::now();
        let answer = loop {
            let member = match self.member().await {
                Ok(member) => member,
                Err(error) => break Err(error),
            };
            // Asking again is harmless, and the follower moves on from a member that keeps failing.
            match member.retired.run_until_cancelled(self.revision_at(&member)).await {
                Some(Ok(revision)) => break Ok(revision),
                _ => real::sleep(LATER_NUDGES).await,
            }
        };
        last.insert((asked, answer)).1.clone()
    }

    async fn revision_at(&self, member: &Member) -> Result<Revision, String> {
        let seen = self.cache.read().revision;
        let ask = || async {
            let nothing = Range { key: self.values.range().0, keys_only: true, ..Range::default() };
            let page: Page = member.call(messages::RANGE, nothing).await.map_err(|status| describe(&status))?;
            Ok::<_, String>(revision_of(&page.header))
        };
        let mut revision = ask().await?;
        if revision < seen {
            // The verdict is final, so it must not rest on one stale answer from a member that was frozen.
            revision = ask().await?;
        }
        if revision < seen {
            return Err(self.restored(&format!("it went back from revision {seen} to {revision}")));
        }
        Ok(revision)
    }

    /// What was derived from the cache, here and in clients, trusts revisions never to repeat. Only a start mends that.
    fn restored(&self, evidence: &str) -> String {
        tracing::warn!("etcd has another history than the one this server followed: {evidence}");
        self.invalidate("it was restored or replaced while this server ran; restart kelson".into())
    }

    fn invalidate(&self, why: String) -> String {
        self.invalid.send_modify(|first| _ = first.get_or_insert_with(|| why.clone()));
        why
    }

    async fn invalidated(&self) -> String {
        // The sender lives as long as `self`, so the wait cannot fail.
        self.invalid.subscribe().wait_for(Option::is_some).await.ok().and_then(|why| why.clone()).unwrap_or_default()
    }

    /// Waits for the cache. The revision may be that of a key outside the prefix, for which no event comes.
    async fn reach(&self, revision: Revision) {
        let mut wait = FIRST_NUDGE;
        while timeout(wait, self.cache.wait_for(revision)).await.is_err() {
            self.wants_progress.notify_one();
            wait = LATER_NUDGES;
        }
    }
}

fn unavailable(why: &str) -> Error {
    Error::Unavailable(format!("etcd cannot be used now: {why}"))
}
