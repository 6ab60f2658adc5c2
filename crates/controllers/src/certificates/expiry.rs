//! Deletes CertificateSigningRequests an hour after they are settled, or a day after they were made.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use super::request::Request;
use crate::{
    Config,
    runtime::{Cache, Controller, Key, Queue, Result, Setup},
};

struct Cleaner {
    requests: Cache<Request>,
    queue: Queue,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let requests = setup.watch();
    requests.wakes(&setup.queue());
    Box::new(Cleaner { requests, queue: setup.queue() })
}

#[async_trait]
impl Controller for Cleaner {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(request) = self.requests.get(key).filter(|it| !it.metadata.is_deleting()) else { return Ok(()) };
        let decided = request.status.conditions.iter().filter_map(|condition| condition.last_transition_time).max();
        let (since, hours) = match decided {
            Some(decided) if request.is_closed() => (Some(decided), 1),
            _ => (request.metadata.creation_timestamp, 24),
        };
        match since.and_then(|since| since.checked_add(SignedDuration::from_hours(hours)).ok()) {
            Some(expiry) if expiry <= Timestamp::now() => self.requests.delete(&request).await?,
            Some(expiry) => self.queue.add_at(key.clone(), expiry),
            None => {}
        }
        Ok(())
    }
}
