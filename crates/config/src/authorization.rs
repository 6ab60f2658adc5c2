//! An `AuthorizationConfiguration`: the authorizers, in the order in which they are asked.

use std::collections::HashSet;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use kelson_cel::identity::{Query, Subject};
use kelson_meta::names;
use serde::Deserialize;

use crate::file::{self, Result, VERSIONS, at, each, require, within};
use crate::kubeconfig::Endpoint;

pub const MAX_TIMEOUT: Duration = Duration::from_secs(30);
pub const AUTHORIZED_TTL: Duration = Duration::from_secs(300);
pub const UNAUTHORIZED_TTL: Duration = Duration::from_secs(30);
const MAX_CONDITIONS: usize = 64;

/// A value of `--authorization-mode`, and the `type` of an authorizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    AlwaysAllow,
    AlwaysDeny,
    Node,
    Rbac,
    Webhook,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::AlwaysAllow => "AlwaysAllow",
            Self::AlwaysDeny => "AlwaysDeny",
            Self::Node => "Node",
            Self::Rbac => "RBAC",
            Self::Webhook => "Webhook",
        }
    }
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let all = [Self::AlwaysAllow, Self::AlwaysDeny, Self::Node, Self::Rbac, Self::Webhook];
        let found = all.into_iter().find(|mode| mode.name() == name);
        found.ok_or("kelson supports the modes Node, RBAC, Webhook, AlwaysAllow and AlwaysDeny")
    }
}

pub struct Authorizer {
    pub name: String,
    pub mode: Mode,
    /// Present exactly in the mode `Webhook`.
    pub webhook: Option<Webhook>,
}

impl From<Mode> for Authorizer {
    fn from(mode: Mode) -> Self {
        Self { name: mode.name().to_lowercase(), mode, webhook: None }
    }
}

pub struct Webhook {
    pub endpoint: Endpoint,
    /// Of the SubjectAccessReview: `v1` or `v1beta1`.
    pub version: String,
    pub timeout: Duration,
    /// Zero where answers are not to be remembered.
    pub authorized_ttl: Duration,
    pub unauthorized_ttl: Duration,
    /// Whether a failure refuses the request, or leaves it to the next authorizer.
    pub denies_on_failure: bool,
    pub conditions: Vec<Query>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    authorizers: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    r#type: String,
    name: String,
    webhook: Option<WebhookEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WebhookEntry {
    #[serde(rename = "authorizedTTL")]
    authorized_ttl: Option<String>,
    #[serde(rename = "unauthorizedTTL")]
    unauthorized_ttl: Option<String>,
    cache_authorized_requests: Option<bool>,
    cache_unauthorized_requests: Option<bool>,
    timeout: String,
    subject_access_review_version: String,
    match_condition_subject_access_review_version: String,
    failure_policy: String,
    connection_info: Connection,
    match_conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Connection {
    r#type: String,
    kube_config_file: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Condition {
    expression: String,
}

/// It also reads the kubeconfig files that webhooks name.
pub fn parse(text: &[u8]) -> Result<Vec<Authorizer>> {
    let file: File = file::decode(file::of_kind(file::parse(text)?, "AuthorizationConfiguration", VERSIONS)?)?;
    require(!file.authorizers.is_empty(), "authorizers", "at least one is required")?;
    let (mut modes, mut seen_names) = (HashSet::new(), HashSet::new());
    each("authorizers", file.authorizers, |Entry { r#type, name, webhook }| {
        let mode: Mode = r#type.parse().map_err(at("type"))?;
        require(modes.insert(mode) || mode == Mode::Webhook, "type", "only Webhook may be there more than once")?;
        names::dns_subdomain(&name).map_err(at("name"))?;
        let own = mode.name().to_lowercase();
        require(mode == Mode::Webhook || name == own, "name", format_args!("must be {own}"))?;
        require(seen_names.insert(name.clone()), "name", "an earlier entry has it too")?;
        require(
            webhook.is_some() == (mode == Mode::Webhook),
            "webhook",
            "is needed for the type Webhook, and no other",
        )?;
        Ok(Authorizer { name, mode, webhook: webhook.map(WebhookEntry::check).transpose().map_err(within("webhook"))? })
    })
}

impl WebhookEntry {
    fn check(self) -> Result<Webhook> {
        let timeout = file::duration(&self.timeout).map_err(at("timeout"))?;
        require(!timeout.is_zero() && timeout <= MAX_TIMEOUT, "timeout", "must be more than 0s, and at most 30s")?;
        let version = self.subject_access_review_version;
        require(["v1", "v1beta1"].contains(&&*version), "subjectAccessReviewVersion", "must be v1 or v1beta1")?;
        let seen_as = self.match_condition_subject_access_review_version;
        let is_known = seen_as == "v1" || (seen_as.is_empty() && self.match_conditions.is_empty());
        require(is_known, "matchConditionSubjectAccessReviewVersion", "must be v1")?;
        require(["Deny", "NoOpinion"].contains(&&*self.failure_policy), "failurePolicy", "must be Deny or NoOpinion")?;
        let are_few = self.match_conditions.len() <= MAX_CONDITIONS;
        require(are_few, "matchConditions", format_args!("may have at most {MAX_CONDITIONS} entries"))?;
        let conditions = each("matchConditions", self.match_conditions, |condition| {
            Query::test(Subject::AccessRequest, &condition.expression).map_err(at("expression"))
        })?;
        Ok(Webhook {
            version,
            timeout,
            authorized_ttl: ttl(self.authorized_ttl, self.cache_authorized_requests, AUTHORIZED_TTL)
                .map_err(at("authorizedTTL"))?,
            unauthorized_ttl: ttl(self.unauthorized_ttl, self.cache_unauthorized_requests, UNAUTHORIZED_TTL)
                .map_err(at("unauthorizedTTL"))?,
            denies_on_failure: self.failure_policy == "Deny",
            conditions,
            endpoint: self.connection_info.check().map_err(within("connectionInfo"))?,
        })
    }
}

/// In this file, zero means the default.
fn ttl(text: Option<String>, is_cached: Option<bool>, default: Duration) -> Result<Duration, &'static str> {
    let given = text.as_deref().map(file::duration).transpose()?.filter(|it| !it.is_zero());
    Ok(if is_cached == Some(false) { Duration::ZERO } else { given.unwrap_or(default) })
}

impl Connection {
    fn check(self) -> Result<Endpoint> {
        require(self.r#type == "KubeConfigFile", "type", "must be KubeConfigFile")?;
        let path = self.kube_config_file;
        require(path.is_absolute(), "kubeConfigFile", "must be an absolute path")?;
        require(path.is_file(), "kubeConfigFile", format_args!("{} is not a file", path.display()))?;
        Endpoint::load(&path).map_err(at("kubeConfigFile"))
    }
}
