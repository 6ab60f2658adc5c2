//! Bringing the cache of one kind up to date, without letting someone else's server hold up the collector.

use std::time::Duration;

use kelson_clock::real;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::runtime::{Cache, Failure, Object, Result};

/// A custom resource may depend on a conversion webhook. Both waits are real time, like the limit on a request.
const CUSTOM_PATIENCE: Duration = Duration::from_secs(5);
const AGGREGATED_PATIENCE: Duration = Duration::from_millis(500);

/// Who serves a kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    BuiltIn,
    Custom,
    Aggregated,
}

/// Holds a read that took too long. Until it ends, its kind is left out.
#[derive(Default)]
pub struct CatchUp(Mutex<Option<AbortOnDropHandle<Result>>>);

impl CatchUp {
    pub async fn run(&self, cache: &Cache<dyn Object>, origin: Origin, namespace: &str) -> Result {
        if cache.is_failing() || self.0.lock().as_ref().is_some_and(|read| !read.is_finished()) {
            return Ok(());
        }
        let patience = match origin {
            Origin::BuiltIn => return cache.catch_up(namespace).await,
            Origin::Custom => CUSTOM_PATIENCE,
            Origin::Aggregated => AGGREGATED_PATIENCE,
        };
        let (cache, namespace) = (cache.clone(), namespace.to_owned());
        let mut read = AbortOnDropHandle::new(tokio::spawn(async move {
            match origin {
                Origin::Aggregated => cache.fetch_all(&namespace).await.map(drop),
                _ => cache.catch_up(&namespace).await,
            }
        }));
        match real::timeout(patience, &mut read).await {
            Ok(Ok(Err(error))) if origin == Origin::Custom && !error.is_missing() => return Err(error),
            Ok(_) => {}
            Err(_) => *self.0.lock() = Some(read),
        }
        Ok(())
    }
}
