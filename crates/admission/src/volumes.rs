//! Keeps volumes from being deleted while in use, and from being expanded where their class cannot do it.

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_kinds::Object;
use kelson_kinds::core::persistent_volume_claim::storage_class_of;
use kelson_meta::ApiError;
use kelson_store::Key;
use kelson_types::core::v1::PersistentVolumeClaim;
use kelson_verbs::Operation;

use crate::plugin::{Plugin, Request};

/// Each protected resource, and the finalizer that a controller removes once nothing uses the object.
const PROTECTIONS: [(&str, &str, &str); 3] = [
    ("", "persistentvolumeclaims", "kubernetes.io/pvc-protection"),
    ("", "persistentvolumes", "kubernetes.io/pv-protection"),
    ("storage.k8s.io", "volumeattributesclasses", "kubernetes.io/vac-protection"),
];

pub(super) struct StorageObjectInUseProtection;

fn protection(request: &Request) -> Option<&'static str> {
    PROTECTIONS.into_iter().find(|(group, plural, _)| request.is_for(group, plural)).map(|(.., finalizer)| finalizer)
}

#[async_trait]
impl Plugin for StorageObjectInUseProtection {
    fn handles(&self, request: &Request) -> bool {
        request.operation == Operation::Create && protection(request).is_some()
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        if let Some((object, finalizer)) = object.zip(protection(request))
            && !object.meta().finalizers.iter().any(|present| present == finalizer)
        {
            object.meta_mut().finalizers.push(finalizer.to_owned());
        }
        Ok(())
    }
}

pub(super) struct PersistentVolumeClaimResize;

#[async_trait]
impl Plugin for PersistentVolumeClaimResize {
    fn handles(&self, request: &Request) -> bool {
        request.operation == Operation::Update && request.is_for("", "persistentvolumeclaims")
    }

    /// Validation has already refused to resize a claim that is not bound.
    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let claims = [object, request.old].map(|object| object?.downcast_ref::<PersistentVolumeClaim>());
        let [Some(new), Some(old)] = claims else { return Ok(()) };
        if new.spec.resources.requests.get("storage") <= old.spec.resources.requests.get("storage") {
            return Ok(());
        }
        let classes = kelson_catalog::collection(&request.cluster.store, "storage.k8s.io", "storageclasses");
        let name = storage_class_of(new).filter(|name| storage_class_of(old) == Some(name));
        let class = name.and_then(|name| classes.cached().get(&Key::new("", name)));
        if class.is_some_and(|class| class.field("allowVolumeExpansion") == Some("true")) {
            return Ok(());
        }
        let why = "only dynamically provisioned pvc can be resized: its storage class must set allowVolumeExpansion";
        Err(ApiError::forbidden(&request.call.resource.name, request.name, why))
    }
}
