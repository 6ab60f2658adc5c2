//! A cluster's clock.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Client;
use crate::{Cluster, Error};

/// A reading of a cluster's clock.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Time {
    /// The cluster's time.
    pub now: Timestamp,
}

impl Client {
    pub(crate) async fn clock(&self) -> anyhow::Result<Time> {
        self.get("clock", &[]).await
    }
}

impl Cluster {
    /// Reads the cluster's clock, as `kelson clock` does.
    pub async fn clock(&self) -> Result<Time, Error> {
        self.lab().clock().await.map_err(Error)
    }
}
