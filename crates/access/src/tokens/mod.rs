//! Bearer tokens: static ones from a file, those of joining nodes, the signed ones of service accounts and of
//! OpenID Connect issuers, and those that a webhook knows.

mod bootstrap;
mod claims;
mod oidc;
mod request;
mod token_file;
mod verify;
mod webhook;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use kelson_catalog::Eventually;
use kelson_clock::Clock;
use kelson_object::User;
use kelson_pki::jws::{PublicKey, SigningKey};
use kelson_store::Store;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use self::bootstrap::BootstrapTokens;
use self::verify::Verifier;
use crate::AccessConfig;

pub use self::oidc::Issuers;
pub use self::request::TokenRequests;
pub use self::token_file::{CredentialError, TokenFile};
pub use self::webhook::TokenWebhook;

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
type Refusal = Cow<'static, str>;
/// A token's user, and which of the wanted audiences it is for.
type Proof = (Arc<User>, Vec<String>);

const INVALID: &str = "invalid bearer token";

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
    issuers: Option<Issuers>,
    webhook: Option<Arc<TokenWebhook>>,
    own_audiences: Vec<String>,
}

impl BearerTokens {
    pub fn new(store: &Store, config: &AccessConfig) -> Self {
        Self {
            clock: store.clock().clone(),
            static_tokens: config.static_tokens.clone(),
            bootstrap_tokens: config.accepts_bootstrap_tokens.then(|| BootstrapTokens::new(store)),
            service_accounts: config.service_accounts.clone().map(|settings| Verifier::new(store, settings)),
            issuers: config.issuers.clone(),
            webhook: config.token_webhook.clone(),
            own_audiences: config.service_accounts.iter().flat_map(|settings| settings.audiences.clone()).collect(),
        }
    }

    /// The user that a bearer token proves, or why it proves nothing.
    pub fn authenticate(&self, token: &str) -> Eventually<'_, Result<Arc<User>, Refusal>> {
        self.review(token, &[]).map(|proof| proof.map(|(user, _)| user))
    }

    /// Wanting no audiences means this API's own.
    pub(crate) fn review<'a>(&'a self, token: &str, wanted: &'a [String]) -> Eventually<'a, Result<Proof, Refusal>> {
        let wanted = if wanted.is_empty() { &self.own_audiences } else { wanted };
        match self.review_own(token, wanted) {
            Err(why) if (self.issuers.is_some() || self.webhook.is_some()) && !token.is_empty() => {
                Eventually::later(self.review_foreign(token.to_owned(), wanted, why))
            }
            outcome => Eventually::now(outcome.map_err(Into::into)),
        }
    }

    fn review_own(&self, token: &str, wanted: &[String]) -> Result<Proof, &'static str> {
        let fingerprint = fingerprint(token.as_bytes());
        let joining = || self.bootstrap_tokens.as_ref()?.user(token, self.clock.now());
        if let Some(user) = self.static_tokens.user(&fingerprint).or_else(joining) {
            return Ok((user, among(wanted, &self.own_audiences)?));
        }
        let token = self.service_accounts.as_ref().ok_or(INVALID)?.verify(token, fingerprint, self.clock.now())?;
        Ok((token.user.clone(), among(wanted, &token.audiences)?))
    }

    /// The refusal is the first that says more than that the token is unknown.
    async fn review_foreign(
        &self,
        token: String,
        wanted: &[String],
        own_refusal: &'static str,
    ) -> Result<Proof, Refusal> {
        let mut refusal = Refusal::from(own_refusal);
        if let Some(issuers) = &self.issuers
            && let Some(outcome) = issuers.verify(&token).await
        {
            match outcome.and_then(|user| Ok((user, among(wanted, &self.own_audiences)?))) {
                Ok(proof) => return Ok(proof),
                Err(why) => refusal = why.into(),
            }
        }
        let Some(webhook) = &self.webhook else { return Err(refusal) };
        let outcome = webhook.verify(&token, wanted, &self.own_audiences).await;
        outcome.map_err(|why| if refusal == INVALID { why } else { refusal })
    }
}

fn among(wanted: &[String], audiences: &[String]) -> Result<Vec<String>, &'static str> {
    let shared: Vec<_> = wanted.iter().filter(|audience| audiences.contains(audience)).cloned().collect();
    if shared.is_empty() && !wanted.is_empty() { Err("the token is for another audience") } else { Ok(shared) }
}
