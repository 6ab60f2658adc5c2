//! Who a bearer token stands for, and who may do what.

mod certificates;
mod kubelet_client;
mod node;
mod published;
mod rbac;
mod reviews;
mod tokens;

use std::str::FromStr;
use std::sync::Arc;

use kelson_store::Store;
use kelson_types::Json;
use kelson_types::rbac::v1::PolicyRule;
use serde_json::Value;

pub(crate) use self::certificates::{CertificateApproval, CertificateSigning, CertificateSubjectRestriction};
pub(crate) use self::kubelet_client::kubelet_client_grant;
pub use self::kubelet_client::{KUBELET_CLIENT, KUBELET_CLIENTS};
use self::node::NodeAuthorizer;
pub(crate) use self::node::NodeRestriction;
pub(crate) use self::rbac::EscalationGuard;
use self::rbac::Rbac;
pub(crate) use self::tokens::BearerTokens;
pub use self::tokens::{ServiceAccountTokens, TokenFile};
use crate::{Attributes, Authorizer, Decision, Endpoint, Stored, User};

pub const ANONYMOUS: &str = "system:anonymous";
pub const AUTHENTICATED: &str = "system:authenticated";
pub const UNAUTHENTICATED: &str = "system:unauthenticated";
const MASTERS: &str = "system:masters";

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

/// What is wrong with a file of tokens.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CredentialError(pub String);

/// A value of `--authorization-mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    AlwaysAllow,
    AlwaysDeny,
    Node,
    Rbac,
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "AlwaysAllow" => Ok(Self::AlwaysAllow),
            "AlwaysDeny" => Ok(Self::AlwaysDeny),
            "Node" => Ok(Self::Node),
            "RBAC" => Ok(Self::Rbac),
            _ => Err("kelson supports the modes Node, RBAC, AlwaysAllow and AlwaysDeny"),
        }
    }
}

/// The enabled modes as one authorizer. The group `system:masters` passes without any of them being asked.
pub(crate) struct Authorizers {
    modes: Vec<Mode>,
    node: NodeAuthorizer,
    /// Kept current in every mode, since escalation is always checked.
    rbac: Rbac,
}

impl Authorizers {
    pub fn new(store: &Store, config: &AccessConfig) -> Self {
        Self { modes: config.modes.clone(), node: NodeAuthorizer::new(store), rbac: Rbac::new(store) }
    }

    fn allows(&self, attributes: &Attributes) -> bool {
        matches!(self.authorize(attributes), Decision::Allow(_))
    }

    /// What a user may do in a namespace, as far as rules can say it, and why the list may be short of the truth.
    fn rules(&self, user: &User, namespace: &str) -> RuleListing {
        let mut listing = RuleListing::default();
        for mode in &self.modes {
            match mode {
                Mode::AlwaysAllow => listing.rules.extend(rbac::rules::everything()),
                Mode::AlwaysDeny => {}
                Mode::Node if node::name_of(user).is_none() => {}
                Mode::Node => {
                    listing.is_incomplete = true;
                    listing.problems.push("what a node may do cannot be listed as rules".to_owned());
                }
                Mode::Rbac => {
                    let (rules, missing_roles) = self.rbac.rules_of(user, namespace);
                    listing.rules.extend(rules);
                    listing.problems.extend(missing_roles);
                }
            }
        }
        listing
    }
}

#[derive(Default)]
struct RuleListing {
    rules: Vec<PolicyRule>,
    is_incomplete: bool,
    problems: Vec<String>,
}

impl Authorizer for Authorizers {
    fn authorize(&self, attributes: &Attributes) -> Decision {
        if attributes.user.groups.iter().any(|group| group == MASTERS) {
            return Decision::Allow(String::new());
        }
        let mut reasons = Vec::new();
        for mode in &self.modes {
            let decision = match mode {
                Mode::AlwaysAllow => Decision::Allow(String::new()),
                Mode::AlwaysDeny => Decision::NoOpinion("the authorization mode AlwaysDeny allows nothing".to_owned()),
                Mode::Node => self.node.authorize(attributes),
                Mode::Rbac => self.rbac.authorize(attributes),
            };
            match decision {
                Decision::NoOpinion(reason) if reason.is_empty() => {}
                Decision::NoOpinion(reason) => reasons.push(reason),
                decided => return decided,
            }
        }
        Decision::NoOpinion(reasons.join("; "))
    }
}

/// What serves the reviews, and the `token` of a service account.
pub(crate) fn endpoint(config: &AccessConfig, plural: &str, subresource: &str) -> Option<Arc<dyn Endpoint>> {
    match (plural, subresource) {
        ("serviceaccounts", "token") => Some(Arc::new(tokens::TokenRequests(config.service_accounts.clone()?))),
        (_, "") if reviews::RESOURCES.contains(&plural) => Some(Arc::new(reviews::Reviews)),
        _ => None,
    }
}

/// Adds the group that says whether the user is known.
pub fn authenticated(mut user: User) -> Arc<User> {
    let group = if user.name == ANONYMOUS { UNAUTHENTICATED } else { AUTHENTICATED };
    if !user.groups.iter().any(|own| own == group || own == UNAUTHENTICATED) {
        user.groups.push(group.into());
    }
    Arc::new(user)
}

/// The user name of a ServiceAccount.
fn account_user_name(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

/// The groups that every ServiceAccount of a namespace is in.
pub fn account_groups(namespace: &str) -> Vec<String> {
    vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]
}

/// One field of a stored object, by its dotted path. The rest of the object is not parsed.
fn part<T: Json>(object: &Stored, path: &str) -> T {
    let value: Option<Value> = object.body().raw(path).and_then(|json| serde_json::from_slice(json).ok());
    T::from_value(value.unwrap_or_default())
}
