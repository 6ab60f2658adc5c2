//! The smallest roles that allow what a user has done.

use std::collections::{BTreeMap, BTreeSet};

use kelson_access::rbac::{GROUP, HeldRole, Rbac, rules};
use kelson_access::{AUTHENTICATED, account_groups, account_of};
use kelson_catalog::{Attributes, Stored, prefix_of};
use kelson_object::User;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::record::{Recording, Right, Version};

/// Every cluster binds these to all users, or to all ServiceAccounts.
const COMMON_ROLES: [&str; 5] = [
    "system:basic-user",
    "system:cluster-trust-bundle-discovery",
    "system:discovery",
    "system:public-info-viewer",
    "system:service-account-issuer-discovery",
];
pub(super) const CUT_NOTE: &str =
    "The recording of rights was cut at its bound, so some that were used may be missing.";

/// Whether rules name the objects that they are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    /// They have `resourceNames` wherever the same names would come again.
    Used,
    /// They are for objects of any name, except for rights such as `bind` and `impersonate`.
    Any,
}

/// Roles and their bindings, as a `List` that `kubectl apply` takes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Roles {
    pub api_version: String,
    pub kind: String,
    pub user: String,
    /// Each role is followed by its binding.
    pub items: Vec<Value>,
    /// Whether the recording had no room for some rights.
    pub cut: bool,
    /// Where the roles are wider or narrower than one would expect, and why.
    pub notes: Vec<String>,
}

impl Recording {
    /// `namespaces` are those that exist.
    pub fn roles(&self, user: &str, names: Names, rbac: &Rbac, namespaces: &[Stored]) -> Roles {
        let (usage, versions) = (self.rights.of_user(user), self.changes.all());
        let mut notes = BTreeSet::from_iter(usage.is_cut.then(|| CUT_NOTE.to_owned()));
        let refused = self.requests(Some(user), 0).0.into_iter().filter(|it| it.code == 403 && it.fault.is_none());
        notes.extend(refused.map(|it| format!("The server refused {} {} at least once.", it.verb, it.target())));
        if usage.rights.is_empty() && notes.is_empty() {
            notes.insert(super::note_on_stranger(user));
        }

        let common: Vec<_> = rbac.roles_of(&bare_user(user)).into_iter().filter(is_common).collect();
        let (generated, settled) = (generated_names(&versions), settled_namespaces(user, namespaces, &versions));
        let mut rights = usage.rights;
        rights.retain(|right| !is_allowed_by(&common, right));
        for right in &mut rights {
            if (names == Names::Any && is_ordinary(&right.verb)) || has_passing_names(right, &generated) {
                right.names.clear();
            }
            // A Namespace counts as being inside itself, but a Role in it could not come first.
            if right.group.is_empty() && right.resource == "namespaces" {
                right.namespace.clear();
            } else if !right.namespace.is_empty() && !settled.contains(&*right.namespace) {
                let namespace = std::mem::take(&mut right.namespace);
                notes.insert(format!(
                    "The rights in the namespace {namespace:?} are given for the whole cluster, because that \
                     namespace is missing or the user creates it."
                ));
            }
        }
        let items =
            rules_by_namespace(&rights).into_iter().flat_map(|(namespace, rules)| objects(user, namespace, rules));
        Roles {
            api_version: "v1".into(),
            kind: "List".into(),
            user: user.into(),
            items: items.collect(),
            cut: usage.is_cut,
            notes: notes.into_iter().collect(),
        }
    }
}

/// The user with only the groups that come with such a name.
pub(super) fn bare_user(name: &str) -> User {
    let mut groups = account_of(name).map(|(namespace, _)| account_groups(namespace)).unwrap_or_default();
    groups.push(AUTHENTICATED.into());
    User { name: name.into(), groups, ..User::default() }
}

pub(super) fn is_common(held: &HeldRole) -> bool {
    held.namespace.is_empty() && held.binding == held.role.name && COMMON_ROLES.contains(&&*held.binding)
}

/// The question that the right answers, for no object in particular.
pub(super) fn question(right: &Right) -> Attributes {
    let Right { verb, group, resource, subresource, namespace, path, .. } = right.clone();
    Attributes { verb: verb.as_str().into(), group, resource, subresource, namespace, path, ..Attributes::default() }
}

fn is_allowed_by(roles: &[HeldRole], right: &Right) -> bool {
    let question = question(right);
    roles.iter().flat_map(|role| &*role.rules).any(|rule| rules::allows(rule, &question))
}

/// For the other verbs, such as `bind`, the name is all that keeps the right from being every right.
fn is_ordinary(verb: &str) -> bool {
    super::unused::VERBS.contains(&verb) || verb.starts_with("impersonate-on:")
}

/// The prefix, namespace and name of each object that the server has named.
fn generated_names(versions: &[Version]) -> BTreeSet<(&str, &str, &str)> {
    let is_generated = |it: &&Version| {
        let mut bodies = it.new.iter().chain(it.old.iter().map(|(_, body)| body));
        bodies.next().is_some_and(|body| body.raw("metadata.generateName").is_some())
    };
    versions.iter().filter(is_generated).map(|it| (&*it.prefix, it.key.namespace(), it.key.name())).collect()
}

/// Whether another run would use other names. Clients put the time into those of Events.
fn has_passing_names(right: &Right, generated: &BTreeSet<(&str, &str, &str)>) -> bool {
    let Right { group, resource, namespace, names, .. } = right;
    let prefixes = [prefix_of(group, resource), format!("{group}/{resource}")];
    let namespace = if resource == "namespaces" { "" } else { namespace };
    let is_generated = |name: &String| prefixes.iter().any(|prefix| generated.contains(&(prefix, namespace, name)));
    resource == "events" || names.iter().any(is_generated)
}

