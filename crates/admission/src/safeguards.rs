//! Rules that belong to a kind but need more than the object, so that a strategy cannot hold them. They cannot be
//! turned off.

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_kinds::{Object, resource, scheduling};
use kelson_meta::{ApiError, FieldErrors};
use kelson_store::Key;
use kelson_verbs::Operation;

use crate::plugin::{Plugin, Request};

const ADMIN_ACCESS_LABEL: &str = "resource.kubernetes.io/admin-access";

/// Keeps the priority classes that a cluster's own pods name.
pub(super) struct SystemPriorities;

#[async_trait]
impl Plugin for SystemPriorities {
    fn handles(&self, request: &Request) -> bool {
        matches!(request.operation, Operation::Delete(_))
            && request.is_for("scheduling.k8s.io", "priorityclasses")
            && scheduling::is_system_class(request.name)
    }

    async fn validate(&self, request: &Request<'_>, _: Option<&dyn Object>) -> Result<()> {
        let why = "this is a system priority class and cannot be deleted";
        Err(ApiError::forbidden(&request.call.resource.name, request.name, why))
    }
}

/// Admin access reaches devices that others are using, so only namespaces that are labelled for it may have it.
pub(super) struct DeviceAdminAccess;

#[async_trait]
impl Plugin for DeviceAdminAccess {
    fn handles(&self, request: &Request) -> bool {
        request.call.resource.name.group == "resource.k8s.io" && request.call.resource.namespaced
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(path) = object.and_then(|object| resource::new_admin_access(object, request.old)) else {
            return Ok(());
        };
        let namespaces = kelson_catalog::collection(&request.cluster.store, "", "namespaces");
        let namespace = namespaces.cached().get(&Key::new("", &request.call.namespace));
        if namespace.is_some_and(|namespace| namespace.label(ADMIN_ACCESS_LABEL) == Some("true")) {
            return Ok(());
        }
        let mut errors = FieldErrors::default();
        let why = format_args!("admin access to devices needs the label {ADMIN_ACCESS_LABEL}=true on the namespace");
        errors.forbidden(&kelson_meta::FieldPath::new(&path), why);
        let form = request.call.form();
        Err(ApiError::invalid(&form.group, &form.kind, request.name, errors))
    }
}
