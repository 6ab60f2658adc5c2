//! Keeps users from granting rights that they do not hold.

use async_trait::async_trait;
use kelson_access::rbac::{GROUP, rules};
use kelson_catalog::{Attributes, Authorizer, Result, Verb};
use kelson_kinds::Object;
use kelson_meta::{ApiError, GroupResource};
use kelson_types::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef};
use kelson_verbs::Operation;
use serde_json::Value;

use crate::plugin::{Plugin, Request};

/// It runs as an admission plugin, but cannot be turned off.
pub(crate) struct EscalationGuard;

#[async_trait]
impl Plugin for EscalationGuard {
    fn handles(&self, request: &Request) -> bool {
        request.call.resource.name.group == GROUP && matches!(request.operation, Operation::Create | Operation::Update)
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(object) = object else { return Ok(()) };
        // The garbage collector must be able to release any object.
        if request.old.is_some_and(|old| without_ownership(old) == without_ownership(object)) {
            return Ok(());
        }
        if let Some(role) = object.downcast_ref::<Role>() {
            check_role(request, &role.rules).await
        } else if let Some(role) = object.downcast_ref::<ClusterRole>() {
            // A selector can gather any role, now or later.
            let gathers = |role: &ClusterRole| {
                role.aggregation_rule.as_ref().is_some_and(|it| !it.cluster_role_selectors.is_empty())
            };
            let aggregates = gathers(role) || request.old.and_then(<dyn Object>::downcast_ref).is_some_and(gathers);
            if aggregates {
                check_role(request, &rules::everything()).await
            } else {
                check_role(request, &role.rules).await
            }
        } else if let Some(binding) = object.downcast_ref::<RoleBinding>() {
            check_binding(request, &binding.role_ref).await
        } else if let Some(binding) = object.downcast_ref::<ClusterRoleBinding>() {
            check_binding(request, &binding.role_ref).await
        } else {
            Ok(())
        }
    }
}

fn without_ownership(object: &dyn Object) -> Value {
    let mut tree = object.tree();
    if let Some(metadata) = tree.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|field, _| !["ownerReferences", "finalizers", "managedFields"].contains(&field.as_str()));
    }
    tree
}

async fn check_role(request: &Request<'_>, granted: &[PolicyRule]) -> Result<()> {
    if request.cluster.authorizer.allows(&request.call.attributes(Verb::Escalate)).await {
        return Ok(());
    }
    require_held(request, granted)
}

async fn check_binding(request: &Request<'_>, role: &RoleRef) -> Result<()> {
    let (authorizer, call) = (&request.cluster.authorizer, request.call);
    let resource = if role.kind == "Role" { "roles" } else { "clusterroles" };
    let bind = Attributes { resource: resource.into(), name: role.name.clone(), ..call.attributes(Verb::Bind) };
    if authorizer.allows(&bind).await {
        return Ok(());
    }
    let missing = || ApiError::not_found(&GroupResource::new(GROUP, resource), &role.name);
    require_held(request, &authorizer.rbac().role(role, &call.namespace).ok_or_else(missing)?)
}

fn require_held(request: &Request, granted: &[PolicyRule]) -> Result<()> {
    let call = request.call;
    let (held, _) = request.cluster.authorizer.rbac().rules_of(&call.user, &call.namespace);
    let Some(right) = rules::first_unheld(&held, granted) else {
        if let Some(witness) = request.cluster.authorizer.witness() {
            witness.passed_on(&call.user, &call.namespace, granted);
        }
        return Ok(());
    };
    let why = format!("user {:?} is attempting to grant RBAC permissions not currently held: {right}", call.user.name);
    Err(ApiError::forbidden(&call.resource.name, request.name, why))
}
