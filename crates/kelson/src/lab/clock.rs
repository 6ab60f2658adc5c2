//! A cluster's clock.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Client;
use crate::{Cluster, Error};

/// A reading of a cluster's clock.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Time {
    /// The cluster's time.
    pub now: Timestamp,
    /// How far that is ahead of real time.
    pub ahead_seconds: f64,
}

impl Client {
    pub(crate) async fn clock(&self) -> anyhow::Result<Time> {
        self.get("clock", &[]).await
    }

    pub(crate) async fn advance_clock(&self, duration: &str) -> anyhow::Result<Time> {
        self.post("clock/advance", &json!({"duration": duration})).await
    }
}

impl Cluster {
    /// Reads the cluster's clock, as `kelson clock` does.
    pub async fn clock(&self) -> Result<Time, Error> {
        self.lab().clock().await.map_err(Error)
    }

    /// Moves the clock forward, as `kelson clock advance` does. All that fell due has happened when this returns.
    pub async fn advance_clock(&self, duration: Duration) -> Result<Time, Error> {
        self.lab().advance_clock(&to_text(duration)).await.map_err(Error)
    }
}

/// In the form that the routes read.
pub(super) fn to_text(duration: Duration) -> String {
    format!("{}.{:09}s", duration.as_secs(), duration.subsec_nanos())
}
