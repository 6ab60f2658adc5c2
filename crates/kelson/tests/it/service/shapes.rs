use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use kelson_service::{Error, Options, Outcome, reconcile, reconcile_with};
use kube::ResourceExt;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::{Sandbox, service};

fn shapes() -> Vec<Value> {
    let dns = json!([{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}, {"name": "web", "port": 80}]);
    vec![
        json!({}),
        json!({"selector": {"a": "b"}, "sessionAffinity": "ClientIP", "internalTrafficPolicy": "Local", "trafficDistribution": "PreferClose"}),
        json!({"externalIPs": ["192.0.2.9"], "externalTrafficPolicy": "Local", "publishNotReadyAddresses": true}),
        json!({"clusterIP": "10.96.0.40"}),
        json!({"ipFamilies": ["IPv6"]}),
        json!({"ipFamilyPolicy": "RequireDualStack"}),
        json!({"clusterIP": "None", "selector": {"a": "b"}}),
        json!({"clusterIP": "None", "ports": []}),
        json!({"type": "NodePort", "ports": dns}),
        json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30040, "targetPort": "web"}]}),
        json!({"type": "LoadBalancer", "loadBalancerSourceRanges": ["192.0.2.0/24"]}),
        json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ipFamilyPolicy": "PreferDualStack"}),
        json!({"type": "LoadBalancer", "loadBalancerClass": "example.com/lb", "allocateLoadBalancerNodePorts": false}),
        json!({"type": "ExternalName", "externalName": "example.com", "ports": []}),
    ]
}

/// Stated from the manifests alone, apart from the planner's own rules.
fn needs_new_uid(from: &Value, to: &Value) -> bool {
    if from["type"] == "ExternalName" || to["type"] == "ExternalName" {
        return false;
    }
    let differs = |field: &str| from[field] != to[field];
    let pins_another = |field: &str| differs(field) && !to[field].is_null();
    (from["clusterIP"] == "None") != (to["clusterIP"] == "None")
        || pins_another("clusterIP")
        || pins_another("ipFamilies")
        || (from["type"] == "LoadBalancer" && to["type"] == "LoadBalancer" && differs("loadBalancerClass"))
}

/// What is left when each allocation is reduced to the fact that there is one.
fn outline(service: &Service) -> ServiceSpec {
    let mut spec = service.spec.clone().unwrap();
    let addresses = spec.cluster_ip.iter_mut().chain(spec.cluster_ips.iter_mut().flatten());
    addresses.filter(|ip| *ip != "None").chain(spec.ip_families.iter_mut().flatten()).for_each(String::clear);
    let node_ports = spec.ports.iter_mut().flatten().filter_map(|port| port.node_port.as_mut());
    node_ports.chain(&mut spec.health_check_node_port).for_each(|port| *port = 0);
    spec
}

fn node_port_of_80(service: &Service) -> Option<i32> {
    service.spec.as_ref()?.ports.as_ref()?.iter().find(|port| port.port == 80)?.node_port
}

#[tokio::test(flavor = "multi_thread")]
async fn every_shape_converges_to_every_other() {
    let sandbox = Sandbox::new().await;
    let (client, services) = (&sandbox.client, &sandbox.services);
    for to in shapes() {
        let desired = service("web", to.clone());
        let fresh = sandbox.create(&desired).await;
        services.delete("web", &DeleteParams::default()).await.unwrap();
        for from in shapes() {
            let pair = format!("{from} -> {to}");
            let before = sandbox.create(&service("web", from.clone())).await;
            match reconcile(client, &desired).await {
                Err(Error::RecreateRequired { .. }) => {
                    let outcome = reconcile_with(client, &desired, &Options::default().recreate(true)).await;
                    assert!(matches!(outcome, Ok(Outcome::Recreated { .. })), "{pair}: {outcome:?}");
                }
                Ok(_) => {}
                Err(error) => panic!("{pair}: {error}"),
            }
            let after = services.get("web").await.unwrap();
            assert_eq!(outline(&after), outline(&fresh), "{pair}: as if newly created");
            assert_eq!(after.uid() != before.uid(), needs_new_uid(&from, &to), "{pair}: a new UID");
            if let (Some(old), Some(new)) = (node_port_of_80(&before), node_port_of_80(&after)) {
                assert_eq!(
                    json!(new),
                    *to.pointer("/ports/0/nodePort").unwrap_or(&json!(old)),
                    "{pair}: the node port"
                );
            }
            assert_eq!(
                kelson_service::plan(&desired, Some(&after)).unwrap(),
                kelson_service::Plan::Unchanged,
                "{pair}"
            );
            assert!(matches!(reconcile(client, &desired).await, Ok(Outcome::Unchanged { .. })), "{pair}");
            assert_eq!(services.get("web").await.unwrap(), after, "{pair}: the second run");
            services.delete("web", &DeleteParams::default()).await.unwrap();
        }
    }
}
