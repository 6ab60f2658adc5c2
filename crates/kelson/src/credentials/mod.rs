//! The cluster's certificate authority, its administrator, and the key that signs tokens.

mod authority;
mod certificate;
mod key;
mod shelf;
mod subject;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};

pub(crate) use self::authority::Authority;
pub(crate) use self::certificate::{Certificate, only_certificates, to_pem};
pub(crate) use self::shelf::{Saving, Shelf};
pub(crate) use self::subject::Holder;

/// By this common name kelson knows a serving certificate as its own, and so as one that it may replace.
const SERVER_NAME: &str = "kelson-renews-this";

/// A certificate chain and its key, both as PEM.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Identity {
    pub certificate: String,
    pub key: String,
}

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
    /// Takes the credentials from `shelf`, after making those that it lacks and renewing those that are due at `now`.
    pub(crate) fn open(
        shelf: &mut Shelf,
        given: Option<Authority>,
        lifetimes: Lifetimes,
        now: Timestamp,
    ) -> Result<Self> {
        let is_lasting = given.is_some() || shelf.is_lasting();
        let authority = match given {
            Some(authority) => authority,
            None => Authority::keep(shelf, "ca", lifetimes.authority, now)?,
        };
        authority.check_expiry(lifetimes.authority, now)?;
        let proxy_authority = Authority::keep(shelf, "front-proxy-ca", lifetimes.authority, now)?;
        let mut keep = |authority: &Authority, file: &str, holder: Holder| {
            let kept = shelf.get(&format!("{file}.crt"))?.zip(shelf.get(&format!("{file}.key"))?);
            let kept = kept.map(|(certificate, key)| Identity { certificate, key });
            let identity = authority.renew(kept, &holder, lifetimes.certificate, now)?;
            shelf.put_pair(file, &identity);
            anyhow::Ok(identity)
        };
        let admin = keep(&authority, "admin", Holder::client("admin", &["system:masters"])?)?;
        let mut front_proxy = keep(&proxy_authority, "front-proxy", Holder::client("front-proxy-client", &[])?)?;
        front_proxy.certificate += &proxy_authority.certificate;
        Ok(Self { authority, admin, front_proxy, token_key: token_key(shelf)?, lifetimes, is_lasting, now })
    }

    /// With the same authority, for when a given one can no longer be read.
    pub(crate) fn renewed(&self, shelf: &mut Shelf, now: Timestamp) -> Result<Self> {
        Self::open(shelf, Some(self.authority.clone()), self.lifetimes, now)
    }

    /// A new certificate with which this cluster believes the user `name`, in `groups`.
    pub(crate) fn issue_client(&self, name: &str, groups: &[&str]) -> Result<Identity> {
        self.authority.issue(&Holder::client(name, groups)?, self.lifetimes.certificate, self.now.max(Timestamp::now()))
    }

    /// A serving certificate for these host names and addresses, followed by the authority's. It is `kept` until that
    /// is due.
    pub(crate) fn renew_server(&self, kept: Option<Identity>, names: &[String]) -> Result<Identity> {
        let holder = Holder::server(SERVER_NAME, names)?;
        let mut server = self.authority.renew(kept, &holder, self.lifetimes.certificate, self.now)?;
        server.certificate += &self.authority.certificate;
        Ok(server)
    }

    /// `apiserver.crt` and `apiserver.key` in `folder`. They are made if need be, and kept current if they are ours.
    pub(crate) fn keep_server(&self, folder: &Path, names: &[String]) -> Result<Identity> {
        let mut shelf = Shelf::new(Some(folder.to_owned()));
        let (holder, lifetime) = (Holder::server(SERVER_NAME, names)?, self.lifetimes.certificate);
        let kept = shelf.get_pair("apiserver")?;
        if let Some(kept) = &kept {
            if !kept.is_own_server() {
                return Ok(kept.clone());
            }
            let ours = Certificate::first_in(&kept.certificate)?;
            // Clients may have been told to trust this file, and an authority in memory is no better one.
            let is_from_earlier_start = !self.is_lasting && !self.authority.signed(&ours);
            if is_from_earlier_start && holder.is_named_in(&ours) && self.now < ours.renewal_time(lifetime) {
                return Ok(kept.clone());
            }
        }
        let server = self.renew_server(kept, names)?;
        shelf.put_pair("apiserver", &server);
        shelf.save()?;
        Ok(server)
    }
}

impl Identity {
    /// Whether it is a serving certificate that kelson made.
    pub(crate) fn is_own_server(&self) -> bool {
        Certificate::first_in(&self.certificate).is_ok_and(|it| it.common_name == SERVER_NAME)
    }
}

fn token_key(shelf: &mut Shelf) -> Result<String> {
    const FILE: &str = "service-account.key";
    let key = match shelf.get(FILE)? {
        Some(key) => key,
        None => key::generate()?.serialize_pem(),
    };
    // kube-apiserver's --service-account-key-file takes an EC private key in no other form.
    let key = key::as_sec1(&key).unwrap_or(key);
    shelf.put(FILE, &key);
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
