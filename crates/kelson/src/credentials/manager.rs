//! Keeping certificates current while the server runs: its own are renewed, and given ones are read again.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kelson_clock::{Clock, real};
use kelson_server::Server;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::{Credentials, KeyStore, Saving};
use crate::options::CertificateOptions;

/// How often the given files are looked at.
const POLL: Duration = Duration::from_secs(2);
/// How often the time is looked at, if no file is given.
const IDLE_POLL: Duration = Duration::from_secs(60);
/// How often everything is checked, although no file has changed.
const ROUND: Duration = Duration::from_secs(3600);
/// With short lifetimes, this many rounds fit into one. A third of them then fall into the time for renewal.
const ROUNDS_PER_LIFETIME: u32 = 12;
const PUBLISH_RETRY: Duration = Duration::from_secs(10);

type Refresh = Box<dyn FnMut(&Credentials) -> Result<()> + Send>;

/// The credentials, and everything that is made from them or from given files.
pub(crate) struct CertificateManager {
    options: CertificateOptions,
    clock: Clock,
    store: KeyStore,
    credentials: watch::Sender<Arc<Credentials>>,
    /// They are refreshed in this order, each by itself, so that one broken file holds up nothing else.
    parts: Vec<(&'static str, Refresh)>,
    files: Vec<PathBuf>,
}

impl CertificateManager {
    pub(crate) fn open(options: &CertificateOptions, folder: Option<PathBuf>, clock: Clock) -> Result<(Self, Saving)> {
        let mut store = KeyStore::new(folder);
        let credentials = watch::Sender::new(Arc::new(options.load(&mut store, clock.now())?));
        let saving = store.save_in_background()?;
        Ok((
            Self { options: options.clone(), clock, store, credentials, parts: Vec::new(), files: options.files() },
            saving,
        ))
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    pub(crate) fn credentials(&self) -> Arc<Credentials> {
        self.credentials.borrow().clone()
    }

    /// The credentials as they will be at any later time.
    pub(crate) fn subscribe(&self) -> watch::Receiver<Arc<Credentials>> {
        self.credentials.subscribe()
    }

    /// Calls `refresh` whenever the credentials or `files` may have changed. If it fails it must change nothing.
    pub(crate) fn follow(
        &mut self,
        what: &'static str,
        files: Vec<PathBuf>,
        refresh: impl FnMut(&Credentials) -> Result<()> + Send + 'static,
    ) {
        if !files.iter().any(|file| is_pipe(file)) {
            self.files.extend(files);
            self.parts.push((what, Box::new(refresh)));
        }
    }

    /// Works in the background until `server` stops, and stores each new value of `published`.
    pub(crate) fn start(self, server: &Server, published: watch::Receiver<BTreeMap<String, String>>) {
        let publishing = publish(server.clone(), published);
        let both = async { tokio::join!(self.run(), publishing) };
        tokio::spawn(server.stopping().clone().run_until_cancelled_owned(both));
    }

    async fn run(mut self) {
        let round = ROUND.min(self.options.shortest_lifetime() / ROUNDS_PER_LIFETIME);
        // With no stamps yet, the first look notices a file that changed while the server started.
        let (mut stamps, mut last_round) = (Vec::new(), self.clock.now());
        loop {
            match self.files.is_empty() {
                true => self.clock.sleep(IDLE_POLL.min(round)).await,
                false => real::sleep(POLL.min(round)).await,
            }
            let before = std::mem::replace(&mut stamps, self.files.iter().map(|file| stamp(file)).collect());
            // The wall clock goes on while the machine sleeps, as a certificate's time does.
            let elapsed = Duration::try_from(self.clock.now().duration_since(last_round));
            if before == stamps && elapsed.is_ok_and(|elapsed| elapsed < round) {
                continue;
            }
            last_round = self.clock.now();
            let Ok(refreshed) = spawn_blocking(move || self.refreshed()).await else { return };
            self = refreshed;
        }
    }

    fn refreshed(mut self) -> Self {
        if let Err(error) = self.renew() {
            tracing::warn!("cannot renew the cluster's credentials: {error:#}");
        }
        let credentials = self.credentials();
        for (what, refresh) in &mut self.parts {
            if let Err(error) = refresh(&credentials) {
                tracing::warn!("keeping the old {what}: {error:#}");
            }
        }
        self
    }

    fn renew(&mut self) -> Result<()> {
        let now = self.clock.now();
        let can_be_read_again = !self.options.files().iter().any(|file| is_pipe(file));
        let reloaded = can_be_read_again.then(|| self.options.load(&mut self.store, now)).and_then(|loaded| {
            loaded.inspect_err(|error| tracing::warn!("keeping the old certificate authority: {error:#}")).ok()
        });
        let renewed = match reloaded {
            Some(renewed) => renewed,
            None => self.credentials().renewed(&mut self.store, now)?,
        };
        // A full disk must not make the server's certificates run out.
        let saved = self.store.save();
        self.credentials.send_replace(Arc::new(renewed));
        saved
    }
}

async fn publish(server: Server, mut published: watch::Receiver<BTreeMap<String, String>>) {
    while published.changed().await.is_ok() {
        let data = published.borrow_and_update().clone();
        if let Err(error) = server.registry().publish_authentication(&data).await {
            tracing::warn!(%error, "cannot tell extension servers about new authorities, and will try again");
            real::sleep(PUBLISH_RETRY).await;
            published.mark_changed();
        }
    }
}

/// Wakes the receivers only if `value` is new.
pub(crate) fn update<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    if *sender.borrow() != value {
        sender.send_replace(value);
    }
}

/// It cannot be read twice.
fn is_pipe(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Differs after a write, a rename, or a link that is pointed elsewhere.
fn stamp(file: &Path) -> Option<(u64, u64, i64, i64)> {
    file.metadata().ok().map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec()))
}
