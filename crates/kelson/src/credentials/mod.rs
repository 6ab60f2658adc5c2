//! The cluster's certificate authority, its administrator, and the key that signs tokens.

mod authorities;
mod key_store;
mod manager;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use kelson_pki::{Authority, Certificate, Identity, PrivateKey, Subject, pem};

pub(crate) use self::key_store::{KeyStore, Saving};
pub(crate) use self::manager::{CertificateManager, update};

/// By this common name kelson knows a serving certificate as its own, and so as one that it may replace.
const SERVER_NAME: &str = "kelson-renews-this";

#[derive(Clone, Copy)]
pub(crate) struct Lifetimes {
    pub authority: SignedDuration,
    pub certificate: SignedDuration,
}

pub(crate) struct Credentials {
    pub authority: Authority,
    pub admin: Identity,
    /// What aggregated APIs know this server by. Its chain ends in an authority that signs nothing else.
    pub front_proxy: Identity,
    /// The private key for service account tokens, as PEM.
    pub token_key: String,
    lifetimes: Lifetimes,
    /// Whether the next start will have the same authority.
    is_lasting: bool,
    /// The moment at which all of these were current.
    now: Timestamp,
}

impl Credentials {
    /// Takes the credentials from `store`, after making those that it lacks and renewing those that are due at `now`.
    pub(crate) fn open(
        store: &mut KeyStore,
        given: Option<Authority>,
        lifetimes: Lifetimes,
        now: Timestamp,
    ) -> Result<Self> {
        let is_lasting = given.is_some() || store.is_lasting();
        let authority = match given {
            Some(authority) => authority,
            None => authorities::keep(store, "ca", lifetimes.authority, now)?,
        };
        authorities::check_dates(&authority, lifetimes.authority, now)?;
        let proxy_authority = authorities::keep(store, "front-proxy-ca", lifetimes.authority, now)?;
        let mut keep = |authority: &Authority, file: &str, subject: Subject| {
            let kept = store.get(&format!("{file}.crt"))?.zip(store.get(&format!("{file}.key"))?);
            let kept = kept.map(|(certificate, key)| Identity { certificate, key });
            kept.iter().for_each(|kept| log_if_ahead(file, kept, now));
            let identity = authority.renew(kept, &subject, lifetimes.certificate, now)?;
            store.put_pair(file, &identity);
            anyhow::Ok(identity)
        };
        let admin = keep(&authority, "admin", Subject::client("admin", &["system:masters"])?)?;
        let mut front_proxy = keep(&proxy_authority, "front-proxy", Subject::client("front-proxy-client", &[])?)?;
        front_proxy.certificate += proxy_authority.bundle();
        Ok(Self { authority, admin, front_proxy, token_key: token_key(store)?, lifetimes, is_lasting, now })
    }

    /// With the same authority, for when a given one can no longer be read.
    pub(crate) fn renewed(&self, store: &mut KeyStore, now: Timestamp) -> Result<Self> {
        Self::open(store, Some(self.authority.clone()), self.lifetimes, now)
    }

    /// A new certificate with which this cluster believes the user `name`, in `groups`.
    pub(crate) fn issue_client(&self, name: &str, groups: &[&str], now: Timestamp) -> Result<Identity> {
        Ok(self.authority.issue(&Subject::client(name, groups)?, self.lifetimes.certificate, now)?)
    }

    /// A serving certificate for these host names and addresses, followed by the authority's. It is `kept` until that
    /// is due.
    pub(crate) fn renew_server(&self, kept: Option<Identity>, names: &[String]) -> Result<Identity> {
        let subject = Subject::server(SERVER_NAME, names)?;
        let mut server = self.authority.renew(kept, &subject, self.lifetimes.certificate, self.now)?;
        server.certificate += self.authority.bundle();
        Ok(server)
    }

    /// `apiserver.crt` and `apiserver.key` in `folder`. They are made if need be, and kept current if they are ours.
    pub(crate) fn keep_server(&self, folder: &Path, names: &[String]) -> Result<Identity> {
        let mut store = KeyStore::new(Some(folder.to_owned()));
        let (subject, lifetime) = (Subject::server(SERVER_NAME, names)?, self.lifetimes.certificate);
        let kept = store.get_pair("apiserver")?;
        if let Some(kept) = &kept {
            if !is_own_server(kept) {
                return Ok(kept.clone());
            }
            let ours = Certificate::first_in(&kept.certificate)?;
            // Clients may have been told to trust this file, and an authority in memory is no better one.
            let is_from_earlier_start = !self.is_lasting && !self.authority.signed(&ours);
            if is_from_earlier_start && subject.is_named_in(&ours) && ours.is_fresh(lifetime, self.now) {
                return Ok(kept.clone());
            }
            log_if_ahead("apiserver", kept, self.now);
        }
        let server = self.renew_server(kept, names)?;
        store.put_pair("apiserver", &server);
        store.save()?;
        Ok(server)
    }
}

/// Whether it is a serving certificate that kelson made.
pub(crate) fn is_own_server(identity: &Identity) -> bool {
    Certificate::first_in(&identity.certificate).is_ok_and(|it| it.name.common_name() == SERVER_NAME)
}

/// For a certificate that is about to be renewed.
fn log_if_ahead(file: &str, kept: &Identity, now: Timestamp) {
    if let Some(start) = Certificate::first_in(&kept.certificate).ok().map(|it| it.valid.start).filter(|it| now < *it) {
        tracing::warn!(
            "{file}.crt is not valid before {start}, so the clock was ahead or is behind: issuing it again for the same key"
        );
    }
}

fn token_key(store: &mut KeyStore) -> Result<String> {
    const FILE: &str = "service-account.key";
    let key = match store.get(FILE)? {
        Some(key) => key,
        None => PrivateKey::generate()?.to_pem(),
    };
    // kube-apiserver's --service-account-key-file takes an EC private key in no other form.
    let key = pem::with_sec1_key(&key);
    store.put(FILE, &key);
    Ok(key)
}

/// A duration such as `90d`, `12h` or `1h30m`, for a flag.
pub(crate) fn parse_lifetime(text: &str) -> Result<SignedDuration> {
    const LONGEST: SignedDuration = SignedDuration::from_hours(36500 * 24);
    let span: jiff::Span = text.parse().ok().context("must be a duration such as 90d or 12h")?;
    let lifetime = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
    let lifetime = lifetime.ok().context("months and years vary in length: give it in days, such as 365d")?;
    // Certificates count in seconds, and are renewed with a third of their time left.
    ensure!((SignedDuration::from_secs(3)..=LONGEST).contains(&lifetime), "must be between 3s and 36500d");
    Ok(lifetime)
}

#[cfg(test)]
mod tests;
