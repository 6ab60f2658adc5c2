//! What an object costs against a ResourceQuota. Admission and the quota controller both count with this.

mod devices;
mod pods;
mod scopes;

use jiff::Timestamp;
use kelson_meta::{GroupResource, Quantity};
use kelson_table::{Change, Gate, Profile};
use kelson_types::core::v1::{PersistentVolumeClaim, Pod, Service};

pub use self::devices::{ExtendedResources, pod_of};
pub use self::pods::containers_without;
pub use self::scopes::{in_scope, is_within, scopes_of};
use crate::Object;
use crate::pod_spec::{ResourceList, is_extended, is_huge_pages};

const STORAGE_CLASS_INFIX: &str = ".storageclass.storage.k8s.io/";
const COUNTS_IMPLICIT_RESOURCES: Change = Change::since("1.35");

/// The core resources whose plural alone is a quota on their number.
const COUNTED_BY_PLURAL: &[&str] = &[
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
];

/// What an object's cost depends on, besides the object.
#[derive(Clone, Copy)]
pub struct Basis<'a> {
    pub profile: Profile,
    pub now: Timestamp,
    /// Needed only for claims, under a quota with an entry that [`is_shared`].
    pub extended: Option<&'a ExtendedResources>,
}

/// The resources whose objects use up an entry of `spec.hard`.
pub fn charged_resources(entry: &str, profile: Profile) -> impl Iterator<Item = GroupResource> {
    let claims = is_shared(entry, profile).then(|| GroupResource::new("resource.k8s.io", "resourceclaims"));
    first_charged_resource(entry, profile).into_iter().chain(claims)
}

pub fn is_charged(entry: &str, resource: &GroupResource, profile: Profile) -> bool {
    charged_resources(entry, profile).any(|charged| charged == *resource)
}

/// Whether both pods and ResourceClaims use up the entry, as an extended resource may be a class of devices.
pub fn is_shared(entry: &str, profile: Profile) -> bool {
    profile.is_on(Gate::DRAExtendedResource)
        && entry.strip_prefix("requests.").is_some_and(|name| is_device(name, profile))
}

/// Whether a quota counts the resource as an extended one.
fn is_device(name: &str, profile: Profile) -> bool {
    is_extended(name) || (name.starts_with(devices::IMPLICIT_PREFIX) && profile.has(COUNTS_IMPLICIT_RESOURCES))
}

fn first_charged_resource(entry: &str, profile: Profile) -> Option<GroupResource> {
    let core = |plural| Some(GroupResource::new("", plural));
    if let Some(counted) = entry.strip_prefix("count/") {
        let (plural, group) = counted.split_once('.').unwrap_or((counted, ""));
        return Some(GroupResource::new(group, plural));
    }
    let requested = entry.strip_prefix("requests.");
    let compute = requested.or_else(|| entry.strip_prefix("limits.")).unwrap_or(entry);
    match entry {
        _ if COUNTED_BY_PLURAL.contains(&entry) => core(entry),
        "services.loadbalancers" | "services.nodeports" => core("services"),
        _ if entry == "requests.storage" || entry.contains(STORAGE_CLASS_INFIX) => core("persistentvolumeclaims"),
        _ if entry.ends_with(devices::CLASS_SUFFIX) => Some(GroupResource::new("resource.k8s.io", "resourceclaims")),
        _ if pods::COMPUTE.contains(&compute) || is_huge_pages(requested.unwrap_or(entry)) => core("pods"),
        _ if requested.is_some_and(|name| is_device(name, profile)) => core("pods"),
        _ => None,
    }
}

/// Whether [`usage`] and [`in_scope`] look inside objects of this resource. Any other is merely counted.
pub fn is_itemised(resource: &GroupResource) -> bool {
    matches!(
        (resource.group.as_str(), resource.resource.as_str()),
        ("", "pods" | "services" | "persistentvolumeclaims") | ("resource.k8s.io", "resourceclaims")
    )
}

/// What any one object of a resource costs just by existing.
pub fn count_usage(resource: &GroupResource) -> ResourceList {
    let mut usage = ResourceList::from([(format!("count/{resource}"), Quantity::from(1))]);
    if resource.group.is_empty() && COUNTED_BY_PLURAL.contains(&resource.resource.as_str()) {
        usage.insert(resource.resource.clone(), 1.into());
    }
    usage
}

