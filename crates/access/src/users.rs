//! The names of the users and groups that Kubernetes defines.

use std::sync::Arc;

use kelson_meta::names;
use kelson_object::User;

pub const ANONYMOUS: &str = "system:anonymous";
pub const AUTHENTICATED: &str = "system:authenticated";
pub const UNAUTHENTICATED: &str = "system:unauthenticated";
pub const MASTERS: &str = "system:masters";

/// Adds the group that says whether the user is known.
pub fn authenticated(mut user: User) -> Arc<User> {
    let group = if user.name == ANONYMOUS { UNAUTHENTICATED } else { AUTHENTICATED };
    if !user.groups.iter().any(|own| own == group || own == UNAUTHENTICATED) {
        user.groups.push(group.into());
    }
    Arc::new(user)
}

/// The user name of a ServiceAccount.
pub(crate) fn account_user_name(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

/// The namespace and name of the ServiceAccount that has this user name.
pub fn account_of(user_name: &str) -> Option<(&str, &str)> {
    let (namespace, name) = user_name.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    (names::dns_label(namespace).is_ok() && names::dns_subdomain(name).is_ok()).then_some((namespace, name))
}

/// The node that a ServiceAccount's token is bound to, by itself or through a pod.
pub(crate) fn associated_node(user: &User) -> Option<&str> {
    account_of(&user.name)?;
    match &user.extra.get("authentication.kubernetes.io/node-name")?[..] {
        [node] if names::dns_subdomain(node).is_ok() => Some(node),
        _ => None,
    }
}

/// The groups that every ServiceAccount of a namespace is in.
pub fn account_groups(namespace: &str) -> Vec<String> {
    vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]
}
