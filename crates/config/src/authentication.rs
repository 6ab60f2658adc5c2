//! An `AuthenticationConfiguration`: the issuers whose tokens are believed, and where anonymous requests may go.

use std::collections::HashSet;

use kelson_cel::identity::{Query, Subject};
use kelson_meta::names;
use kelson_pki::tls::Trust;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::file::{self, Result, VERSIONS, at, each, require, within};
use crate::kubeconfig::bundle;

const MAX_ISSUERS: usize = 64;

pub struct Authentication {
    pub issuers: Vec<Issuer>,
    pub anonymous: Option<Anonymous>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Anonymous {
    Nowhere,
    Everywhere,
    /// At exactly these paths.
    At(Vec<String>),
}

pub struct Issuer {
    pub location: Location,
    /// A token must be for one of these.
    pub audiences: Vec<String>,
    /// All that are known, if it is empty.
    pub algorithms: Vec<String>,
    pub required_claims: Vec<(String, String)>,
    pub claim_rules: Vec<Rule>,
    pub username: Mapping,
    pub groups: Option<Mapping>,
    pub uid: Option<Mapping>,
    pub extra: Vec<(String, Query)>,
    pub user_rules: Vec<Rule>,
}

/// All that decides which keys an issuer has.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// As its tokens spell it.
    pub url: String,
    pub discovery: Url,
    pub trust: Trust,
}

pub enum Mapping {
    Claim { name: String, prefix: String },
    Expression(Query),
}

