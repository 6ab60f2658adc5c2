//! A binding: where a policy applies, with which parameters, and what a failure does.

use kelson_catalog::{Resource, Stored, tree_of};
use kelson_kinds::common::to_selector;
use kelson_store::Key;
use kelson_types::Json;
use kelson_types::admissionregistration::v1::{ParamRef, ValidatingAdmissionPolicyBindingSpec};
use serde_json::Value;

use crate::matching::Matcher;
use crate::plugin::Request;

pub(super) struct Binding {
    pub name: String,
    pub policy_name: String,
    pub matcher: Matcher,
    pub denies: bool,
    pub warns: bool,
    pub audits: bool,
    param_ref: Option<Box<ParamRef>>,
}

impl Binding {
    /// Takes the spec of either kind. That of a mutating policy's binding has no actions.
    pub fn new(name: &str, spec: Value) -> Self {
        let spec = ValidatingAdmissionPolicyBindingSpec::from_value(spec);
        let does = |action: &str| spec.validation_actions.iter().any(|listed| listed == action);
        Self {
            name: name.into(),
            denies: does("Deny"),
            warns: does("Warn"),
            audits: does("Audit"),
            policy_name: spec.policy_name,
            matcher: Matcher::new(*spec.match_resources.unwrap_or_default()),
            param_ref: spec.param_ref,
        }
    }

    /// The values of `params` that the policy is run with, once each. `resource` serves its `paramKind`.
    pub async fn params(&self, request: &Request<'_>, resource: Option<&Resource>) -> Result<Vec<Value>, String> {
        let (Some(reference), Some(resource)) = (&self.param_ref, resource) else { return Ok(vec![Value::Null]) };
        let found = find(reference, resource, request.namespace())?;
        if found.is_empty() && reference.parameter_not_found_action.as_deref() != Some("Allow") {
            return Err("no params found, and the binding's parameterNotFoundAction is Deny".into());
        }
        let mut params = Vec::new();
        for stored in found {
            let tree = resource.serve(stored).await.and_then(|served| tree_of(&served));
            params.push(resource.form.with_type(tree.map_err(|error| error.message().to_owned())?));
        }
        Ok(params)
    }
}

fn find(reference: &ParamRef, resource: &Resource, request_namespace: &str) -> Result<Vec<Stored>, String> {
    let collection = &resource.storage().ok_or_else(|| format!("{} are not stored", resource.name))?.collection;
    let namespace = match (resource.namespaced, reference.namespace.as_str(), request_namespace) {
        (false, "", _) => "",
        (false, ..) => return Err(format!("paramRef.namespace is set, but {} have no namespace", resource.name)),
        (true, "", "") => return Err("paramRef needs a namespace, since the request is not in one".into()),
        (true, "", namespace) | (true, namespace, _) => namespace,
    };
    let Some(selector) = &reference.selector else {
        return Ok(collection.cached().get(&Key::new(namespace, &reference.name)).into_iter().collect());
    };
    let selector = to_selector(selector).map_err(|error| error.to_string())?;
    let mut found = collection.cached().all(Some(namespace));
    found.retain(|object| selector.matches(|key| object.label(key)));
    Ok(found)
}
