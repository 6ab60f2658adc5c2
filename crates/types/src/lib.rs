//! Structs for the built-in kinds, generated from the type table at build time: `core::v1::Pod`, `meta::v1::ObjectMeta`.
//!
//! A struct has the fields of every version; a version's schema keeps those that it lacks from being set.
//!
//! They follow Go's zero-value rules, so only what is a pointer there is an `Option` here. Fields are named after
//! their JSON keys, and an inline struct after its type. The structs have no `kind` or `apiVersion`, and no behaviour.

mod described;
mod fields_v1;
mod gated;
mod json;
mod read;
mod scalars;
mod text;

pub use described::{Described, HasConditions, HasStatus, Member, Served};
pub use fields_v1::{FieldsV1, parse_written};
pub use gated::Gated;
pub use json::{Assign, Json, Visit};
pub use read::{Parts, read_into};
pub use scalars::{IntOrString, MicroTime, Time};
pub use text::{StoredText, stored_text};

/// A struct with an `ObjectMeta`.
pub trait HasMetadata {
    fn metadata(&self) -> &meta::v1::ObjectMeta;
    fn metadata_mut(&mut self) -> &mut meta::v1::ObjectMeta;

    /// Whether the two have a `spec`, and an equal one.
    fn has_spec_of(&self, _other: &Self) -> bool {
        false
    }
}

#[allow(unused, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/types.rs"));
}

pub use generated::*;

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Described, Json, Served, apps, core, discovery, rbac};

    fn rewritten<T: Json>(value: Value) -> Value {
        T::from_value(value).to_value()
    }

    #[test]
    fn zero_values_show_as_in_go() {
        assert_eq!(rewritten::<rbac::v1::Role>(json!({"rules": []})), json!({"metadata": {}, "rules": null}));
        assert_eq!(rewritten::<core::v1::ResourceFieldSelector>(json!({})), json!({"resource": "", "divisor": "0"}));
        assert_eq!(rewritten::<core::v1::ServicePort>(json!({"name": ""})), json!({"port": 0, "targetPort": 0}));
        assert_eq!(rewritten::<discovery::v1::EndpointPort>(json!({"name": ""})), json!({"name": ""}));
        assert_eq!(rewritten::<core::v1::ContainerStateRunning>(json!({})), json!({"startedAt": null}));
    }

    #[test]
    fn inline_structs_are_flat_in_json() {
        let value = json!({"exec": {"command": ["true"]}, "periodSeconds": 1});
        assert_eq!(core::v1::Probe::from_value(value.clone()).probe_handler.exec.unwrap().command, ["true"]);
        assert_eq!(rewritten::<core::v1::Probe>(value.clone()), value);
    }

    #[test]
    fn a_description_has_the_keys_and_the_resource() {
        assert_eq!(core::v1::PodStatus::MEMBERS.pod_ips.key, "podIPs");
        assert_eq!(core::v1::Probe::MEMBERS.exec.key, "exec");
        assert_eq!([apps::v1::DaemonSet::API_VERSION, apps::v1::DaemonSet::PLURAL], ["apps/v1", "daemonsets"]);
    }

    #[test]
    fn claim_templates_carry_their_kind() {
        let spec = rewritten::<apps::v1::StatefulSetSpec>(json!({"volumeClaimTemplates": [{}]}));
        assert_eq!(spec["volumeClaimTemplates"][0]["kind"], "PersistentVolumeClaim");
    }
}
