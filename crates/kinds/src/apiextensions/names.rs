//! The group and names of a definition.

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::apiextensions::v1::{CustomResourceDefinition, CustomResourceDefinitionNames as Names};

const APPROVAL_ANNOTATION: &str = "api-approved.kubernetes.io";

pub(super) fn set_defaults(names: &mut Names) {
    if names.singular.is_empty() {
        names.singular = names.kind.to_lowercase();
    }
    if names.list_kind.is_empty() && !names.kind.is_empty() {
        names.list_kind = format!("{}List", names.kind);
    }
}

pub(super) fn validate_group(group: &str, path: &FieldPath, errors: &mut FieldErrors) {
    if group.is_empty() {
        errors.required(path, "");
    } else if errors.check(path, group, names::dns_subdomain) && !group.contains('.') {
        errors.invalid(path, group, "should be a domain with at least one dot");
    }
}

pub(super) fn require(names: &Names, path: &FieldPath, errors: &mut FieldErrors) {
    let fields = [
        ("plural", &names.plural),
        ("singular", &names.singular),
        ("kind", &names.kind),
        ("listKind", &names.list_kind),
    ];
    for (field, _) in fields.into_iter().filter(|(_, name)| name.is_empty()) {
        errors.required(&path.child(field), "");
    }
}

/// Checks the names that are set.
pub(super) fn validate(names: &Names, path: &FieldPath, errors: &mut FieldErrors) {
    let fields: [(_, _, names::Rule); 4] = [
        ("plural", &names.plural, names::dns_1035_label),
        ("singular", &names.singular, names::dns_1035_label),
        ("kind", &names.kind, kind_name),
        ("listKind", &names.list_kind, kind_name),
    ];
    for (field, name, rule) in fields.into_iter().filter(|(_, name, _)| !name.is_empty()) {
        errors.check(&path.child(field), name, rule);
    }
    for (field, list) in [("shortNames", &names.short_names), ("categories", &names.categories)] {
        for (name, path) in path.child(field).items(list) {
            errors.check(&path, name, names::dns_1035_label);
        }
    }
    if !names.kind.is_empty() && names.kind == names.list_kind {
        errors.invalid(&path.child("listKind"), &names.list_kind, "must differ from the kind");
    }
}

pub(super) fn kind_name(kind: &str) -> Result<(), &'static str> {
    names::dns_1035_label(&kind.to_lowercase())
        .map_err(|_| "must be at most 63 letters, digits and dashes, start with a letter and not end with a dash")
}

/// What a definition in one of Kubernetes' own groups says of its API review.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Approval {
    NotNeeded,
    Missing,
    Malformed,
    Waived,
    Approved,
}

impl Approval {
    pub fn of(definition: &CustomResourceDefinition) -> Self {
        let is_under = |domain| {
            definition.spec.group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let is_url =
            |text: &str| text.split_once("://").is_some_and(|(scheme, rest)| !scheme.is_empty() && !rest.is_empty());
        match definition.metadata.annotations.get(APPROVAL_ANNOTATION).map_or("", String::as_str) {
            _ if !is_under("k8s.io") && !is_under("kubernetes.io") => Self::NotNeeded,
            "" => Self::Missing,
            text if text.starts_with("unapproved") => Self::Waived,
            text if is_url(text) => Self::Approved,
            _ => Self::Malformed,
        }
    }
}

pub(super) fn validate_approval(definition: &CustomResourceDefinition, errors: &mut FieldErrors) {
    let annotations = FieldPath::new("metadata.annotations");
    let path = annotations.key(APPROVAL_ANNOTATION);
    let why = r#"a k8s.io or kubernetes.io group needs the URL of its API review here, or a reason that starts with "unapproved""#;
    match Approval::of(definition) {
        Approval::Missing => errors.required(&path, why),
        Approval::Malformed => errors.invalid(&path, definition.metadata.annotations.get(APPROVAL_ANNOTATION), why),
        Approval::NotNeeded | Approval::Waived | Approval::Approved => {}
    }
}