/// The namespaces in which a Role can be made before the user starts.
fn settled_namespaces<'a>(user: &str, existing: &'a [Stored], versions: &[Version]) -> BTreeSet<&'a str> {
    let is_own = |it: &&Version| it.old.is_none() && it.author.as_ref().is_some_and(|author| author.user == user);
    let own = versions.iter().filter(|it| &*it.prefix == "namespaces").filter(is_own).map(|it| it.key.name());
    let (own, open) =
        (BTreeSet::from_iter(own), existing.iter().filter(|it| it.body().raw("metadata.deletionTimestamp").is_none()));
    open.map(|namespace| namespace.name()).filter(|name| !own.contains(name)).collect()
}

/// Leaves out what a wider right covers, and joins rules only where that grants nothing more.
fn rules_by_namespace(rights: &[Right]) -> BTreeMap<&str, Vec<Value>> {
    type Set<'a> = BTreeSet<&'a str>;
    // An empty name stands for every name.
    let (mut single, mut paths) = (BTreeSet::new(), BTreeMap::<_, Set>::new());
    for Right { verb, group, resource, subresource, namespace, path, names } in rights {
        if !path.is_empty() {
            paths.entry(&**verb).or_default().insert(path);
            continue;
        }
        let names = names.iter().map(String::as_str).chain(names.is_empty().then_some(""));
        single.extend(names.map(|name| (&**namespace, name, (&**group, &**resource, &**subresource), &**verb)));
    }
    let mut names = BTreeMap::<_, Set>::new();
    for &(namespace, name, target, verb) in &single {
        let mut wider = [("", ""), ("", name), (namespace, "")].into_iter().filter(|it| *it != (namespace, name));
        if !wider.any(|(namespace, name)| single.contains(&(namespace, name, target, verb))) {
            names.entry((namespace, target, verb)).or_default().extend(Some(name).filter(|name| !name.is_empty()));
        }
    }
    let mut verbs = BTreeMap::<_, Set>::new();
    for ((namespace, target, verb), names) in names {
        verbs.entry((namespace, target, names)).or_default().insert(verb);
    }
    let mut resources = BTreeMap::<_, Vec<_>>::new();
    for ((namespace, (group, resource, subresource), names), verbs) in verbs {
        let entry = if subresource.is_empty() { resource.into() } else { format!("{resource}/{subresource}") };
        resources.entry((namespace, group, names, verbs)).or_default().push(entry);
    }

    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for ((namespace, group, names, verbs), resources) in resources {
        let mut rule = json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
        if !names.is_empty() {
            rule["resourceNames"] = json!(names);
        }
        rules.entry(namespace).or_default().push(rule);
    }
    for (verb, paths) in paths {
        rules.entry("").or_default().push(json!({"nonResourceURLs": paths, "verbs": [verb]}));
    }
    rules
}

/// A role and its binding.
fn objects(user: &str, namespace: &str, rules: Vec<Value>) -> [Value; 2] {
    let name = format!("used-by:{}", user.replace(['/', '%'], "-"));
    let (kind, metadata) = match namespace {
        "" => ("ClusterRole", json!({"name": name})),
        _ => ("Role", json!({"name": name, "namespace": namespace})),
    };
    let subject = match account_of(user) {
        Some((namespace, name)) => json!({"kind": "ServiceAccount", "namespace": namespace, "name": name}),
        None => json!({"apiGroup": GROUP, "kind": "User", "name": user}),
    };
    let (api_version, role) = (format!("{GROUP}/v1"), json!({"apiGroup": GROUP, "kind": kind, "name": name}));
    [
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": role, "subjects": [subject],
        }),
    ]
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Rights as `verb namespace/resource/name` or `verb /path`, separated by commas.
    pub fn rights(text: &str) -> Vec<Right> {
        let right = |text: &str| {
            let (verb, target) = text.split_once(' ').unwrap();
            let (verb, mut parts) = (verb.into(), target.split('/').map(String::from));
            let [namespace, resource, name] = [(); 3].map(|()| parts.next());
            match name {
                None => Right { verb, path: target.into(), ..Right::default() },
                Some(name) => {
                    let names = Some(name).into_iter().filter(|name| !name.is_empty()).collect();
                    Right {
                        verb,
                        namespace: namespace.unwrap(),
                        resource: resource.unwrap(),
                        names,
                        ..Right::default()
                    }
                }
            }
        };
        text.split(", ").filter(|text| !text.is_empty()).map(right).collect()
    }

    #[test]
    fn rules_grant_what_was_used_and_no_more() {
        let cases = [
            ("list n/a/, watch n/a/, list n/b/, watch n/b/", "n: list,watch a,b"),
            ("list n/a/, watch n/b/", "n: list a; n: watch b"),
            ("get n/a/x, get n/a/y, delete n/a/x", "n: delete a x; n: get a x,y"),
            ("get n/a/x, get n/a/", "n: get a"),
            ("list n/a/, list /a/, list m/b/", ": list a; m: list b"),
            ("get n/a/x, get /a/x, get n/a/y", ": get a x; n: get a y"),
            ("get /metrics, get /healthz", ": get /healthz,/metrics"),
        ];
        for (used, expected) in cases {
            let (used_rights, mut lines) = (rights(used), Vec::new());
            for (namespace, rules) in rules_by_namespace(&used_rights) {
                for rule in rules {
                    let lists = ["verbs", "resources", "resourceNames", "nonResourceURLs"].map(|key| rule.get(key));
                    let lists = lists.into_iter().flatten().map(|list| list.to_string().replace(['[', ']', '"'], ""));
                    lines.push(format!("{namespace}: {}", lists.collect::<Vec<_>>().join(" ")));
                }
            }
            assert_eq!(lines.join("; "), expected, "{used}");
        }
    }
}
