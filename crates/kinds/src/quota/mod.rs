//! What an object costs against a ResourceQuota. Admission and the quota controller both count with this.

mod pods;
mod scopes;

use jiff::Timestamp;
use kelson_meta::{GroupResource, Quantity};
use kelson_types::core::v1::{PersistentVolumeClaim, Pod, Service};
use kelson_types::resource::v1::ResourceClaim;

pub use self::pods::containers_without;
pub use self::scopes::in_scope;
use crate::Object;
use crate::pod_spec::{ResourceList, add_resources, is_huge_pages, raise_resources};

const STORAGE_CLASS_INFIX: &str = ".storageclass.storage.k8s.io/";
const DEVICE_CLASS_SUFFIX: &str = ".deviceclass.resource.k8s.io/devices";
/// A request for all matching devices can get this many.
const MAX_DEVICES_PER_CLAIM: i64 = 32;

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

/// The resource whose objects use up an entry of `spec.hard`.
pub fn charged_resource(entry: &str) -> Option<GroupResource> {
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
        _ if entry.ends_with(DEVICE_CLASS_SUFFIX) => Some(GroupResource::new("resource.k8s.io", "resourceclaims")),
        _ if pods::COMPUTE.contains(&compute) || is_huge_pages(requested.unwrap_or(entry)) => core("pods"),
        _ if requested.is_some_and(pods::is_device) => core("pods"),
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
pub fn usage(resource: &GroupResource, object: &dyn Object, now: Timestamp) -> ResourceList {
    let mut usage = count_usage(resource);
    if let Some(pod) = object.downcast_ref::<Pod>() {
        pods::add_usage(pod, now, &mut usage);
    } else if let Some(service) = object.downcast_ref() {
        add_service_usage(service, &mut usage);
    } else if let Some(claim) = object.downcast_ref() {
        add_storage_usage(claim, &mut usage);
    } else if let Some(claim) = object.downcast_ref() {
        add_device_usage(claim, &mut usage);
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

fn add_device_usage(claim: &ResourceClaim, usage: &mut ResourceList) {
    for request in &claim.spec.devices.requests {
        let exact = request.exactly.iter().map(|it| (&it.device_class_name, &it.allocation_mode, it.count));
        let choices = request.first_available.iter().map(|it| (&it.device_class_name, &it.allocation_mode, it.count));
        // Any one of the choices may be taken, so each class is charged its largest.
        let mut most = ResourceList::new();
        for (class, mode, count) in exact.chain(choices) {
            let count = Quantity::from(if mode == "All" { MAX_DEVICES_PER_CLAIM } else { count });
            raise_resources(&mut most, &[(format!("{class}{DEVICE_CLASS_SUFFIX}"), count)].into());
        }
        add_resources(usage, &most);
    }
}

#[cfg(test)]
mod tests {
    use kelson_types::Json;
    use serde_json::json;

    use super::*;

    fn describe(plural: &str, object: &dyn Object) -> String {
        let usage = usage(&GroupResource::new("", plural), object, Timestamp::UNIX_EPOCH);
        for entry in usage.keys() {
            assert_eq!(charged_resource(entry), Some(GroupResource::new("", plural)), "{entry}");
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
