//! Fills Secrets of the ServiceAccount token type, and deletes them with their account.

use std::sync::Arc;

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    Changing, Config,
    objects::{Labels, Meta, ServiceAccount},
    runtime::{Cache, Controller, Executor, Key, Patch, Plan, Result, Setup, kind},
};

/// Makes the token for a namespace, a Secret's name, and its account's name and UID.
pub type SignToken = Arc<dyn Fn(&str, &str, &str, &str) -> Option<String> + Send + Sync>;

const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

view! {
    struct TokenSecret: core::v1::Secret {
        metadata: Meta,
        /// In base64.
        data: Labels,
    }
}
kind!(TokenSecret, "type=kubernetes.io/service-account-token");

struct Issuer {
    secrets: Cache<TokenSecret>,
    accounts: Cache<ServiceAccount>,
    root_ca: Changing<String>,
    sign: Option<SignToken>,
    executor: Executor,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (root_ca, sign) = (config.root_ca_pem.clone(), config.sign_token.clone());
    let (secrets, queue) = (setup.watch::<TokenSecret>(), setup.queue());
    let (all, to_wake) = (secrets.clone(), queue.clone());
    root_ca.on_change(setup, move || all.wake_all(&to_wake));
    let issuer =
        Issuer { secrets: secrets.clone(), accounts: setup.watch(), root_ca, sign, executor: setup.executor() };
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
        let account = self.accounts.fetch(&Key::new(key.namespace(), name)).await?;
        self.executor.run(key, plan(&secret, account.as_deref(), &self.root_ca.get(), self.sign.as_ref())).await
    }
}

/// `account` is the one that has the name in the Secret's annotation, as the server has it.
fn plan(secret: &TokenSecret, account: Option<&ServiceAccount>, root_ca: &str, sign: Option<&SignToken>) -> Plan {
    let meta = &secret.metadata;
    let uid = meta.annotation(ACCOUNT_UID).filter(|uid| !uid.is_empty());
    let account = account.map(|account| &account.metadata).filter(|account| uid.is_none_or(|uid| uid == account.uid));
    let Some(account) = account else { return Plan::new().delete(secret) };

    let lacks = |field| secret.data.get(field).is_none_or(String::is_empty);
    let mut data = Labels::new();
    let root_ca = BASE64_STANDARD.encode(root_ca);
    if secret.data.get("ca.crt") != Some(&root_ca) {
        data.insert("ca.crt".into(), root_ca);
    }
    if lacks("namespace") {
        data.insert("namespace".into(), BASE64_STANDARD.encode(&meta.namespace));
    }
    if lacks("token") {
        let Some(token) = sign.and_then(|sign| sign(&meta.namespace, &meta.name, &account.name, &account.uid)) else {
            return Plan::new().warn(secret, "NoSigningKey", "The server has no key to sign ServiceAccount tokens");
        };
        data.insert("token".into(), BASE64_STANDARD.encode(token));
    }
    let fill =
        || Patch::merge(fields!(core::v1::Secret { metadata.annotations[ACCOUNT_UID]: account.uid, data: data }));
    Plan::new().patch(secret, (!data.is_empty()).then(fill))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    #[test]
    fn a_secret_is_filled_for_as_long_as_its_account_exists() {
        let sign: SignToken = Arc::new(|_, _, _, _| Some("signed".into()));
        let filled = || json!({"ca.crt": "Y2E=", "namespace": "bnM=", "token": "b2xk"});
        let cases = [
            // (rule, the account's UID in the Secret, its data, the account exists, there is a key, expected)
            ("a new one", "", json!({}), true, true, "patch uid=a ca.crt=Y2E= namespace=bnM= token=c2lnbmVk"),
            ("without a key", "", json!({}), true, false, "warn NoSigningKey"),
            ("a filled one", "a", filled(), true, true, ""),
            ("its account is gone", "a", filled(), false, true, "delete"),
            ("or was replaced", "earlier", filled(), true, true, "delete"),
        ];
        for (rule, uid, data, exists, can_sign, expected) in cases {
            let secret = object(json!({"metadata": {"annotations": {ACCOUNT_UID: uid}}, "data": data}));
            let account = exists.then(|| object(json!({})));
            assert_plan(plan(&secret, account.as_ref(), "ca", can_sign.then_some(&sign)), expected, rule);
        }
    }
}
