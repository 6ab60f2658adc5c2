//! What a service account's token says.

use serde::{Deserialize, Serialize};

use crate::users::account_user_name;

pub(super) const SECRET_ISSUER: &str = "kubernetes/serviceaccount";

/// Of a token from a TokenRequest. Times are in seconds since 1970.
#[derive(Serialize, Deserialize)]
pub(super) struct Claims {
    pub aud: Vec<String>,
    pub exp: i64,
    pub iat: i64,
    pub iss: String,
    #[serde(default)]
    pub jti: String,
    #[serde(rename = "kubernetes.io")]
    pub objects: Objects,
    pub nbf: i64,
    pub sub: String,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Objects {
    pub namespace: String,
    /// Beside a pod this only informs; alone, it binds the token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Reference>,
    pub serviceaccount: Reference,
    /// When an extended token was asked to expire.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnafter: Option<i64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Reference {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
}

/// Of a token that is kept in a Secret.
#[derive(Serialize, Deserialize)]
pub(super) struct SecretClaims {
    pub iss: String,
    #[serde(rename = "kubernetes.io/serviceaccount/namespace")]
    pub namespace: String,
    #[serde(rename = "kubernetes.io/serviceaccount/secret.name")]
    pub secret: String,
    #[serde(rename = "kubernetes.io/serviceaccount/service-account.name")]
    pub account: String,
    #[serde(rename = "kubernetes.io/serviceaccount/service-account.uid")]
    pub account_uid: String,
    pub sub: String,
}

impl SecretClaims {
    pub fn new(namespace: &str, secret: &str, account: &str, account_uid: &str) -> Self {
        let sub = account_user_name(namespace, account);
        let [iss, namespace, secret, account, account_uid] =
            [SECRET_ISSUER, namespace, secret, account, account_uid].map(str::to_owned);
        Self { iss, namespace, secret, account, account_uid, sub }
    }
}
