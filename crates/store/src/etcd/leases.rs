//! etcd's leases, which give objects a time to live. Objects that are written close together share one.

use std::time::Duration;

use kelson_clock::real::{self, Instant};
use parking_lot::Mutex;
use tonic::Status;

use super::{
    member::Member,
    messages::{self, Lease, LeaseRequest},
};

const LONGEST_SHARING: Duration = Duration::from_secs(60);
/// etcd deletes all of a lease's keys in one step, which holds up everything else.
const MAX_OBJECTS: u32 = 1000;

#[derive(Default)]
pub(super) struct Leases(Mutex<Option<Recent>>);

struct Recent {
    id: i64,
    ttl: Duration,
    until: Instant,
    objects: u32,
}

impl Leases {
    /// A lease that lasts at least `ttl`, and at most a twentieth longer. Zero is none.
    pub async fn lasting(&self, member: &Member, ttl: Option<Duration>) -> Result<i64, Status> {
        let Some(ttl) = ttl else { return Ok(0) };
        let now = real::now();
        if let Some(recent) = &mut *self.0.lock()
            && (recent.ttl == ttl && now < recent.until && recent.objects < MAX_OBJECTS)
        {
            recent.objects += 1;
            return Ok(recent.id);
        }
        let sharing = Duration::from_secs(ttl.as_secs() / 20).min(LONGEST_SHARING);
        let request = LeaseRequest { seconds: ttl.saturating_add(sharing).as_secs_f64().ceil() as i64 };
        let Lease { id } = member.call(messages::LEASE_GRANT, request).await?;
        if !sharing.is_zero() {
            *self.0.lock() = Some(Recent { id, ttl, until: now + sharing, objects: 1 });
        }
        Ok(id)
    }

    /// Someone may have revoked the shared lease.
    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}
