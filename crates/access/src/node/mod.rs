//! What a kubelet may do: the Node authorizer decides from a request's path, and NodeRestriction from its body.

mod authorizer;
pub mod references;

pub(crate) use authorizer::NodeAuthorizer;

use kelson_object::User;

pub const USER_PREFIX: &str = "system:node:";
pub(crate) const GROUP: &str = "system:nodes";
pub const LEASE_NAMESPACE: &str = "kube-node-lease";

/// The node that a user is the kubelet of.
pub fn name_of(user: &User) -> Option<&str> {
    user.name.strip_prefix(USER_PREFIX).filter(|_| user.groups.iter().any(|group| group == GROUP))
}
