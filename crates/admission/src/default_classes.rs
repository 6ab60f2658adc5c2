//! Gives a new claim or Ingress that names no class the cluster's default one.

use std::cmp::Reverse;

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_kinds::core::persistent_volume_claim::storage_class_of;
use kelson_kinds::{Object, networking, storage};
use kelson_types::Json;
use kelson_types::core::v1::PersistentVolumeClaim;
use kelson_types::meta::v1::ObjectMeta;
use kelson_types::networking::v1::Ingress;
use kelson_verbs::Operation;

use crate::plugin::{Plugin, Request};

pub(super) struct DefaultStorageClass;

#[async_trait]
impl Plugin for DefaultStorageClass {
    fn handles(&self, request: &Request) -> bool {
        request.operation == Operation::Create && request.is_for("", "persistentvolumeclaims")
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(claim) = object.and_then(|object| object.downcast_mut::<PersistentVolumeClaim>()) else {
            return Ok(());
        };
        if storage_class_of(claim).is_none() {
            claim.spec.storage_class_name =
                newest_default(request, "storage.k8s.io", "storageclasses", storage::is_default_class)?;
        }
        Ok(())
    }
}

pub(super) struct DefaultIngressClass;

#[async_trait]
impl Plugin for DefaultIngressClass {
    fn handles(&self, request: &Request) -> bool {
        request.operation == Operation::Create && request.is_for("networking.k8s.io", "ingresses")
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(ingress) = object.and_then(|object| object.downcast_mut::<Ingress>()) else { return Ok(()) };
        let is_annotated = ingress.metadata.annotations.contains_key(networking::INGRESS_CLASS_ANNOTATION);
        if ingress.spec.ingress_class_name.is_none() && !is_annotated {
            ingress.spec.ingress_class_name =
                newest_default(request, "networking.k8s.io", "ingressclasses", networking::is_default_class)?;
        }
        Ok(())
    }
}

/// Several classes may be marked while the default is being changed. The newest wins, then the first by name.
fn newest_default(
    request: &Request,
    group: &str,
    plural: &str,
    is_default: fn(&ObjectMeta) -> bool,
) -> Result<Option<String>> {
    let mut defaults = Vec::new();
    for class in kelson_catalog::collection(&request.cluster.store, group, plural).cached().all(None) {
        let metadata = ObjectMeta::from_value(kelson_catalog::tree_of(&class)?["metadata"].take());
        if is_default(&metadata) {
            defaults.push((Reverse(metadata.creation_timestamp), metadata.name));
        }
    }
    Ok(defaults.into_iter().min().map(|(_, name)| name))
}
