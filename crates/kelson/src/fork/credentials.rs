//! A fork's own keys. It has its parent's users and UIDs, so only these keep their credentials apart.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use kelson_pki::jws::SigningKey;
use kelson_pki::{Authority, Identity, PrivateKey, Subject};

/// Nothing renews them, so they must outlast any process.
const LIFETIME: SignedDuration = SignedDuration::from_hours(3650 * 24);

pub(super) struct Credentials {
    /// Signs client certificates.
    pub authority: Authority,
    pub admin: Identity,
}

impl Credentials {
    pub fn generate(fork: &str, now: Timestamp) -> Result<Self> {
        let key = PrivateKey::generate()?;
        let certificate = Authority::self_signed(&format!("kelson-{fork}-ca"), &key, LIFETIME, now)?;
        let authority = Authority::new(&Identity { certificate, key: key.to_pem() })?;
        let admin = authority.issue(&Subject::client("admin", &["system:masters"])?, LIFETIME, now)?;
        Ok(Self { authority, admin })
    }

    #[cfg(feature = "cli")]
    pub fn issue(&self, user: &str, groups: &[&str]) -> Result<Identity> {
        Ok(self.authority.issue(&Subject::client(user, groups)?, LIFETIME, kelson_clock::Clock::real().now())?)
    }

    /// A new key to sign the tokens of service accounts.
    pub fn token_key() -> Result<SigningKey> {
        Ok(SigningKey::from_pem(&PrivateKey::generate()?.to_pem())?)
    }
}
