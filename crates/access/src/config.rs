//! The settings of authentication and authorization.

use std::sync::Arc;

use kelson_config::authorization::Mode;

use crate::authorizers::AuthorizerChain;
use crate::tokens::{Issuers, ServiceAccountTokens, TokenFile, TokenWebhook};

#[derive(Clone, Debug)]
pub struct AccessConfig {
    pub authorizers: AuthorizerChain,
    pub issuers: Option<Issuers>,
    pub token_webhook: Option<Arc<TokenWebhook>>,
    pub static_tokens: TokenFile,
    pub accepts_bootstrap_tokens: bool,
    /// Without this, service accounts get no tokens.
    pub service_accounts: Option<ServiceAccountTokens>,
    /// What extension servers read from the ConfigMap `kube-system/extension-apiserver-authentication`.
    pub published_authentication: std::collections::BTreeMap<String, String>,
}

impl Default for AccessConfig {
    fn default() -> Self {
        let (static_tokens, accepts_bootstrap_tokens, service_accounts, published_authentication) = Default::default();
        Self {
            authorizers: AuthorizerChain::new([Mode::Node, Mode::Rbac]),
            issuers: None,
            token_webhook: None,
            static_tokens,
            accepts_bootstrap_tokens,
            service_accounts,
            published_authentication,
        }
    }
}
