//! Fills Secrets of the ServiceAccount token type, and deletes them with their account.

use std::sync::Arc;

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Changing, Config,
    objects::{Labels, Meta, ServiceAccount},
    runtime::{Cache, Controller, Key, Patch, Result, Setup, kind},
};

/// Makes the token for a namespace, a Secret's name, and its account's name and UID.
pub type SignToken = Arc<dyn Fn(&str, &str, &str, &str) -> Option<String> + Send + Sync>;

const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenSecret {
    metadata: Meta,
    /// In base64.
    data: Labels,
}
kind!(TokenSecret, "v1", "Secret", "secrets", "type=kubernetes.io/service-account-token");

struct Issuer {
    secrets: Cache<TokenSecret>,
    accounts: Cache<ServiceAccount>,
    root_ca: Changing<String>,
    _follows_root_ca: AbortOnDropHandle<()>,
    sign: Option<SignToken>,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (root_ca, sign) = (config.root_ca_pem.clone(), config.sign_token.clone());
    let (secrets, queue) = (setup.watch::<TokenSecret>(), setup.queue());
    let (all, to_wake) = (secrets.clone(), queue.clone());
    let follower = root_ca.on_change(move || all.all().iter().for_each(|it| to_wake.add(it.metadata.key())));
    let issuer =
        Issuer { secrets: secrets.clone(), accounts: setup.watch(), root_ca, _follows_root_ca: follower, sign };
    secrets.wakes(&queue);
    issuer.accounts.on_change(move |change| {
        if change.removed().is_some() {
            secrets.in_namespace(change.key.namespace()).iter().for_each(|secret| queue.add(secret.metadata.key()));
        }
    });
    Box::new(issuer)
}

#[async_trait]
impl Controller for Issuer {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(secret) = self.secrets.get(key).filter(|it| !it.metadata.is_deleting()) else { return Ok(()) };
        let Some(name) = secret.metadata.annotation(ACCOUNT_NAME).filter(|it| !it.is_empty()) else { return Ok(()) };
        let uid = secret.metadata.annotation(ACCOUNT_UID).filter(|uid| !uid.is_empty());
        let account = self.accounts.fetch(&Key::new(key.namespace(), name)).await?;
        let Some(account) = account.filter(|account| uid.is_none_or(|uid| uid == account.metadata.uid)) else {
            return self.secrets.delete(&secret).await;
        };

        let lacks = |field| secret.data.get(field).is_none_or(String::is_empty);
        let mut data = Labels::new();
        let root_ca = BASE64_STANDARD.encode(self.root_ca.get());
        if secret.data.get("ca.crt") != Some(&root_ca) {
            data.insert("ca.crt".into(), root_ca);
        }
        if lacks("namespace") {
            data.insert("namespace".into(), BASE64_STANDARD.encode(key.namespace()));
        }
        if lacks("token") {
            let sign = |sign: &SignToken| sign(key.namespace(), key.name(), name, &account.metadata.uid);
            let Some(token) = self.sign.as_ref().and_then(sign) else {
                self.secrets.warn(&secret, "NoSigningKey", "The server has no key to sign ServiceAccount tokens");
                return Ok(());
            };
            data.insert("token".into(), BASE64_STANDARD.encode(token));
        }
        if !data.is_empty() {
            let patch = json!({"metadata": {"annotations": {ACCOUNT_UID: account.metadata.uid}}, "data": data});
            self.secrets.patch(&secret, Patch::merge(patch)).await?;
        }
        Ok(())
    }
}
