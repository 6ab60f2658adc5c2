//! Bearer tokens: static ones from a file, those of joining nodes, and the signed ones of service accounts.

mod bootstrap;
mod claims;
mod request;
mod token_file;
mod verify;

use std::sync::Arc;
use std::time::Duration;

use kelson_clock::Clock;
use kelson_object::User;
use kelson_pki::jws::{PublicKey, SigningKey};
use kelson_store::Store;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use self::bootstrap::BootstrapTokens;
use self::verify::Verifier;

pub use self::request::TokenRequests;
pub use self::token_file::{CredentialError, TokenFile};

/// How the tokens of service accounts are made and checked.
#[derive(Clone, Debug)]
pub struct ServiceAccountTokens {
    pub signing_key: SigningKey,
    /// Further keys whose tokens are accepted.
    pub trusted_keys: Vec<PublicKey>,
    pub issuer: String,
    /// Further issuers whose tokens are accepted.
    pub trusted_issuers: Vec<String>,
    /// What this API calls itself. A token is good here if it is for one of these.
    pub audiences: Vec<String>,
    pub max_lifetime: Option<Duration>,
    /// Whether the token that is mounted in every pod lasts a year, for clients that never read it again.
    pub extend_mounted_tokens: bool,
    /// Where discovery says that the keys are; by default, on this server.
    pub jwks_uri: Option<String>,
}

impl ServiceAccountTokens {
    fn keys(&self) -> impl Iterator<Item = &PublicKey> {
        let own = self.signing_key.public();
        std::iter::once(own).chain(self.trusted_keys.iter().filter(move |key| *key != own))
    }

    /// The OpenID provider document. `server` is this server's URL.
    pub fn openid_configuration(&self, server: &str) -> Value {
        let algorithms: std::collections::BTreeSet<_> = self.keys().map(PublicKey::algorithm).collect();
        json!({
            "issuer": self.issuer,
            "jwks_uri": self.jwks_uri.clone().unwrap_or_else(|| format!("{server}/openid/v1/jwks")),
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": algorithms,
        })
    }

    pub fn key_set(&self) -> Value {
        json!({"keys": self.keys().map(PublicKey::to_jwk).collect::<Vec<_>>()})
    }

    /// The token of a Secret of type `kubernetes.io/service-account-token`. It lasts as long as the Secret holds it.
    pub fn secret_token(&self, namespace: &str, secret: &str, account: &str, account_uid: &str) -> Option<String> {
        self.signing_key.sign(&claims::SecretClaims::new(namespace, secret, account, account_uid))
    }
}

/// Why a token is not accepted.
type Refusal = &'static str;

const INVALID: Refusal = "invalid bearer token";

/// Tokens are looked up by their hash, so the time that a lookup takes says nothing about any token.
type Fingerprint = [u8; 32];

fn fingerprint(token: &[u8]) -> Fingerprint {
    let mut fingerprint = Fingerprint::default();
    fingerprint.copy_from_slice(digest(&SHA256, token).as_ref());
    fingerprint
}

pub struct BearerTokens {
    clock: Clock,
    static_tokens: TokenFile,
    bootstrap_tokens: Option<BootstrapTokens>,
    service_accounts: Option<Verifier>,
    own_audiences: Vec<String>,
}

impl BearerTokens {
    pub fn new(
        store: &Store,
        static_tokens: &TokenFile,
        accepts_bootstrap_tokens: bool,
        service_accounts: Option<&ServiceAccountTokens>,
    ) -> Self {
        Self {
            clock: store.clock().clone(),
            static_tokens: static_tokens.clone(),
            bootstrap_tokens: accepts_bootstrap_tokens.then(|| BootstrapTokens::new(store)),
            service_accounts: service_accounts.cloned().map(|settings| Verifier::new(store, settings)),
            own_audiences: service_accounts.iter().flat_map(|settings| settings.audiences.clone()).collect(),
        }
    }

    /// The user that a bearer token proves, or why it proves nothing.
    pub fn authenticate(&self, token: &str) -> Result<Arc<User>, &'static str> {
        self.review(token, &[]).map(|(user, _)| user)
    }

    /// The token's user, and which of the `wanted` audiences it is for. Wanting none means this API's own.
    pub(crate) fn review(&self, token: &str, wanted: &[String]) -> Result<(Arc<User>, Vec<String>), Refusal> {
        let wanted = if wanted.is_empty() { &self.own_audiences } else { wanted };
        let among = |audiences: &[String]| {
            let shared: Vec<_> = wanted.iter().filter(|audience| audiences.contains(audience)).cloned().collect();
            if shared.is_empty() && !wanted.is_empty() { Err("the token is for another audience") } else { Ok(shared) }
        };
        let fingerprint = fingerprint(token.as_bytes());
        let joining = || self.bootstrap_tokens.as_ref()?.user(token, self.clock.now());
        if let Some(user) = self.static_tokens.user(&fingerprint).or_else(joining) {
            return Ok((user, among(&self.own_audiences)?));
        }
        let token = self.service_accounts.as_ref().ok_or(INVALID)?.verify(token, fingerprint, self.clock.now())?;
        Ok((token.user.clone(), among(&token.audiences)?))
    }
}
