//! Checks a service account's token.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kelson_catalog::part;
use kelson_object::User;
use kelson_store::{Collection, Key, Store};
use kelson_types::Time;
use parking_lot::RwLock;

use super::claims::{Claims, Reference, SECRET_ISSUER, SecretClaims};
use super::{Fingerprint, INVALID, ServiceAccountTokens, fingerprint};
use crate::users::{account_groups, account_user_name, authenticated};

/// Seconds of grace for clocks that differ, and for a pod that is still shutting down.
const LEEWAY: i64 = 60;
const MAX_REMEMBERED: usize = 4096;
/// Real tokens have about a thousand.
const MAX_TOKEN_BYTES: usize = 16 << 10;

/// Signatures are remembered, as they are costly and cannot change. Times and objects are checked on every use.
pub(super) struct Verifier {
    settings: ServiceAccountTokens,
    store: Store,
    remembered: RwLock<HashMap<Fingerprint, Arc<Token>>>,
}

/// A token whose signature and issuer are good.
pub(super) struct Token {
    pub user: Arc<User>,
    pub audiences: Vec<String>,
    valid_from: i64,
    valid_until: i64,
    /// The token dies with any of these.
    anchors: Vec<Anchor>,
}

struct Anchor {
    collection: Collection,
    key: Key,
    proof: Proof,
}

/// What tells an object from a later one of the same name.
enum Proof {
    Uid(String),
    HoldsToken(Fingerprint),
}

impl Verifier {
    pub fn new(store: &Store, settings: ServiceAccountTokens) -> Self {
        Self { settings, store: store.clone(), remembered: RwLock::default() }
    }

    pub fn verify(&self, text: &str, fingerprint: Fingerprint, now: Timestamp) -> Result<Arc<Token>, &'static str> {
        let known = self.remembered.read().get(&fingerprint).cloned();
        let token = match known {
            Some(token) => token,
            None => self.remember(fingerprint, self.open(text, fingerprint).ok_or(INVALID)?),
        };
        let now = now.as_second();
        if now - LEEWAY > token.valid_until {
            Err("the service account token has expired")
        } else if now + LEEWAY < token.valid_from {
            Err("the service account token is not valid yet")
        } else if !token.anchors.iter().all(|anchor| anchor.holds(now)) {
            Err("the token's service account, or the object that it is bound to, has been deleted")
        } else {
            Ok(token)
        }
    }

    fn remember(&self, fingerprint: Fingerprint, token: Token) -> Arc<Token> {
        let mut remembered = self.remembered.write();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.entry(fingerprint).or_insert(Arc::new(token)).clone()
    }

    fn open(&self, text: &str, fingerprint: Fingerprint) -> Option<Token> {
        let payload = self.settings.keys().filter(|_| text.len() <= MAX_TOKEN_BYTES).find_map(|key| key.open(text))?;
        match serde_json::from_slice::<SecretClaims>(&payload) {
            Ok(claims) if claims.iss == SECRET_ISSUER => Some(self.secret_token(claims, fingerprint)),
            _ => self.requested_token(serde_json::from_slice(&payload).ok()?),
        }
    }

    fn requested_token(&self, Claims { aud, exp, iat, iss, jti, objects, nbf, .. }: Claims) -> Option<Token> {
        if iss != self.settings.issuer && !self.settings.trusted_issuers.contains(&iss) {
            return None;
        }
        let namespace = objects.namespace.as_str();
        let mut user = account_user(namespace, &objects.serviceaccount);
        let mut note = |key: &str, value: &str| {
            if !value.is_empty() {
                user.extra.insert(format!("authentication.kubernetes.io/{key}"), vec![value.to_owned()]);
            }
        };
        for (kind, object) in [("pod", &objects.pod), ("node", &objects.node)] {
            let Reference { name, uid } = object.clone().unwrap_or_default();
            note(&format!("{kind}-name"), &name);
            note(&format!("{kind}-uid"), &uid);
        }
        if !jti.is_empty() {
            note("credential-id", &format!("JTI={jti}"));
        }

        let anchors = [
            ("serviceaccounts", namespace, Some(objects.serviceaccount)),
            ("nodes", "", objects.node.filter(|_| objects.pod.is_none())),
            ("pods", namespace, objects.pod),
            ("secrets", namespace, objects.secret),
        ];
        let anchors = anchors.into_iter().filter_map(|(plural, namespace, object)| {
            object.map(|Reference { name, uid }| self.anchor(plural, namespace, &name, Proof::Uid(uid)))
        });
        let user = authenticated(user);
        Some(Token { user, audiences: aud, valid_from: nbf.max(iat), valid_until: exp, anchors: anchors.collect() })
    }

    fn secret_token(&self, claims: SecretClaims, fingerprint: Fingerprint) -> Token {
        let (namespace, account) = (&claims.namespace, Reference { name: claims.account, uid: claims.account_uid });
        Token {
            user: authenticated(account_user(namespace, &account)),
            audiences: self.settings.audiences.clone(),
            valid_from: i64::MIN,
            valid_until: i64::MAX,
            anchors: vec![
                self.anchor("serviceaccounts", namespace, &account.name, Proof::Uid(account.uid)),
                self.anchor("secrets", namespace, &claims.secret, Proof::HoldsToken(fingerprint)),
            ],
        }
    }

    fn anchor(&self, plural: &str, namespace: &str, name: &str, proof: Proof) -> Anchor {
        Anchor {
            collection: kelson_catalog::collection(&self.store, "", plural),
            key: Key::new(namespace, name),
            proof,
        }
    }
}

impl Anchor {
    fn holds(&self, now: i64) -> bool {
        let Some(object) = self.collection.cached().get(&self.key) else { return false };
        let deleted = || part::<Time>(&object, "metadata.deletionTimestamp").timestamp().as_second();
        let is_deleting = object.field("metadata.deletionTimestamp").is_some();
        match &self.proof {
            Proof::Uid(uid) => object.field("metadata.uid") == Some(uid) && !(is_deleting && deleted() < now - LEEWAY),
            Proof::HoldsToken(token) => !is_deleting && fingerprint(&part::<Vec<u8>>(&object, "data.token")) == *token,
        }
    }
}

fn account_user(namespace: &str, account: &Reference) -> User {
    let (name, groups) = (account_user_name(namespace, &account.name), account_groups(namespace));
    User { name, uid: account.uid.clone(), groups, ..User::default() }
}
