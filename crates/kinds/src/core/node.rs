//! Node.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names, net};
use kelson_table::{Change, Gate};
use kelson_types::Json;
use kelson_types::core::v1::{Node, Taint};
use serde_json::Value;

use crate::checks::{Checks, Seen};
use crate::common::table::{age, join, or, row};
use crate::common::{LegacyAddresses, block_warning, refuse_change};
use crate::pod_spec::{round_up, validate_resource_quantity};
use crate::{Column, Context, MetadataAccess, Profile, Rules, Strategy};

const POD_CIDRS: FieldPath = FieldPath::new("spec.podCIDRs");
const PRINTS_ARCHITECTURE: Change = Change::since("1.36");
const NEW_PROVIDER_IS_INVALID: Change = Change::since("1.37");
const MAX_FEATURE_BYTES: usize = 253;
const MAX_PREEMPTION_OWNERS: usize = 20;

impl Strategy for Node {
    const RULES: Rules = Rules {
        status_on_create: true,
        selectable_fields: &[("spec.unschedulable", "spec.unschedulable", "false")],
        status_metadata: MetadataAccess::ALL,
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Status"),
        Column::string("Roles"),
        Column::AGE,
        Column::string("Version"),
        Column::wide("Internal-IP"),
        Column::wide("External-IP"),
        Column::wide("OS-Image"),
        Column::wide("Kernel-Version"),
        Column::wide("Container-Runtime"),
    ];

    fn set_defaults(&mut self, _: Profile) {
        let (spec, status) = (&mut self.spec, &mut self.status);
        // Where the two disagree, the older field wins: its writer may not know of the newer one.
        if !spec.pod_cidr.is_empty() && spec.pod_cidrs.first() != Some(&spec.pod_cidr) {
            spec.pod_cidrs = vec![spec.pod_cidr.clone()];
        }
        spec.pod_cidr = spec.pod_cidrs.first().cloned().unwrap_or_default();
        round_up(&mut status.capacity);
        round_up(&mut status.allocatable);
        if status.allocatable.is_empty() {
            status.allocatable.clone_from(&status.capacity);
        }
    }

    /// Kubernetes drops this from a new node, but not from a write to the status.
    fn drop_disabled(&mut self, old: Option<&Self>, profile: Profile) {
        if old.is_none() && !profile.is_on(Gate::NodeDeclaredFeatures) {
            self.status.declared_features.clear();
        }
    }

    fn prepare_create(&mut self, _: &Context) {
        // Kubelets are no longer configured through the API.
        self.spec.config_source = None;
        self.status.config = None;
    }

    fn prepare_update(&mut self, _: &Self, context: &Context) {
        self.prepare_create(context);
    }

