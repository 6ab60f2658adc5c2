//! The settings of authentication and authorization.

use crate::authorizers::Mode;
use crate::tokens::{ServiceAccountTokens, TokenFile};

#[derive(Clone, Debug)]
pub struct AccessConfig {
    /// Asked in this order; the first to allow a request decides.
    pub modes: Vec<Mode>,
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
            modes: vec![Mode::Node, Mode::Rbac],
            static_tokens,
            accepts_bootstrap_tokens,
            service_accounts,
            published_authentication,
        }
    }
}
