//! An object that was stored under laxer rules can still be updated, as after an upgrade.

use jiff::Timestamp;
use kelson_kinds::{Context, User};
use kelson_meta::FieldErrors;
use kelson_table::{Gate, Profile};
use serde_json::{Value, json};

/// Whether `object` is accepted as a new one, and as an update of itself.
fn verdicts(api_version: &str, kind: &str, object: Value) -> (bool, bool) {
    let profile =
        Profile::default().with(Gate::StrictIPCIDRValidation, true).with(Gate::RelaxedServiceNameValidation, false);
    let kind = kelson_kinds::find(api_version, kind).unwrap().strategy(profile);
    let mut object = kind.decode(object);
    kind.set_defaults(&mut *object);
    let user = &User::default();
    let context = Context { profile, now: Timestamp::UNIX_EPOCH, user, subresource: "", allow_privileged: false };
    let is_accepted = |old| {
        let mut errors = FieldErrors::default();
        kind.validate(&*object, old, &context, &mut errors);
        errors.is_empty()
    };
    (is_accepted(None), is_accepted(Some(&*object)))
}

#[test]
fn an_update_keeps_a_value_that_a_new_object_may_not_have() {
    const NETWORKING: &str = "networking.k8s.io/v1";
    let (ip, block, ports) = ("010.0.0.1", "10.0.0.1/8", json!([{"port": 80}]));
    let ranges = json!({"annotations": {"service.beta.kubernetes.io/load-balancer-source-ranges": block}});
    let balancer = json!({"type": "LoadBalancer", "ports": ports, "loadBalancerSourceRanges": [block]});
    let backend = json!({"service": {"name": "1st", "port": {"number": 80}}});
    let cases = [
        ("v1", "Service", json!({"spec": {"ports": ports, "clusterIP": ip, "clusterIPs": [ip]}})),
        ("v1", "Service", json!({"spec": {"ports": ports, "externalIPs": [ip]}})),
        ("v1", "Service", json!({"spec": balancer})),
        ("v1", "Service", json!({"metadata": ranges, "spec": {"type": "LoadBalancer", "ports": ports}})),
        ("v1", "Endpoints", json!({"subsets": [{"addresses": [{"ip": ip}]}]})),
        ("v1", "Node", json!({"spec": {"podCIDRs": [block]}})),
        ("discovery.k8s.io/v1", "EndpointSlice", json!({"addressType": "IPv4", "endpoints": [{"addresses": [ip]}]})),
        (NETWORKING, "NetworkPolicy", json!({"spec": {"egress": [{"to": [{"ipBlock": {"cidr": block}}]}]}})),
        (NETWORKING, "Ingress", json!({"spec": {"defaultBackend": backend}})),
    ];
    for (api_version, kind, object) in cases {
        assert_eq!(verdicts(api_version, kind, object.clone()), (false, true), "{kind} {object}");
    }
}