/// What the object costs, under every name that a quota could limit.
pub fn usage(resource: &GroupResource, object: &dyn Object, basis: Basis) -> ResourceList {
    let mut usage = count_usage(resource);
    if let Some(pod) = object.downcast_ref::<Pod>() {
        pods::add_usage(pod, basis, &mut usage);
    } else if let Some(service) = object.downcast_ref() {
        add_service_usage(service, &mut usage);
    } else if let Some(claim) = object.downcast_ref() {
        add_storage_usage(claim, &mut usage);
    } else if let Some(claim) = object.downcast_ref() {
        devices::add_usage(claim, basis.extended, &mut usage);
    }
    usage
}

fn add_service_usage(Service { spec, .. }: &Service, usage: &mut ResourceList) {
    let is_balancer = spec.r#type == "LoadBalancer";
    let automatic = spec.r#type == "NodePort" || (is_balancer && spec.allocate_load_balancer_node_ports != Some(false));
    let node_ports = spec.ports.iter().filter(|port| automatic || (is_balancer && port.node_port != 0));
    usage.insert("services.nodeports".into(), node_ports.map(|_| 1).sum::<i64>().into());
    usage.insert("services.loadbalancers".into(), i64::from(is_balancer).into());
}

fn add_storage_usage(claim: &PersistentVolumeClaim, usage: &mut ResourceList) {
    // An expansion that was taken back still holds what was allocated for it.
    let size = claim.spec.resources.requests.get("storage").max(claim.status.allocated_resources.get("storage"));
    let size = size.map(|size| if size.is_integer() { size.clone() } else { size.value().into() });
    let annotated = claim.metadata.annotations.get("volume.beta.kubernetes.io/storage-class");
    if let Some(class) = annotated.or(claim.spec.storage_class_name.as_ref()).filter(|class| !class.is_empty()) {
        usage.insert(format!("{class}{STORAGE_CLASS_INFIX}persistentvolumeclaims"), 1.into());
        usage.extend(size.clone().map(|size| (format!("{class}{STORAGE_CLASS_INFIX}requests.storage"), size)));
    }
    usage.extend(size.map(|size| ("requests.storage".into(), size)));
}

#[cfg(test)]
mod tests {
    use kelson_types::Json;
    use serde_json::json;

    use super::*;

    fn describe(plural: &str, object: &dyn Object) -> String {
        let basis = Basis { profile: Profile::default(), now: Timestamp::UNIX_EPOCH, extended: None };
        let usage = usage(&GroupResource::new("", plural), object, basis);
        for entry in usage.keys() {
            assert!(is_charged(entry, &GroupResource::new("", plural), basis.profile), "{entry}");
        }
        usage.iter().map(|(name, amount)| format!("{name}={amount}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_pod_costs_its_peak_until_it_ends() {
        let asking = |cpu: &str| json!({"requests": {"cpu": cpu}});
        let mut pod = Pod::from_value(json!({"spec": {
            "initContainers": [{"restartPolicy": "Always", "resources": asking("100m")}, {"resources": asking("1")}],
            "containers": [{"resources": asking("300m")}, {"resources": {"requests": {"example.com/gpu": "1"}}}],
            "overhead": {"cpu": "50m"},
        }}));
        let running = "count/pods=1 cpu=1150m pods=1 requests.cpu=1150m requests.example.com/gpu=1";
        assert_eq!(describe("pods", &pod), running);
        pod.status.phase = "Failed".into();
        assert_eq!(describe("pods", &pod), "count/pods=1");
    }

    #[test]
    fn a_load_balancer_without_automatic_ports_costs_only_those_it_names() {
        let ports = json!([{"port": 1, "nodePort": 30000}, {"port": 2}]);
        let spec = json!({"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "ports": ports});
        let expected = "count/services=1 services=1 services.loadbalancers=1 services.nodeports=1";
        assert_eq!(describe("services", &Service::from_value(json!({"spec": spec}))), expected);
    }
}
