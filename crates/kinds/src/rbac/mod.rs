//! rbac.authorization.k8s.io. Who may grant what is decided where requests are authorized.

mod bindings;
mod roles;

use kelson_meta::names;
use kelson_types::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding};

use crate::{Registration, Rules};

const V1: &str = "rbac.authorization.k8s.io/v1";
const RULES: Rules = Rules { name: names::path_segment, create_on_update: true, ..Rules::DEFAULT };

pub const KINDS: &[Registration] = &[
    Registration::of::<ClusterRole>(V1, "ClusterRole"),
    Registration::of::<ClusterRoleBinding>(V1, "ClusterRoleBinding"),
    Registration::of::<Role>(V1, "Role"),
    Registration::of::<RoleBinding>(V1, "RoleBinding"),
];
