//! The rights that a user has and did not use.

use kelson_access::MASTERS;
use kelson_access::rbac::{HeldRole, Rbac, rules};
use kelson_catalog::Attributes;
use kelson_meta::ApiError;
use kelson_types::rbac::v1::PolicyRule;
use serde::{Deserialize, Serialize};

use super::roles::{CUT_NOTE, bare_user, is_common, question};
use crate::record::{Recording, Right};

/// What the verb `*` is spelled out as, once a part of it is used.
pub(super) const VERBS: [&str; 8] = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];
/// kelson gives every user this binding, so nobody has asked for it in vain.
const DOMAIN_READERS: (&str, &str) = ("kube-public", "system:cluster-domain-reader");
/// A rule grants the product of its lists, so a small one can name billions of rights.
const MAX_HELD: usize = 100_000;

/// What a user's bindings grant beyond what the user has done.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct UnusedRights {
    pub user: String,
    pub unused: Vec<UnusedRight>,
    /// Whether the recording had no room for some rights, so that these may have been used after all.
    pub cut: bool,
    pub notes: Vec<String>,
}

/// Verbs on one resource or path that a binding grants in vain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct UnusedRight {
    /// Such as `ClusterRoleBinding/operator`.
    pub binding: String,
    /// Such as `ClusterRole/operator`.
    pub role: String,
    /// Empty for the whole cluster.
    pub namespace: String,
    pub api_group: String,
    /// With its subresource, such as `deployments/status`.
    pub resource: String,
    /// Set where the rule names its objects.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Set in place of a resource.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    pub verbs: Vec<String>,
    /// Whether it is a wildcard for resources or paths, of which some were used.
    pub partly_used: bool,
}

impl Recording {
    pub fn unused_rights(&self, user: &str, rbac: &Rbac) -> Result<UnusedRights, ApiError> {
        let (usage, mut holder) = (self.rights.of_user(user), bare_user(user));
        let mut notes = Vec::from_iter(usage.is_cut.then(|| CUT_NOTE.to_owned()));
        notes.extend(usage.rights.is_empty().then(|| super::note_on_stranger(user)));
        if usage.groups.contains(MASTERS) {
            notes.push(format!("The user is in the group {MASTERS}, which has every right whatever its bindings say."));
        }
        holder.groups.extend(usage.groups);
        let mut held = rbac.roles_of(&holder);
        held.retain(|role| !is_common(role) && (&*role.namespace, &*role.binding) != DOMAIN_READERS);
        if held.iter().flat_map(|role| &*role.rules).map(size).fold(0, usize::saturating_add) > MAX_HELD {
            return Err(ApiError::bad_request(format!("the user's roles grant more than {MAX_HELD} rights")));
        }
        let unused = held.iter().flat_map(|role| unused_in(role, &usage.rights)).collect();
        Ok(UnusedRights { user: user.into(), unused, cut: usage.is_cut, notes })
    }
}

fn size(rule: &PolicyRule) -> usize {
    let PolicyRule { verbs, api_groups, resources, resource_names, non_resource_urls } = rule;
    let lists = [verbs, api_groups, resources, resource_names, non_resource_urls];
    lists.into_iter().map(|list| list.len().max(1)).fold(1, usize::saturating_mul)
}

