//! Client certificates.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::{SignedDuration, Timestamp};
use kelson_access::authenticated;
use kelson_object::User;
use kelson_pki::{TrustStore, Verified};
use parking_lot::{Mutex, RwLock};
use rustls::pki_types::CertificateDer;

const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";
/// A refused certificate may only be early. Checking it for every request would let a stranger keep the server busy.
const REFUSAL_HOLDS: SignedDuration = SignedDuration::from_secs(2);

/// The certificate authorities whose clients are believed. Clones share them.
#[derive(Clone)]
pub struct Authorities(Arc<Current>);

struct Current {
    trusted: RwLock<Arc<TrustStore>>,
    /// Rises after each replacement.
    generation: AtomicU64,
}

/// What a certificate proves.
#[derive(Clone)]
pub(super) enum Verdict {
    User(Arc<User>),
    /// It is trusted, but has no common name.
    Nameless,
    /// It is trusted and names this user, but its UID is empty or repeated.
    BadUid(Arc<User>),
    Refused(Arc<str>),
}

/// The last verdict on the certificate of a connection, which may outlast the certificate or the trust in its issuer.
#[derive(Default)]
pub(super) struct VerdictCache(Mutex<Option<Cached>>);

struct Cached {
    verdict: Verdict,
    holds: RangeInclusive<Timestamp>,
    generation: u64,
    used_at: Timestamp,
}

impl VerdictCache {
    /// For how long the verdict held, when it was last used.
    pub fn seconds_left(&self) -> i64 {
        self.0.lock().as_ref().map_or(0, |it| it.holds.end().as_second() - it.used_at.as_second())
    }
}

impl Authorities {
    pub fn from_pem(pem: &str) -> kelson_pki::Result<Self> {
        let trusted = RwLock::new(Arc::new(TrustStore::from_pem(pem)?));
        Ok(Self(Arc::new(Current { trusted, generation: AtomicU64::new(0) })))
    }

    /// From the next request on, also on connections that are open, only these authorities count.
    pub fn replace(&self, pem: &str) -> kelson_pki::Result<()> {
        *self.0.trusted.write() = Arc::new(TrustStore::from_pem(pem)?);
        self.0.generation.fetch_add(1, Ordering::Release);
        Ok(())
    }

    pub(super) fn judge(&self, chain: &[CertificateDer], cache: &VerdictCache, now: Timestamp) -> Verdict {
        let (mut cached, generation) = (cache.0.lock(), self.0.generation.load(Ordering::Acquire));
        if let Some(cached) = cached.as_mut().filter(|it| it.generation == generation && it.holds.contains(&now)) {
            cached.used_at = now;
            return cached.verdict.clone();
        }
        let trusted = self.0.trusted.read().clone();
        let (holds, verdict) = match trusted.verify_client(chain, now) {
            Ok(verified) => (verified.valid.clone(), holder(verified)),
            Err(why) => {
                (now..=now.saturating_add(REFUSAL_HOLDS).unwrap_or(now), Verdict::Refused(why.to_string().into()))
            }
        };
        cached.insert(Cached { verdict, holds, generation, used_at: now }).verdict.clone()
    }
}

fn holder(Verified { name, fingerprint, .. }: Verified) -> Verdict {
    let (verdict, uid): (fn(_) -> _, _) = match &name.uids[..] {
        _ if name.common_name().is_empty() => return Verdict::Nameless,
        [] => (Verdict::User, String::new()),
        [uid] if !uid.is_empty() => (Verdict::User, uid.clone()),
        _ => (Verdict::BadUid, String::new()),
    };
    verdict(authenticated(User {
        name: name.common_name().into(),
        uid,
        groups: name.organizations,
        extra: [(CREDENTIAL_ID.into(), vec![format!("X509SHA256={fingerprint}")])].into(),
    }))
}

#[cfg(test)]
mod tests {
    use kelson_pki::{Authority, Identity, PrivateKey, Subject};

    use super::*;

    #[test]
    fn the_verdict_on_an_open_connection_follows_the_time_and_the_authorities() {
        let day = |number: i64| Timestamp::constant(1_900_000_000, 0) + SignedDuration::from_hours(24 * number);
        let (lifetime, key) = (day(9).duration_since(day(0)), PrivateKey::generate().unwrap());
        let [own, other] = ["own", "other"].map(|name| Authority::self_signed(name, &key, lifetime, day(0)).unwrap());
        let authority = Authority::new(&Identity { certificate: own.clone(), key: key.to_pem() }).unwrap();
        let jane = authority.issue(&Subject::client("jane", &[]).unwrap(), lifetime, day(2)).unwrap();
        let (chain, cache) = (jane.certified_key().unwrap().cert.clone(), VerdictCache::default());
        let authorities = Authorities::from_pem(&own).unwrap();
        let is_believed = |on_day| matches!(authorities.judge(&chain, &cache, day(on_day)), Verdict::User(_));

        assert_eq!([1, 2, 10, 3].map(is_believed), [false, true, false, true]);
        for (trusted, expected) in [(&other, false), (&own, true)] {
            authorities.replace(trusted).unwrap();
            assert_eq!(is_believed(3), expected);
        }
    }
}
