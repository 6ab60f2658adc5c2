//! RoleBinding and ClusterRoleBinding.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::Json;
use kelson_types::meta::v1::ObjectMeta;
use kelson_types::rbac::v1::{ClusterRoleBinding, RoleBinding, RoleRef, Subject};
use serde_json::Value;

use crate::checks::{Checks, default_text};
use crate::common::table::{age, join, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const GROUP: &str = "rbac.authorization.k8s.io";
const SAYS_IMMUTABLE: Change = Change::since("1.37");
const ROLE_REF: FieldPath = FieldPath::new("roleRef");
const COLUMNS: &[Column] = &[
    Column::NAME,
    Column::string("Role"),
    Column::AGE,
    Column::wide("Users"),
    Column::wide("Groups"),
    Column::wide("ServiceAccounts"),
];

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Namespace,
    Cluster,
}

macro_rules! binding_strategy {
    ($kind:ty, $scope:expr) => {
        impl Strategy for $kind {
            const RULES: Rules = super::RULES;
            const COLUMNS: &'static [Column] = COLUMNS;

            fn set_defaults(&mut self, _: Profile) {
                default_groups(&mut self.role_ref, &mut self.subjects);
            }

            fn validate(&self, _: &Context, errors: &mut FieldErrors) {
                validate_role(&self.role_ref, $scope, errors);
                validate_subjects(&self.subjects, $scope, errors);
            }

            fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
                self.validate(context, errors);
                if self.role_ref != old.role_ref {
                    let why = if context.profile.has(SAYS_IMMUTABLE) {
                        "field is immutable"
                    } else {
                        "cannot change roleRef"
                    };
                    errors.invalid(&ROLE_REF, self.role_ref.to_value(), why);
                }
            }

            fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
                cells(&self.metadata, &self.role_ref, &self.subjects, now)
            }
        }
    };
}

binding_strategy!(RoleBinding, Scope::Namespace);
binding_strategy!(ClusterRoleBinding, Scope::Cluster);

fn default_groups(role: &mut RoleRef, subjects: &mut [Subject]) {
    default_text(&mut role.api_group, GROUP);
    for subject in subjects.iter_mut().filter(|subject| matches!(subject.kind.as_str(), "User" | "Group")) {
        default_text(&mut subject.api_group, GROUP);
    }
}

fn validate_role(role: &RoleRef, scope: Scope, errors: &mut FieldErrors) {
    let kinds: &[&str] = if scope == Scope::Cluster { &["ClusterRole"] } else { &["Role", "ClusterRole"] };
    errors.one_of(&ROLE_REF.child("apiGroup"), &role.api_group, &[GROUP]);
    errors.one_of(&ROLE_REF.child("kind"), &role.kind, kinds);
    errors.required_matching(&ROLE_REF.child("name"), &role.name, names::path_segment);
}

fn validate_subjects(subjects: &[Subject], scope: Scope, errors: &mut FieldErrors) {
    for (subject, path) in FieldPath::new("subjects").items(subjects) {
        errors.non_empty(&path.child("name"), &subject.name);
        if subject.kind == "ServiceAccount" {
            errors.empty_or_matching(&path.child("name"), &subject.name, names::dns_subdomain);
            errors.one_of(&path.child("apiGroup"), &subject.api_group, &[""]);
            if scope == Scope::Cluster {
                errors.non_empty(&path.child("namespace"), &subject.namespace);
            }
        } else if errors.one_of(&path.child("kind"), &subject.kind, &["ServiceAccount", "User", "Group"]) {
            errors.one_of(&path.child("apiGroup"), &subject.api_group, &[GROUP]);
        }
    }
}

fn cells(meta: &ObjectMeta, role: &RoleRef, subjects: &[Subject], now: Timestamp) -> Vec<Value> {
    let of_kind = |kind: &'static str| subjects.iter().filter(move |subject| subject.kind == kind);
    row![
        meta.name,
        format!("{}/{}", role.kind, role.name),
        age(meta, now),
        join(of_kind("User").map(|user| &user.name), ", "),
        join(of_kind("Group").map(|group| &group.name), ", "),
        join(of_kind("ServiceAccount").map(|account| format!("{}/{}", account.namespace, account.name)), ", "),
    ]
}
