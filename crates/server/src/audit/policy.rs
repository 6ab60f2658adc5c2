//! The audit policy: how much is recorded of which requests.

use kelson_catalog::Attributes;
use kelson_config::file;
use kelson_meta::names;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(super) enum Level {
    None,
    Metadata,
    Request,
    RequestResponse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(super) enum Stage {
    RequestReceived,
    ResponseStarted,
    ResponseComplete,
    Panic,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct AuditPolicy {
    api_version: String,
    kind: String,
    #[serde(rename = "metadata")]
    _metadata: IgnoredAny,
    rules: Vec<Rule>,
    omit_stages: Vec<Stage>,
    omit_managed_fields: bool,
}

/// An empty list matches everything.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    level: Option<Level>,
    users: Vec<String>,
    user_groups: Vec<String>,
    verbs: Vec<String>,
    resources: Vec<GroupResources>,
    namespaces: Vec<String>,
    #[serde(rename = "nonResourceURLs")]
    non_resource_urls: Vec<String>,
    omit_stages: Vec<Stage>,
    omit_managed_fields: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct GroupResources {
    group: String,
    resources: Vec<String>,
    resource_names: Vec<String>,
}

/// What the policy says about one request.
#[derive(Debug, PartialEq)]
pub(super) struct Treatment {
    pub level: Level,
    pub omit_stages: Vec<Stage>,
    pub omit_managed_fields: bool,
}

impl AuditPolicy {
    /// Reads YAML or JSON. An unknown field is an error, since a misspelt condition would widen its rule.
    pub fn parse(text: &str) -> Result<Self, String> {
        let policy: Self = file::decode(file::parse(text.as_bytes())?)?;
        if (&*policy.api_version, &*policy.kind) != ("audit.k8s.io/v1", "Policy") {
            return Err("it must have apiVersion audit.k8s.io/v1 and kind Policy".into());
        }
        if policy.rules.is_empty() {
            return Err("it has no rules".into());
        }
        let fault =
            policy.rules.iter().enumerate().find_map(|(i, rule)| Some(format!("rules[{i}]: {}", rule.fault()?)));
        fault.map_or(Ok(policy), Err)
    }

    /// The first rule that matches decides. `None` if nothing is to be recorded.
    pub(super) fn treatment(&self, request: &Attributes) -> Option<Treatment> {
        let rule = self.rules.iter().find(|rule| rule.matches(request))?;
        Some(Treatment {
            level: rule.level.filter(|level| *level != Level::None)?,
            omit_stages: [&*self.omit_stages, &rule.omit_stages].concat(),
            omit_managed_fields: rule.omit_managed_fields.unwrap_or(self.omit_managed_fields),
        })
    }
}

impl Rule {
    fn is_about_resources(&self) -> bool {
        !self.resources.is_empty() || !self.namespaces.is_empty()
    }

    fn fault(&self) -> Option<&'static str> {
        let is_url =
            |url: &String| url == "*" || (url.starts_with('/') && !url.strip_suffix('*').unwrap_or(url).contains('*'));
        let is_group = |it: &GroupResources| ["", "*"].contains(&&*it.group) || names::dns_subdomain(&it.group).is_ok();
        let names_nothing = |it: &GroupResources| !it.resource_names.is_empty() && it.resources.is_empty();
        let faults = [
            (self.level.is_none(), "it needs a level"),
            (
                self.is_about_resources() && !self.non_resource_urls.is_empty(),
                "nonResourceURLs cannot go with resources or namespaces",
            ),
            (!self.non_resource_urls.iter().all(is_url), "nonResourceURLs start with / and have * only at the end"),
            (!self.resources.iter().all(is_group), "a group is a name such as apps, without a version"),
            (self.resources.iter().any(names_nothing), "resourceNames need resources"),
        ];
        faults.into_iter().find_map(|(is_found, fault)| is_found.then_some(fault))
    }

    fn matches(&self, request: &Attributes) -> bool {
        let is_target = if self.is_about_resources() {
            request.is_resource()
                && allows(&self.namespaces, &request.namespace)
                && (self.resources.is_empty() || self.resources.iter().any(|it| it.matches(request)))
        } else {
            let covers =
                |url: &String| url.strip_suffix('*').map_or(*url == request.path, |it| request.path.starts_with(it));
            self.non_resource_urls.is_empty() || (!request.is_resource() && self.non_resource_urls.iter().any(covers))
        };
        is_target
            && allows(&self.users, &request.user.name)
            && allows(&self.verbs, request.verb.as_str())
            && (self.user_groups.is_empty() || request.user.groups.iter().any(|it| self.user_groups.contains(it)))
    }
}

impl GroupResources {
    fn matches(&self, Attributes { group, resource, subresource, name, .. }: &Attributes) -> bool {
        let covers = |pattern: &String| match pattern.split_once('/') {
            None => pattern == "*" || (pattern == resource && subresource.is_empty()),
            Some(("*", part)) => part == subresource && !part.is_empty(),
            Some((whole, part)) => whole == resource && (part == "*" || part == subresource),
        };
        (self.group == *group || self.group == "*")
            && allows(&self.resource_names, name)
            && (self.resources.is_empty() || self.resources.iter().any(covers))
    }
}

fn allows(list: &[String], value: &str) -> bool {
    list.is_empty() || list.iter().any(|listed| listed == value)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use kelson_object::User;

    use super::*;
    use crate::{Body, attributes};

    fn policy(rules: &str) -> Result<AuditPolicy, String> {
        AuditPolicy::parse(&format!("apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [Panic]\nrules: [{rules}]"))
    }

    fn request(path: &str) -> Attributes {
        let user = Arc::new(User { name: "ann".into(), groups: vec!["dev".into()], ..User::default() });
        attributes::parse(user, &mut http::Request::get(path).body(Body::empty()).unwrap()).unwrap()
    }

    #[test]
    fn each_condition_narrows_its_rule() {
        let paths = ["/api/v1/namespaces/n/pods/p", "/api/v1/namespaces/n/pods/p/log", "/api/v1/nodes", "/readyz/ping"];
        let cases = [
            ("users: null", "yyyy"),
            ("users: [bob]", "nnnn"),
            ("users: [ann], userGroups: [ops, dev], verbs: [get]", "yyny"),
            ("userGroups: [ops]", "nnnn"),
            ("namespaces: [n]", "yynn"),
            ("namespaces: ['']", "nnyn"),
            ("resources: [{group: ''}]", "yyyn"),
            ("resources: [{group: apps}]", "nnnn"),
            ("resources: [{resources: [pods]}]", "ynnn"),
            ("resources: [{resources: [pods/log, nodes]}]", "nyyn"),
            ("resources: [{resources: ['pods/*']}]", "yynn"),
            ("resources: [{resources: ['*/log']}]", "nynn"),
            ("resources: [{resources: ['*'], resourceNames: [p]}]", "yynn"),
            ("nonResourceURLs: [/readyz]", "nnnn"),
            ("nonResourceURLs: ['/readyz*', '/api*']", "nnny"),
        ];
        for (conditions, expected) in cases {
            let policy = policy(&format!("{{level: Metadata, {}}}", conditions.replace("[n]", "['n']"))).unwrap();
            let found: String =
                paths.iter().map(|path| policy.treatment(&request(path)).map_or('n', |_| 'y')).collect();
            assert_eq!(found, expected, "{conditions}");
        }
    }

    #[test]
    fn the_first_matching_rule_decides() {
        let rules =
            "{level: None, verbs: [list]}, {level: Request, omitStages: [RequestReceived], omitManagedFields: true}";
        let policy = policy(rules).unwrap();
        assert_eq!(policy.treatment(&request("/api/v1/nodes")), None);
        let omit_stages = vec![Stage::Panic, Stage::RequestReceived];
        let expected = Treatment { level: Level::Request, omit_stages, omit_managed_fields: true };
        assert_eq!(policy.treatment(&request("/version")), Some(expected));
    }

    #[test]
    fn a_bad_policy_is_refused_with_its_place() {
        let cases = [
            ("", "no rules"),
            ("{level: None}, {users: [a]}", "rules[1]: it needs a level"),
            ("{level: All}", "rules[0].level: unknown variant"),
            ("{level: None, user: [a]}", "unknown field `user`"),
            ("{level: None, level: Request}", "twice"),
            ("{level: None, omitStages: [Start]}", "rules[0].omitStages[0]"),
            ("{level: None, nonResourceURLs: ['/a/*/b']}", "only at the end"),
            ("{level: None, nonResourceURLs: [/a], namespaces: [a]}", "cannot go with"),
            ("{level: None, resources: [{group: apps/v1}]}", "without a version"),
            ("{level: None, resources: [{resourceNames: [a]}]}", "need resources"),
        ];
        for (rules, words) in cases {
            let error = policy(rules).unwrap_err();
            assert!(error.contains(words), "{rules}: {error}");
        }
        assert!(AuditPolicy::parse("kind: Pod").unwrap_err().contains("kind Policy"));
    }
}
