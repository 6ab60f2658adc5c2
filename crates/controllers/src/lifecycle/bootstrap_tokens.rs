//! Deletes bootstrap tokens when they expire.

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    Config,
    objects::Meta,
    runtime::{Cache, Controller, Key, Queue, Result, Setup, kind},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct BootstrapToken {
    metadata: Meta,
    data: Data,
}
kind!(BootstrapToken, "v1", "Secret", "secrets", "type=bootstrap.kubernetes.io/token,metadata.namespace=kube-system");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    /// In base64.
    expiration: Option<String>,
}

struct Cleaner {
    tokens: Cache<BootstrapToken>,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let tokens = setup.watch();
    tokens.wakes(&setup.queue());
    Box::new(Cleaner { tokens, queue: setup.queue() })
}

#[async_trait]
impl Controller for Cleaner {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(token) = self.tokens.get(key).filter(|it| !it.metadata.is_deleting()) else { return Ok(()) };
        let Some(encoded) = token.data.expiration.as_ref().filter(|it| !it.is_empty()) else { return Ok(()) };
        let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        // A token with an unreadable time is never accepted, so it counts as expired.
        match text.and_then(|text| text.parse::<Timestamp>().ok()).filter(|&end| end > Timestamp::now()) {
            Some(end) => self.queue.add_at(key.clone(), end),
            None => self.tokens.delete(&token).await?,
        }
        Ok(())
    }
}
