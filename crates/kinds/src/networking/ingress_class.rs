//! IngressClass.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::meta::v1::ObjectMeta;
use kelson_types::networking::v1::{IngressClass, IngressClassParametersReference};
use serde_json::Value;

use crate::checks::{Checks, text_of};
use crate::common::table::{age, row};
use crate::{Column, Context, Generation, Profile, Rules, Strategy};

const CONTROLLER: FieldPath = FieldPath::new("spec.controller");
const MAX_CONTROLLER_BYTES: usize = 250;

/// Whether an Ingress that names no class gets the one with this metadata.
pub fn is_default_class(meta: &ObjectMeta) -> bool {
    meta.annotations.get("ingressclass.kubernetes.io/is-default-class").is_some_and(|value| value == "true")
}

impl Strategy for IngressClass {
    const RULES: Rules = Rules { generation: Generation::Content, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::string("Controller"), Column::string("Parameters"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        if let Some(parameters) = &mut self.spec.parameters {
            parameters.scope.get_or_insert_with(|| "Cluster".to_owned());
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        errors.max_bytes(&CONTROLLER, self.spec.controller.len(), MAX_CONTROLLER_BYTES);
        errors.required_matching(&CONTROLLER, &self.spec.controller, names::domain_prefixed_path);
        if let Some(parameters) = &self.spec.parameters {
            validate_parameters(parameters, &FieldPath::new("spec.parameters"), errors);
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.unchanged(&CONTROLLER, &self.spec.controller, &old.spec.controller);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let parameters = self.spec.parameters.as_ref().map(|parameters| match &parameters.api_group {
            Some(group) => format!("{}.{group}/{}", parameters.kind, parameters.name),
            None => format!("{}/{}", parameters.kind, parameters.name),
        });
        row![
            self.metadata.name,
            self.spec.controller,
            parameters.as_deref().unwrap_or("<none>"),
            age(&self.metadata, now)
        ]
    }
}

fn validate_parameters(parameters: &IngressClassParametersReference, path: &FieldPath, errors: &mut FieldErrors) {
    validate_typed_reference(&parameters.api_group, &parameters.kind, &parameters.name, path, errors);
    errors.one_of(&path.child("scope"), &parameters.scope, &["Cluster", "Namespace"]);
    let path = path.child("namespace");
    match (text_of(&parameters.scope), &parameters.namespace) {
        ("Namespace", None) => errors.required(&path, "the scope Namespace needs one"),
        ("Namespace", Some(namespace)) => drop(errors.matching(&path, namespace, names::dns_label)),
        ("Cluster", Some(_)) => errors.forbidden(&path, "the scope Cluster has none"),
        _ => {}
    }
}

pub(super) fn validate_typed_reference(
    group: &Option<String>,
    kind: &str,
    name: &str,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    errors.matching(&path.child("apiGroup"), group, names::dns_subdomain);
    errors.required_matching(&path.child("kind"), kind, names::path_segment);
    errors.required_matching(&path.child("name"), name, names::path_segment);
}