pub struct Rule {
    pub test: Query,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    jwt: Vec<Jwt>,
    anonymous: Option<AnonymousEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AnonymousEntry {
    enabled: bool,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Condition {
    path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Jwt {
    issuer: IssuerEntry,
    claim_validation_rules: Vec<ClaimRule>,
    claim_mappings: Mappings,
    user_validation_rules: Vec<UserRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct IssuerEntry {
    url: String,
    #[serde(rename = "discoveryURL")]
    discovery_url: String,
    certificate_authority: String,
    audiences: Vec<String>,
    audience_match_policy: String,
    egress_selector_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ClaimRule {
    claim: String,
    required_value: String,
    expression: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct UserRule {
    expression: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mappings {
    username: MappingEntry,
    groups: MappingEntry,
    uid: MappingEntry,
    extra: Vec<Extra>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MappingEntry {
    claim: String,
    prefix: Option<String>,
    expression: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Extra {
    key: String,
    value_expression: String,
}

impl Authentication {
    /// `reserved` are the issuers of service accounts' tokens, for which nobody else may speak.
    pub fn parse(text: &[u8], reserved: &[String]) -> Result<Self> {
        let file: File = file::decode(file::of_kind(file::parse(text)?, "AuthenticationConfiguration", VERSIONS)?)?;
        require(file.jwt.len() <= MAX_ISSUERS, "jwt", format_args!("may have at most {MAX_ISSUERS} entries"))?;
        let (mut urls, mut discoveries) = (HashSet::new(), HashSet::new());
        let issuers = each("jwt", file.jwt, |jwt| {
            let IssuerEntry { url, discovery_url, .. } = &jwt.issuer;
            require(urls.insert(url.clone()), "issuer.url", "an earlier entry has it too")?;
            let is_new = discovery_url.is_empty() || discoveries.insert(discovery_url.clone());
            require(is_new, "issuer.discoveryURL", "an earlier entry has it too")?;
            jwt.check(reserved)
        })?;
        Ok(Self { issuers, anonymous: file.anonymous.map(AnonymousEntry::check).transpose()? })
    }
}

impl Issuer {
    /// From one entry of `jwt`.
    pub fn from_entry(entry: Value, reserved: &[String]) -> Result<Self> {
        file::decode::<Jwt>(entry)?.check(reserved)
    }
}

impl Location {
    /// An issuer whose discovery is in the usual place.
    pub fn of(url: &str, trust: Trust) -> Result<Self> {
        secure_url(url)?;
        let discovery = secure_url(&format!("{}/.well-known/openid-configuration", url.trim_end_matches('/')))?;
        Ok(Self { url: url.into(), discovery, trust })
    }
}

fn secure_url(text: &str) -> Result<Url> {
    let url =
        Url::parse(text).ok().filter(|url| url.scheme() == "https").ok_or("must be a URL that begins with https")?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().or(url.fragment()).is_none();
    if is_plain { Ok(url) } else { Err("must have no credentials, query or fragment".into()) }
}

impl AnonymousEntry {
    fn check(self) -> Result<Anonymous> {
        match (self.enabled, self.conditions.is_empty()) {
            (false, true) => Ok(Anonymous::Nowhere),
            (false, false) => Err("anonymous.conditions: need `enabled: true`".into()),
            (true, true) => Ok(Anonymous::Everywhere),
            (true, false) => Ok(Anonymous::At(self.conditions.into_iter().map(|it| it.path).collect())),
        }
    }
}

impl Jwt {
    fn check(self, reserved: &[String]) -> Result<Issuer> {
        let location = self.issuer.check(reserved).map_err(within("issuer"))?;
        let (mut required_claims, mut claim_rules) = (Vec::new(), Vec::new());
        each("claimValidationRules", self.claim_validation_rules, |rule| {
            rule.check(&mut required_claims, &mut claim_rules)
        })?;
        let Mappings { username, groups, uid, extra } = self.claim_mappings;
        let username = username.check("claimMappings.username", true)?;
        let mut keys = HashSet::new();
        let issuer = Issuer {
            location,
            audiences: self.issuer.audiences,
            algorithms: Vec::new(),
            required_claims,
            claim_rules,
            username: username.ok_or("claimMappings.username: needs a claim or an expression")?,
            groups: groups.check("claimMappings.groups", true)?,
            uid: uid.check("claimMappings.uid", false)?,
            extra: each("claimMappings.extra", extra, |extra| extra.check(&mut keys))?,
            user_rules: each("userValidationRules", self.user_validation_rules, |UserRule { expression, message }| {
                Ok(Rule { test: Query::test(Subject::User, &expression).map_err(at("expression"))?, message })
            })?,
        };
        // At many issuers, anyone can put any address into their profile.
        if let Mapping::Expression(name) = &issuer.username {
            let rules = issuer.claim_rules.iter().map(|rule| &rule.test);
            let mut all = rules.chain(issuer.extra.iter().map(|(_, query)| query)).chain([name]);
            let is_safe = !name.reads("email") || all.any(|query| query.reads("email_verified"));
            let why = "uses claims.email, so it, an extra or a claim validation rule must use claims.email_verified";
            require(is_safe, "claimMappings.username.expression", why)?;
        }
        Ok(issuer)
    }
}

impl IssuerEntry {
    fn check(&self, reserved: &[String]) -> Result<Location> {
        let trust = match self.certificate_authority.as_str() {
            "" => Trust::System,
            pem => bundle(pem).map_err(at("certificateAuthority"))?,
        };
        let mut location = Location::of(&self.url, trust).map_err(at("url"))?;
        require(!reserved.contains(&self.url), "url", "is the issuer of service accounts' tokens")?;
        if !self.discovery_url.is_empty() {
            location.discovery = secure_url(&self.discovery_url).map_err(at("discoveryURL"))?;
            let differs = self.discovery_url.trim_end_matches('/') != self.url.trim_end_matches('/');
            require(differs, "discoveryURL", "must differ from the url: it names the document itself")?;
        }
        let distinct: HashSet<_> = self.audiences.iter().filter(|audience| !audience.is_empty()).collect();
        require(!self.audiences.is_empty(), "audiences", "at least one is required")?;
        require(distinct.len() == self.audiences.len(), "audiences", "none may be empty or repeated")?;
        let policy = &self.audience_match_policy;
        require(
            policy == "MatchAny" || (policy.is_empty() && distinct.len() == 1),
            "audienceMatchPolicy",
            "must be MatchAny",
        )?;
        require(self.egress_selector_type.is_empty(), "egressSelectorType", "kelson has no egress selector")?;
        Ok(location)
    }
}

impl ClaimRule {
    fn check(self, required: &mut Vec<(String, String)>, rules: &mut Vec<Rule>) -> Result<()> {
        let Self { claim, required_value, expression, message } = self;
        require(claim.is_empty() != expression.is_empty(), "claim", "either it or an expression is required")?;
        if expression.is_empty() {
            require(message.is_empty(), "message", "goes only with an expression")?;
            require(required.iter().all(|(other, _)| *other != claim), "claim", "an earlier rule has it too")?;
            required.push((claim, required_value));
        } else {
            require(required_value.is_empty(), "requiredValue", "goes only with a claim")?;
            rules.push(Rule { test: Query::test(Subject::Claims, &expression).map_err(at("expression"))?, message });
        }
        Ok(())
    }
}

impl MappingEntry {
    fn check(self, field: &str, has_prefix: bool) -> Result<Option<Mapping>> {
        let Self { claim, prefix, expression } = self;
        require(claim.is_empty() || expression.is_empty(), field, "takes a claim or an expression, and not both")?;
        let prefix_field = format!("{field}.prefix");
        if !claim.is_empty() {
            let why = if has_prefix { "is required with a claim, though it may be \"\"" } else { "unknown field" };
            require(prefix.is_some() == has_prefix, prefix_field, why)?;
            return Ok(Some(Mapping::Claim { name: claim, prefix: prefix.unwrap_or_default() }));
        }
        if expression.is_empty() {
            return Ok(None);
        }
        require(prefix.is_none(), prefix_field, "goes only with a claim")?;
        let query = Query::value(Subject::Claims, &expression).map_err(at(format_args!("{field}.expression")))?;
        Ok(Some(Mapping::Expression(query)))
    }
}

impl Extra {
    fn check(self, keys: &mut HashSet<String>) -> Result<(String, Query)> {
        let Self { key, value_expression } = self;
        names::domain_prefixed_path(&key).map_err(at("key"))?;
        require(!key.contains(char::is_uppercase), "key", "must be in lower case")?;
        let domain = format!(".{}", key.split('/').next().unwrap_or_default());
        let is_reserved = domain.ends_with(".k8s.io") || domain.ends_with(".kubernetes.io");
        require(!is_reserved, "key", "k8s.io and kubernetes.io are reserved")?;
        require(keys.insert(key.clone()), "key", "an earlier entry has it too")?;
        Ok((key, Query::value(Subject::Claims, &value_expression).map_err(at("valueExpression"))?))
    }
}
