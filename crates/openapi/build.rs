//! Takes the built-in types' descriptions from `k8s-openapi` and compresses them, so that the repository holds no copy.

use std::path::PathBuf;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use serde_json::{Map, Value};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let descriptions: Map<_, _> = schemas().into_iter().map(|(name, schema)| (name, descriptions(&schema))).collect();
    let mut compressed = DeflateEncoder::new(Vec::new(), Compression::best());
    serde_json::to_writer(&mut compressed, &descriptions)?;
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("descriptions.deflate"), compressed.finish()?)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

/// By field name; the type's own is under the empty name.
fn descriptions(schema: &Value) -> Value {
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, field)| (name.as_str(), field));
    fields.chain([("", schema)]).filter_map(|(name, schema)| Some((name, schema.get("description")?.clone()))).collect()
}

fn schemas() -> Map<String, Value> {
    let mut generator = schemars::SchemaGenerator::default();
    macro_rules! add {
        ($($($module:ident)::+ => $($kind:ident),+;)*) => {$({
            use k8s_openapi::$($module)::+ as module;
            $(generator.subschema_for::<module::$kind>();)+
        })*};
    }
    add! {
        api::admissionregistration::v1 => MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding,
            MutatingWebhookConfiguration, ValidatingAdmissionPolicy,
            ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration;
        api::apps::v1 => ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet;
        api::authentication::v1 => SelfSubjectReview, TokenReview, TokenRequest;
        api::authorization::v1 => LocalSubjectAccessReview, SelfSubjectAccessReview, SelfSubjectRulesReview,
            SubjectAccessReview;
        api::autoscaling::v1 => HorizontalPodAutoscaler, Scale;
        api::autoscaling::v2 => HorizontalPodAutoscaler;
        api::batch::v1 => CronJob, Job;
        api::certificates::v1 => CertificateSigningRequest, ClusterTrustBundle, PodCertificateRequest;
        api::coordination::v1 => Lease;
        api::core::v1 => Binding, ComponentStatus, ConfigMap, Endpoints, Event, LimitRange, Namespace, Node,
            PersistentVolumeClaim, PersistentVolume, Pod, PodTemplate, ReplicationController, ResourceQuota, Secret,
            ServiceAccount, Service;
        api::discovery::v1 => EndpointSlice;
        api::events::v1 => Event;
        api::flowcontrol::v1 => FlowSchema, PriorityLevelConfiguration;
        api::networking::v1 => IngressClass, Ingress, IPAddress, NetworkPolicy, ServiceCIDR;
        api::node::v1 => RuntimeClass;
        api::policy::v1 => PodDisruptionBudget, Eviction;
        api::rbac::v1 => ClusterRoleBinding, ClusterRole, RoleBinding, Role;
        api::resource::v1 => DeviceClass, DeviceTaintRule, ResourceClaim, ResourceClaimTemplate, ResourceSlice;
        api::scheduling::v1 => PriorityClass;
        api::storage::v1 => CSIDriver, CSINode, CSIStorageCapacity, StorageClass, VolumeAttachment,
            VolumeAttributesClass;
        api::storagemigration::v1 => StorageVersionMigration;
        apiextensions_apiserver::pkg::apis::apiextensions::v1 => CustomResourceDefinition;
        apimachinery::pkg::apis::meta::v1 => APIResourceList, DeleteOptions, Patch, Status;
        kube_aggregator::pkg::apis::apiregistration::v1 => APIService;
    }
    generator.take_definitions(false)
}
