//! Environment variables, and the downward API that they share with volumes.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::{
    Container, EnvFromSource, EnvVarSource, FileKeySelector, ObjectFieldSelector, ResourceFieldSelector,
};

use super::no_backsteps;
use super::volumes::Volumes;
use crate::checks::Checks;

/// Where a fact about the pod is delivered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delivery {
    Variable,
    File,
}

const VARIABLE_FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
const FILE_FIELDS: &[&str] =
    &["metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"];
const UNDELIVERABLE_FIELDS: &[&str] = &["spec.restartPolicy", "spec.schedulerName", "status.phase"];

const RESOURCE_FIELDS: &[&str] = &[
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
];
const BYTE_DIVISORS: &[&str] = &["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

pub(super) fn validate_environment(
    container: &Container,
    volumes: &Volumes,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let env_path = path.child("env");
    for (i, variable) in container.env.iter().enumerate() {
        let path = env_path.index(i);
        errors.required_matching(&path.child("name"), &variable.name, names::env_var_name);
        if let Some(source) = &variable.value_from {
            validate_source(source, &variable.value, volumes, &path.child("valueFrom"), errors);
        }
    }
    for (i, source) in container.env_from.iter().enumerate() {
        validate_env_from(source, i, &path.child("envFrom"), errors);
    }
}

fn validate_source(source: &EnvVarSource, value: &str, volumes: &Volumes, path: &FieldPath, errors: &mut FieldErrors) {
    if let Some(selector) = &source.file_key_ref {
        validate_file_key(selector, volumes, &path.child("fileKeyRef"), errors);
    }
    if let Some(selector) = &source.field_ref {
        validate_field_ref(selector, Delivery::Variable, &path.child("fieldRef"), errors);
    }
    if let Some(selector) = &source.resource_field_ref {
        validate_resource_field_ref(selector, Delivery::Variable, &path.child("resourceFieldRef"), errors);
    }
    let keys = [
        source.config_map_key_ref.as_ref().map(|key| ("configMapKeyRef", &key.local_object_reference, &key.key)),
        source.secret_key_ref.as_ref().map(|key| ("secretKeyRef", &key.local_object_reference, &key.key)),
    ];
    for (field, object, key) in keys.iter().flatten() {
        let path = path.child(field);
        errors.matching(&path.child("name"), &object.name, names::dns_subdomain);
        errors.required_matching(&path.child("key"), *key, names::config_key);
    }
    let count = keys.iter().flatten().count()
        + usize::from(source.file_key_ref.is_some())
        + usize::from(source.field_ref.is_some())
        + usize::from(source.resource_field_ref.is_some());
    if count != 1 {
        errors.invalid(path, "", "needs exactly one source, such as fieldRef, configMapKeyRef or secretKeyRef");
    } else if !value.is_empty() {
        errors.invalid(path, "", "may not be specified when `value` is not empty");
    }
}

fn validate_file_key(selector: &FileKeySelector, volumes: &Volumes, path: &FieldPath, errors: &mut FieldErrors) {
    errors.required_matching(&path.child("key"), &selector.key, names::env_var_name);
    errors.required_matching(&path.child("path"), &selector.path, no_backsteps);
    let (path, name) = (path.child("volumeName"), selector.volume_name.as_str());
    errors.required_matching(&path, name, names::dns_label);
    if !volumes.declared.contains(&name) {
        errors.not_found(&path, name);
    } else if !volumes.empty_dirs.contains(&name) {
        errors.invalid(&path, name, "must name an emptyDir volume");
    }
}

fn validate_env_from(source: &EnvFromSource, index: usize, list_path: &FieldPath, errors: &mut FieldErrors) {
    let path = list_path.index(index);
    errors.empty_or_matching(&path.child("prefix"), &source.prefix, names::env_var_name);
    let objects = [
        source.config_map_ref.as_ref().map(|object| ("configMapRef", &object.local_object_reference.name)),
        source.secret_ref.as_ref().map(|object| ("secretRef", &object.local_object_reference.name)),
    ];
    for (field, name) in objects.iter().flatten() {
        // Kubernetes checks these names as prefixes, which may end in a dash.
        errors.required_matching(&path.child(field).child("name"), *name, |name| {
            names::prefix(name, names::dns_subdomain)
        });
    }
    if objects.iter().flatten().count() != 1 {
        errors.invalid(list_path, "", format_args!("entry {index} needs exactly one of configMapRef and secretRef"));
    }
}

pub(super) fn validate_field_ref(
    selector: &ObjectFieldSelector,
    delivery: Delivery,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let field_path = path.child("fieldPath");
    let field = match selector.field_path.as_str() {
        "spec.host" => "spec.nodeName",
        field => field,
    };
    if !errors.non_empty(&field_path, field) {
        return;
    }
    if selector.api_version != "v1" {
        return errors.invalid(&field_path, field, "fields of a pod can be read only through apiVersion v1");
    }
    let allowed = if delivery == Delivery::Variable { VARIABLE_FIELDS } else { FILE_FIELDS };
    match field.strip_suffix("']").and_then(|field| field.split_once("['")) {
        Some(("metadata.labels", key)) => errors.matching(path, key, names::qualified_name),
        Some(("metadata.annotations", key)) => errors.matching(path, &key.to_lowercase(), names::qualified_name),
        None if [VARIABLE_FIELDS, FILE_FIELDS, UNDELIVERABLE_FIELDS].iter().any(|known| known.contains(&field)) => {
            errors.one_of(&field_path, field, allowed)
        }
        _ => {
            errors.invalid(&field_path, field, format_args!("must be one of {}", allowed.join(", ")));
            false
        }
    };
}

pub(super) fn validate_resource_field_ref(
    selector: &ResourceFieldSelector,
    delivery: Delivery,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    let field = selector.resource.as_str();
    let resource = field.strip_prefix("limits.").or_else(|| field.strip_prefix("requests.")).unwrap_or_default();
    let huge_pages = super::is_huge_pages(resource);
    if delivery == Delivery::File && selector.container_name.is_empty() {
        errors.required(&path.child("containerName"), "a volume belongs to no container, so it must name one");
    } else if !huge_pages {
        errors.required_one_of(&path.child("resource"), field, RESOURCE_FIELDS);
    }
    if selector.divisor.is_zero() || !(huge_pages || RESOURCE_FIELDS.contains(&field)) {
        return;
    }
    let units = if resource == "cpu" { &["1m", "1"] } else { BYTE_DIVISORS };
    let divisor = selector.divisor.to_string();
    if !units.contains(&divisor.as_str()) {
        errors.invalid(&path.child("divisor"), divisor, format_args!("must be one of {}", units.join(", ")));
    }
}