fn unused_in(held: &HeldRole, used: &[Right]) -> Vec<UnusedRight> {
    let in_scope = used.iter().filter(|right| held.namespace.is_empty() || right.namespace == held.namespace);
    let used: Vec<_> = in_scope.map(|right| (right, question(right))).collect();
    let binding_kind = if held.namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" };
    let origin = UnusedRight {
        binding: format!("{binding_kind}/{}", held.binding),
        role: format!("{}/{}", held.role.kind, held.role.name),
        namespace: held.namespace.clone(),
        ..UnusedRight::default()
    };
    let mut unused = Vec::new();
    for rule in &*held.rules {
        for target in targets(rule, &origin) {
            let used_verbs = verbs_used_on(&target, &used);
            let is_used = |verb: &str| used_verbs.iter().any(|used| [verb, "*"].contains(used));
            let granted = match rule.verbs.iter().any(|verb| verb == "*") && !used_verbs.is_empty() {
                true if target.path.is_empty() => VERBS.to_vec(),
                true => vec!["get", "head", "post", "put", "patch", "delete"],
                false => rule.verbs.iter().map(String::as_str).collect(),
            };
            let (partly, wholly): (Vec<_>, _) = granted.into_iter().map(String::from).partition(|verb| is_used(verb));
            unused.push(UnusedRight { verbs: wholly, ..target.clone() });
            if [&target.api_group, &target.resource, &target.path].iter().any(|part| part.contains('*')) {
                unused.push(UnusedRight { verbs: partly, partly_used: true, ..target });
            }
        }
    }
    unused.retain(|right| !right.verbs.is_empty());
    unused
}

/// Each resource, named object or path of a rule, without its verbs.
fn targets(rule: &PolicyRule, origin: &UnusedRight) -> Vec<UnusedRight> {
    // Only a ClusterRoleBinding can grant a path.
    let paths = rule.non_resource_urls.iter().filter(|_| origin.namespace.is_empty());
    let mut targets: Vec<_> = paths.map(|path| UnusedRight { path: path.clone(), ..origin.clone() }).collect();
    let names = if rule.resource_names.is_empty() { &[String::new()][..] } else { &rule.resource_names };
    for group in &rule.api_groups {
        for resource in &rule.resources {
            let target = UnusedRight { api_group: group.clone(), resource: resource.clone(), ..origin.clone() };
            targets.extend(names.iter().map(|name| UnusedRight { name: name.clone(), ..target.clone() }));
        }
    }
    targets
}

fn verbs_used_on<'a>(target: &UnusedRight, used: &[(&'a Right, Attributes)]) -> Vec<&'a str> {
    let [verbs, api_groups, resources, paths] =
        ["*", &target.api_group, &target.resource, &target.path].map(|part| vec![part.to_owned()]);
    let rule = PolicyRule { verbs, api_groups, resources, non_resource_urls: paths, ..PolicyRule::default() };
    let has_name =
        |right: &Right| target.name.is_empty() || right.names.is_empty() || right.names.contains(&target.name);
    let on_target = used.iter().filter(|(right, question)| rules::allows(&rule, question) && has_name(right));
    on_target.map(|(right, _)| &*right.verb).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::roles::tests::rights;

    #[test]
    fn a_right_is_unused_unless_a_request_needed_it() {
        let cases = [
            // (the binding's namespace, its rule as verbs, resources and names, what was used, what was not)
            ("", "get,list a,b", "get n/a/x", "list a; get,list b"),
            ("m", "get a", "get n/a/x", "get a"),
            ("n", "get a x,y", "get n/a/x", "get a y"),
            ("", "* a", "", "* a"),
            ("", "* a", "get n/a/x, list /a/, watch /a/, patch n/a/x", "create,update,delete,deletecollection a"),
            ("", "get,list *", "get n/a/x", "list *; some get *"),
        ];
        for (namespace, rule, used, expected) in cases {
            let mut lists = rule.split(' ').map(|list| list.split(',').map(String::from).collect());
            let [verbs, resources, resource_names] = [(); 3].map(|()| lists.next().unwrap_or_default());
            let rule = PolicyRule {
                verbs,
                api_groups: vec![String::new()],
                resources,
                resource_names,
                ..PolicyRule::default()
            };
            let held = HeldRole {
                namespace: namespace.into(),
                binding: "b".into(),
                role: Default::default(),
                rules: [rule].into(),
            };
            let line = |it: &UnusedRight| {
                let some = if it.partly_used { "some " } else { "" };
                format!("{some}{} {} {}", it.verbs.join(","), it.resource, it.name).trim_end().to_owned()
            };
            assert_eq!(unused_in(&held, &rights(used)).iter().map(line).collect::<Vec<_>>().join("; "), expected);
        }
    }
}
