//! Configuration files that take effect while the server runs. A bad one leaves the last good one in force.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kelson_catalog::Recent;
use kelson_clock::{Clock, real};
use kelson_server::Server;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;

const POLL: Duration = Duration::from_secs(1);
/// A file must stay the same for this long, since the first half of one that is being written may be valid too.
const SETTLING: Duration = Duration::from_millis(200);
/// A file that failed is tried again, as the fault may be in something that it names.
const RETRY: Duration = Duration::from_secs(15);

type Applying = Pin<Box<dyn Future<Output = Result<(), String>> + Send>>;

/// A file that a flag names, as it was last put into force.
#[derive(Clone)]
pub(crate) struct ConfigFile {
    flag: &'static str,
    path: PathBuf,
    pub content: Vec<u8>,
}

pub(crate) struct Reloader {
    file: ConfigFile,
    /// What the metrics call it.
    topic: &'static str,
    apply: Box<dyn FnMut(Vec<u8>) -> Applying + Send>,
}

impl ConfigFile {
    pub(crate) fn read(flag: &'static str, path: &Path) -> Result<Self> {
        let content = std::fs::read(path).with_context(|| format!("cannot read {flag} {}", path.display()))?;
        Ok(Self { flag, path: path.to_owned(), content })
    }

    /// The error names the flag and the file.
    pub(crate) fn parse<T>(&self, parse: impl FnOnce(&[u8]) -> Result<T, String>) -> Result<T> {
        parse(&self.content).map_err(|why| anyhow!("{} {}: {why}", self.flag, self.path.display()))
    }

    /// If `apply` fails, it must change nothing.
    pub(crate) fn reloader<F>(
        self,
        topic: &'static str,
        mut apply: impl FnMut(Vec<u8>) -> F + Send + 'static,
    ) -> Reloader
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        Reloader { file: self, topic, apply: Box::new(move |content| Box::pin(apply(content))) }
    }

    async fn look(&self) -> Result<Vec<u8>, String> {
        tokio::fs::read(&self.path).await.map_err(|why| why.to_string())
    }
}

impl Reloader {
    /// Works in the background until `server` stops.
    pub(crate) fn start(self, server: &Server) {
        // A pipe cannot be read twice.
        if !self.file.path.is_file() {
            return;
        }
        let name = |suffix| format!("apiserver_{}_config_controller_automatic_{suffix}", self.topic);
        let metrics = &mut *server.registry().metrics().write();
        let counts = Recent::register(metrics, &name("reloads"), "Attempts to reload the file", Counter::default);
        let times =
            Recent::register(metrics, &name("reload_last_timestamp_seconds"), "When the last one was", Gauge::default);
        tokio::spawn(server.stopping().clone().run_until_cancelled_owned(self.run(counts, times)));
    }

    async fn run(mut self, counts: Recent<Counter>, times: Recent<Gauge>) {
        let (flag, clock, mut failed) = (self.file.flag, Clock::real(), None);
        loop {
            real::sleep(POLL).await;
            let seen = self.file.look().await;
            let has_failed = failed
                .as_ref()
                .filter(|(content, _)| *content == seen)
                .map(|(_, at): &(_, real::Instant)| at.elapsed());
            if seen.as_ref() == Ok(&self.file.content) || has_failed.is_some_and(|ago| ago < RETRY) {
                continue;
            }
            real::sleep(SETTLING).await;
            if self.file.look().await != seen {
                continue;
            }
            let outcome = match seen.clone() {
                Ok(content) => (self.apply)(content.clone()).await.map(|()| self.file.content = content),
                Err(why) => Err(why),
            };
            match &outcome {
                Ok(()) => tracing::info!("{flag} {} has been reloaded", self.file.path.display()),
                Err(_) if has_failed.is_some() => {}
                Err(why) => tracing::warn!("keeping the last good {flag} {}: {why}", self.file.path.display()),
            }
            let labels = [("status", if outcome.is_ok() { "success" } else { "failure" })];
            counts.with(&labels).inc();
            times.with(&labels).set(clock.now().as_second());
            failed = outcome.is_err().then(|| (seen, real::now()));
        }
    }
}

/// For parsing, which may compile expressions, read further files or call a plugin.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|why| why.to_string())?
}