    fn prepare_subresource(&mut self, _: &Self, context: &Context) {
        self.prepare_create(context);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_node(self, &LegacyAddresses::new(context.profile), errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        validate_node(self, &LegacyAddresses::new(context.profile).sparing(&old.spec.pod_cidrs), errors);
        let (new, old, has) = (&self.spec, &old.spec, |change| context.profile.has(change));
        if !old.pod_cidrs.is_empty() {
            errors.forbid_change(&POD_CIDRS, &new.pod_cidrs, &old.pod_cidrs);
        }
        if !old.provider_id.is_empty() {
            let path = FieldPath::new("spec.providerID");
            refuse_change(&path, &new.provider_id, &old.provider_id, has(NEW_PROVIDER_IS_INVALID), errors);
        }
        errors.forbid_change(&FieldPath::new("spec.externalID"), &new.external_id, &old.external_id);
        validate_addresses(self, errors);
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        validate_resources(self, errors);
        validate_declared_features(&self.status.declared_features, errors);
        validate_addresses(self, errors);
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        let blocks = POD_CIDRS.items(&self.spec.pod_cidrs);
        let odd_blocks = blocks.filter_map(|(block, path)| block_warning(path, block));
        let unused = (!self.spec.external_id.is_empty()).then(|| "spec.externalID: deprecated, and unused".to_owned());
        odd_blocks.chain(unused).collect()
    }

    fn cells(&self, now: Timestamp, profile: Profile) -> Vec<Value> {
        let ready = self.status.conditions.iter().rfind(|condition| condition.r#type == "Ready");
        let readiness = ready.map_or("Unknown", |ready| if ready.status == "True" { "Ready" } else { "NotReady" });
        let address = |kind: &str| {
            self.status.addresses.iter().find(|address| address.r#type == kind).map_or("<none>", |found| &found.address)
        };
        let info = &self.status.node_info;
        let mut kernel = or(&info.kernel_version, "<unknown>").to_owned();
        if profile.has(PRINTS_ARCHITECTURE) && !info.architecture.is_empty() {
            kernel = format!("{kernel} ({})", info.architecture);
        }
        row![
            self.metadata.name,
            format!("{readiness}{}", if self.spec.unschedulable { ",SchedulingDisabled" } else { "" }),
            or(&join(roles(self), ","), "<none>"),
            age(&self.metadata, now),
            info.kubelet_version,
            address("InternalIP"),
            address("ExternalIP"),
            or(&info.os_image, "<unknown>"),
            kernel,
            or(&info.container_runtime_version, "<unknown>"),
        ]
    }
}

fn roles(node: &Node) -> BTreeSet<&str> {
    let roles = node.metadata.labels.iter().filter_map(|(key, value)| match key.as_str() {
        "kubernetes.io/role" => Some(value.as_str()),
        key => key.strip_prefix("node-role.kubernetes.io/"),
    });
    roles.filter(|role| !role.is_empty()).collect()
}

fn validate_node(node: &Node, addresses: &LegacyAddresses, errors: &mut FieldErrors) {
    // Kubernetes reports taints under `metadata`, where they once were.
    validate_taints(&node.spec.taints, &FieldPath::new("metadata.taints"), errors);
    validate_json_annotations(node, errors);
    validate_pod_cidrs(&node.spec.pod_cidrs, addresses, errors);
    validate_resources(node, errors);
    validate_declared_features(&node.status.declared_features, errors);
    if let Some(policy) = &node.spec.pod_preemption_policy {
        validate_preemption_owners(&policy.disable_resize_preemption, errors);
    }
}

fn validate_preemption_owners(owners: &[String], errors: &mut FieldErrors) {
    let (path, mut seen) = (FieldPath::new("spec.podPreemptionPolicy.disableResizePreemption"), Seen::new());
    if errors.max_items(&path, owners.len(), MAX_PREEMPTION_OWNERS) {
        for (owner, path) in path.items(owners) {
            errors.matching(&path, owner, names::qualified_name);
            errors.distinct(&path, owner, &mut seen);
        }
    }
}

/// Readers search the list, so it must be sorted.
fn validate_declared_features(features: &[String], errors: &mut FieldErrors) {
    let is_word = |text: &str, starts: fn(&u8) -> bool| {
        text.as_bytes().first().is_some_and(starts) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let mut previous = None;
    for (feature, path) in FieldPath::new("status.declaredFeatures").items(features) {
        let mut parts = feature.split('/');
        let is_name = parts.next().is_some_and(|name| is_word(name, u8::is_ascii_uppercase))
            && parts.all(|part| is_word(part, u8::is_ascii_alphabetic));
        if !is_name || feature.len() > MAX_FEATURE_BYTES {
            errors.invalid(
                &path,
                feature,
                format_args!("must be like Feature or Feature/Part, in {MAX_FEATURE_BYTES} characters"),
            );
        }
        match previous.replace(feature) {
            Some(previous) if previous == feature => errors.duplicate(&path, feature),
            Some(previous) if previous > feature => errors.invalid(&path, feature, "the list must be sorted"),
            _ => {}
        }
    }
}

fn validate_taints(taints: &[Taint], path: &FieldPath, errors: &mut FieldErrors) {
    let mut seen = Seen::new();
    for (taint, path) in path.items(taints) {
        errors.matching(&path.child("key"), &taint.key, names::qualified_name);
        errors.matching(&path.child("value"), &taint.value, names::label_value);
        errors.required_one_of(&path.child("effect"), &taint.effect, &["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        if !seen.insert((&taint.key, &taint.effect)) {
            errors.duplicate(&path, taint.to_value());
        }
    }
}

/// Two annotations from before there were fields. Nothing reads them, but they must still parse.
fn validate_json_annotations(node: &Node, errors: &mut FieldErrors) {
    const TAINTS: &str = "scheduler.alpha.kubernetes.io/taints";
    const AVOID_PODS: &str = "scheduler.alpha.kubernetes.io/preferAvoidPods";
    let path = FieldPath::new("metadata.annotations");
    let parsed = |key| node.metadata.annotations.get(key).filter(|text| !text.is_empty()).map(|text| text.parse());
    match parsed(TAINTS) {
        None | Some(Ok(Value::Null)) => {}
        Some(Ok(taints @ Value::Array(_))) => validate_taints(&Vec::from_value(taints), &path.child(TAINTS), errors),
        Some(_) => errors.invalid(&path, TAINTS, "must be a JSON list of taints"),
    }
    if !matches!(parsed(AVOID_PODS), None | Some(Ok(Value::Null | Value::Object(_)))) {
        errors.invalid(&path.child("AvoidPods"), AVOID_PODS, "must be a JSON object");
    }
}

fn validate_pod_cidrs(blocks: &[String], addresses: &LegacyAddresses, errors: &mut FieldErrors) {
    for (block, path) in POD_CIDRS.items(blocks) {
        errors.check(&path, block, |block| addresses.cidr(block));
    }
    let is_ipv4 = |block: &str| net::parse_legacy_cidr(block).ok().map(|block| block.addr().is_ipv4());
    match blocks {
        [] | [_] => {}
        [first, second] if is_ipv4(first).zip(is_ipv4(second)).is_some_and(|(first, second)| first != second) => {}
        _ => errors.invalid(&POD_CIDRS, blocks, "may hold at most one block of each IP family"),
    }
}

fn validate_resources(node: &Node, errors: &mut FieldErrors) {
    for (field, list) in [("status.capacity", &node.status.capacity), ("status.allocatable", &node.status.allocatable)]
    {
        for (name, amount) in list {
            validate_resource_quantity(name, amount, &FieldPath::new(field).child(name), errors);
        }
    }
}

fn validate_addresses(node: &Node, errors: &mut FieldErrors) {
    let mut seen = Seen::new();
    for (address, path) in FieldPath::new("status.addresses").items(&node.status.addresses) {
        if !seen.insert((&address.r#type, &address.address)) {
            errors.duplicate(&path, address.to_value());
        }
    }
}
