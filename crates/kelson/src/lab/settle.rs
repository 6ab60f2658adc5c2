//! Waiting until a cluster is at rest.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Client;
use super::clock::to_text;
use crate::{Cluster, Error};

const SHOWN_WRITERS: usize = 20;

/// How a wait ended. As text, it names what kept the cluster from settling.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settling {
    pub settled: bool,
    pub waited_seconds: f64,
    pub writers: Vec<Writer>,
    pub controllers: Vec<BusyController>,
    pub writes_under_way: u64,
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Writer {
    pub user: String,
    pub client: String,
    pub verb: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub count: u64,
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct BusyController {
    pub name: String,
    pub count: u64,
    pub keys: Vec<String>,
}

impl Client {
    /// A wait that times out is no error here.
    pub(crate) async fn settle(&self, timeout: &str, quiet: Option<&str>) -> anyhow::Result<Settling> {
        self.post("settle", &json!({"timeout": timeout, "quiet": quiet})).await
    }
}

impl Cluster {
    /// Waits until the controllers have nothing to do and no client has written for a second, as `kelson settle` does.
    ///
    /// After `timeout`, the error names who is still writing what.
    pub async fn settle(&self, timeout: Duration) -> Result<(), Error> {
        self.settle_with(timeout, None).await
    }

    /// Like [`Cluster::settle`], with another time for which no client must have written.
    pub async fn settle_for(&self, quiet: Duration, timeout: Duration) -> Result<(), Error> {
        self.settle_with(timeout, Some(&to_text(quiet))).await
    }

    async fn settle_with(&self, timeout: Duration, quiet: Option<&str>) -> Result<(), Error> {
        let settling = self.lab().settle(&to_text(timeout), quiet).await.map_err(Error)?;
        if settling.settled { Ok(()) } else { Err(Error(anyhow::anyhow!("{settling}"))) }
    }
}

impl fmt::Display for Settling {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let outcome = if self.settled { "settled" } else { "has not settled" };
        write!(out, "the cluster {outcome} after {:.1}s", self.waited_seconds)?;
        for writer in self.writers.iter().take(SHOWN_WRITERS) {
            write!(out, "\n  {writer}")?;
        }
        if let Some(more @ 1..) = self.writers.len().checked_sub(SHOWN_WRITERS) {
            write!(out, "\n  and {more} more")?;
        }
        for BusyController { name, count, keys } in &self.controllers {
            let keys: Vec<_> = keys.iter().map(|key| key.escape_debug().to_string()).collect();
            write!(out, "\n  the {name} controller has {count} to do: {}", keys.join(", "))?;
        }
        match self.writes_under_way {
            0 => Ok(()),
            count => write!(out, "\n  writes that are not answered yet: {count}"),
        }
    }
}

impl fmt::Display for Writer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { user, client, verb, resource, namespace, name, count } = self;
        let client = if client.is_empty() { String::new() } else { format!(" ({client})") };
        let object = match (namespace.as_str(), name.as_str()) {
            ("", "") => String::new(),
            ("", name) => format!(" {name}"),
            (namespace, "") => format!(" in {namespace}"),
            (namespace, name) => format!(" {namespace}/{name}"),
        };
        let times = if *count == 1 { "once".to_owned() } else { format!("{count} times") };
        write!(out, "{}", format!("{user}{client} is writing: {verb} {resource}{object}, {times}").escape_debug())
    }
}
