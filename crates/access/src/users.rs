//! The names of the users and groups that Kubernetes defines.

use std::sync::Arc;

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

/// The groups that every ServiceAccount of a namespace is in.
pub fn account_groups(namespace: &str) -> Vec<String> {
    vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]
}
