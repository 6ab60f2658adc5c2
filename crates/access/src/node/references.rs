//! The objects that a pod or a volume needs its node to read.

use kelson_kinds::pod_spec::{Reference, visit_references};
use kelson_types::core::v1::Pod;
use serde_json::Value;

/// The sources of a persistent volume that have a `secretRef`.
const SOURCES_WITH_SECRET: &[&str] = &["cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"];

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The names of the objects of one resource, all in the pod's namespace, that it refers to.
pub fn of_pod(Pod { metadata, spec, status }: &Pod, resource: &str) -> Vec<String> {
    let mut names = Vec::new();
    visit_references(spec, &mut |reference| match (reference, resource) {
        (Reference::Secret(name), "secrets")
        | (Reference::ConfigMap(name), "configmaps")
        | (Reference::PersistentVolumeClaim(name), "persistentvolumeclaims") => names.push(name.to_owned()),
        _ => {}
    });
    match resource {
        "serviceaccounts" => names.push(spec.service_account_name.clone()),
        "persistentvolumeclaims" => {
            let ephemeral = spec.volumes.iter().filter(|volume| volume.volume_source.ephemeral.is_some());
            names.extend(ephemeral.map(|volume| format!("{}-{}", metadata.name, volume.name)));
        }
        "resourceclaims" => {
            names.extend(spec.resource_claims.iter().filter_map(|claim| claim.resource_claim_name.clone()));
            names.extend(status.resource_claim_statuses.iter().filter_map(|claim| claim.resource_claim_name.clone()));
            names.extend(status.extended_resource_claim_status.iter().map(|claim| claim.resource_claim_name.clone()));
        }
        _ => {}
    }
    names.retain(|name| !name.is_empty());
    names
}

/// Whether the node that mounts a persistent volume needs this Secret. Those of a CSI controller are not for nodes.
pub(super) fn volume_needs_secret(spec: &Value, namespace: &str, name: &str) -> bool {
    let is_it = |secret_namespace: &Value, secret_name: &Value| {
        let own = Some(text(secret_namespace)).filter(|own| !own.is_empty());
        secret_name == name && own.unwrap_or(text(&spec["claimRef"]["namespace"])) == namespace
    };
    let csi = ["nodePublishSecretRef", "nodeStageSecretRef", "nodeExpandSecretRef"].map(|field| &spec["csi"][field]);
    let mut references = SOURCES_WITH_SECRET.iter().map(|source| &spec[source]["secretRef"]).chain(csi);
    references.any(|secret| is_it(&secret["namespace"], &secret["name"]))
        || is_it(&spec["azureFile"]["secretNamespace"], &spec["azureFile"]["secretName"])
}

#[cfg(test)]
mod tests {
    use kelson_schema::{Schema, builtin};
    use kelson_types::Json;
    use serde_json::json;

    use super::*;

    /// For each field that names a Secret, a value with only that field set.
    fn with_one_secret(schema: &Schema, is_secret: bool) -> Vec<Value> {
        if let Some(items) = &schema.items {
            return with_one_secret(items, is_secret).into_iter().map(|item| json!([item])).collect();
        }
        let variants = schema.properties.iter().flat_map(|property| {
            let name = property.name.as_str();
            let values = match name == "secretName" || is_secret && name == "name" {
                true => vec![json!("s")],
                false => with_one_secret(&property.schema, name.to_lowercase().contains("secret")),
            };
            values.into_iter().map(move |value| json!({name: value}))
        });
        variants.collect()
    }

    /// A newer type table must not bring a way to use a Secret that nodes are then refused.
    #[test]
    fn every_secret_field_of_a_pod_is_followed() {
        let schemas = kelson_table::Version::all().map(|version| builtin::schema(version, "v1", "Pod").unwrap());
        let pods: Vec<_> = schemas.flat_map(|schema| with_one_secret(schema, false)).collect();
        assert!(pods.len() > 15);
        for pod in pods {
            assert_eq!(of_pod(&Json::from_value(pod.clone()), "secrets"), ["s"], "{pod}");
        }
    }

    #[test]
    fn a_node_gets_the_volume_secrets_that_mounting_needs() {
        let claim = json!({"namespace": "own"});
        let cases = [
            (json!({"csi": {"nodeStageSecretRef": {"namespace": "a", "name": "s"}}}), "a", true),
            (json!({"csi": {"nodeStageSecretRef": {"namespace": "a", "name": "s"}}}), "b", false),
            (json!({"csi": {"controllerPublishSecretRef": {"namespace": "a", "name": "s"}}}), "a", false),
            (json!({"claimRef": claim, "rbd": {"secretRef": {"name": "s"}}}), "own", true),
            (json!({"claimRef": claim, "azureFile": {"secretName": "s"}}), "a", false),
        ];
        for (spec, namespace, is_needed) in cases {
            assert_eq!(volume_needs_secret(&spec, namespace, "s"), is_needed, "{spec}");
        }
    }
}
