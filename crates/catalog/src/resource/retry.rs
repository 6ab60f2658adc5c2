//! What a write does when another one gets there first.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use kelson_clock::real;
use kelson_meta::ApiError;
use tokio::sync::{Mutex, MutexGuard};

use crate::{Call, Result};

const MAX_ATTEMPTS: usize = 200;
const QUEUES: usize = 64;
/// The holder of a turn may be waiting for a webhook, which may be waiting for us.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// Why one attempt at a write did not go through.
#[derive(Debug)]
pub enum Failure {
    Refused(ApiError),
    /// Something that the attempt had read changed before its commit.
    Raced,
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::Refused(error)
    }
}

/// Queues for the writes that have lost a race, so that they do not go on undoing each other's work.
pub struct RetryQueues {
    locks: [Mutex<()>; QUEUES],
    hasher: RandomState,
}

impl Default for RetryQueues {
    fn default() -> Self {
        Self { locks: std::array::from_fn(|_| Mutex::new(())), hasher: RandomState::new() }
    }
}

impl RetryQueues {
    pub fn attempts<'a>(&'a self, call: &'a Call) -> Attempts<'a> {
        Attempts { queues: self, call, lost: 0, turn: None }
    }
}

/// Used as `loop { if let Some(done) = attempts.judge(attempt().await).await { return done } }`.
pub struct Attempts<'a> {
    queues: &'a RetryQueues,
    call: &'a Call,
    lost: usize,
    turn: Option<MutexGuard<'a, ()>>,
}

impl Attempts<'_> {
    /// The final outcome, or `None` when it is time to try again.
    pub async fn judge<T>(&mut self, outcome: Result<T, Failure>) -> Option<Result<T>> {
        match outcome {
            Ok(done) => return Some(Ok(done)),
            Err(Failure::Refused(error)) => return Some(Err(error)),
            Err(Failure::Raced) => self.lost += 1,
        }
        if self.lost >= MAX_ATTEMPTS {
            return Some(Err(self.call.stale().with_retry_after(1)));
        }
        if self.turn.is_none() {
            let Call { resource, namespace, name, .. } = self.call;
            let hash = self.queues.hasher.hash_one((&resource.name.resource, namespace, name));
            self.turn = real::timeout(LONGEST_WAIT, self.queues.locks[hash as usize % QUEUES].lock()).await.ok();
        }
        None
    }
}
