//! What a kubelet may do: the Node authorizer decides from a request's path, and NodeRestriction from its body.

mod authorizer;
mod labels;
mod references;
mod restriction;

pub(super) use authorizer::NodeAuthorizer;
pub(crate) use restriction::NodeRestriction;

use crate::User;

const USER_PREFIX: &str = "system:node:";
const LEASE_NAMESPACE: &str = "kube-node-lease";

/// The node that a user is the kubelet of.
pub(super) fn name_of(user: &User) -> Option<&str> {
    user.name.strip_prefix(USER_PREFIX).filter(|_| user.groups.iter().any(|group| group == "system:nodes"))
}
