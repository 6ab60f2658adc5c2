//! The strategy of CustomResourceDefinition.

use std::borrow::Cow;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_schema::{builtin, custom};
use kelson_table::Change;
use kelson_types::Json;
use kelson_types::apiextensions::v1::{CustomResourceConversion, CustomResourceDefinition, JSONSchemaProps};
use serde_json::Value;

use super::names::{self, Approval};
use super::{conversion, status, versions};
use crate::checks::Checks;
use crate::common::table::{join, row};
use crate::{Column, Context, Generation, MetadataAccess, Profile, Rules, Strategy};

/// Keeps a deleted definition in place until its objects are gone.
pub const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";
const HAS_COLUMNS: Change = Change::since("1.37");
const COLUMNS: &[Column] = &[
    Column::NAME,
    Column::string("Scope"),
    Column::string("Versions"),
    Column::of("Created At", "date", "", 0),
    Column::wide("Group"),
    Column::wide("Kind"),
    Column::wide("ShortNames"),
    Column::of("Established", "boolean", "", 1),
];

impl Strategy for CustomResourceDefinition {
    const RULES: Rules = Rules {
        qualified_finalizers: false,
        generation: Generation::Content,
        unconditional_update: false,
        delete_returns_object: true,
        status_metadata: MetadataAccess::ALL,
        ..Rules::DEFAULT
    };

    fn columns(profile: Profile) -> Cow<'static, [Column]> {
        Cow::Borrowed(if profile.has(HAS_COLUMNS) { COLUMNS } else { &[] })
    }

    fn set_defaults(&mut self, _: Profile) {
        names::set_defaults(&mut self.spec.names);
        let none = || Box::new(CustomResourceConversion { strategy: "None".into(), webhook: None });
        conversion::set_defaults(self.spec.conversion.get_or_insert_with(none));
        let schemas = self.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
        schemas.filter_map(|schema| schema.open_apiv3_schema.as_deref_mut()).for_each(canonicalise);
        if self.status.stored_versions.is_empty() {
            record_storage_version(self);
        }
    }

    fn prepare_create(&mut self, _: &Context) {
        self.status = Default::default();
        record_storage_version(self);
    }

    fn prepare_update(&mut self, _: &Self, _: &Context) {
        record_storage_version(self);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_definition(self, None, context.profile, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        validate_definition(self, Some(old), context.profile, errors);
        let (spec, was, in_use) = (&self.spec, &old.spec, status::is_established(old));
        let fixed = [
            ("spec.group", &spec.group, &was.group, true),
            ("spec.names.plural", &spec.names.plural, &was.names.plural, true),
            ("spec.names.kind", &spec.names.kind, &was.names.kind, in_use),
            ("spec.scope", &spec.scope, &was.scope, in_use),
        ];
        for (field, new, ..) in fixed.into_iter().filter(|(_, new, old, is_fixed)| *is_fixed && new != old) {
            errors.immutable(&FieldPath::new(field), new);
        }
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        names::validate(&self.status.accepted_names, &FieldPath::new("status.acceptedNames"), errors);
    }

    fn warnings(&self, old: Option<&Self>, profile: Profile) -> Vec<String> {
        let before = old.map(|old| versions::unknown_formats(&old.spec, profile)).unwrap_or_default();
        let formats = versions::unknown_formats(&self.spec, profile);
        formats.difference(&before).map(|format| format!("unrecognized format {format:?}: it is not checked")).collect()
    }

    fn cells(&self, _: Timestamp, profile: Profile) -> Vec<Value> {
        if !profile.has(HAS_COLUMNS) {
            return Vec::new();
        }
        let spec = &self.spec;
        let served = spec.versions.iter().filter(|version| version.served);
        let mut versions: Vec<_> =
            served.map(|it| format!("{}{}", it.name, if it.storage { "(storage)" } else { "" })).collect();
        versions.sort();
        row![
            self.metadata.name,
            spec.scope,
            join(versions, ","),
            self.metadata.creation_timestamp.to_value(),
            spec.group,
            spec.names.kind,
            spec.names.short_names.join(","),
            status::is_established(self),
        ]
    }

    fn prepare_deletion(&mut self, context: &Context) {
        if !self.holds_deletion() {
            self.metadata.finalizers.push(CLEANUP_FINALIZER.to_owned());
        }
        status::mark_terminating(&mut self.status, context.now);
    }

    fn holds_deletion(&self) -> bool {
        self.metadata.finalizers.iter().any(|finalizer| finalizer == CLEANUP_FINALIZER)
    }
}

/// The struct leaves out empty fields, but holds some parts of a schema as plain JSON.
fn canonicalise(schema: &mut JSONSchemaProps) {
    for raw in [&mut schema.items, &mut schema.additional_properties].into_iter().flatten() {
        custom::omit_empty(raw, builtin::json_schema_props());
    }
    let alternatives = schema.all_of.iter_mut().chain(&mut schema.any_of).chain(&mut schema.one_of);
    schema.properties.values_mut().chain(alternatives).chain(schema.not.as_deref_mut()).for_each(canonicalise);
    schema.r#enum.iter_mut().chain(&mut schema.default).for_each(custom::respell_numbers);
}

fn record_storage_version(definition: &mut CustomResourceDefinition) {
    let stored = &mut definition.status.stored_versions;
    let storage = definition.spec.versions.iter().find(|version| version.storage);
    stored.extend(storage.filter(|version| !stored.contains(&version.name)).map(|version| version.name.clone()));
}

fn validate_definition(
    new: &CustomResourceDefinition,
    old: Option<&CustomResourceDefinition>,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    let (spec, path) = (&new.spec, FieldPath::new("spec"));
    if old.is_none() && new.metadata.name != format!("{}.{}", spec.names.plural, spec.group) {
        errors.invalid(
            &FieldPath::new("metadata.name"),
            &new.metadata.name,
            r#"must be spec.names.plural+"."+spec.group"#,
        );
    }
    names::validate_group(&spec.group, &path.child("group"), errors);
    names::require(&spec.names, &path.child("names"), errors);
    names::validate(&spec.names, &path.child("names"), errors);
    if old.is_none_or(|old| Approval::of(old) != Approval::of(new)) {
        names::validate_approval(new, errors);
    }
    errors.required_one_of(&path.child("scope"), &spec.scope, &["Cluster", "Namespaced"]);
    if spec.preserve_unknown_fields {
        let why = "must be false; set x-kubernetes-preserve-unknown-fields in each version's schema instead";
        errors.invalid(&path.child("preserveUnknownFields"), true, why);
    }
    versions::validate(spec, old.map(|old| &old.spec), profile, errors);
    conversion::validate(new, old, errors);
    validate_stored_versions(new, errors);
}

fn validate_stored_versions(definition: &CustomResourceDefinition, errors: &mut FieldErrors) {
    let (stored, versions) = (&definition.status.stored_versions, &definition.spec.versions);
    let path = FieldPath::new("status.storedVersions");
    if stored.is_empty() || versions.iter().filter(|version| version.storage).count() > 1 {
        errors.invalid(&path, stored, "must hold the one storage version");
    }
    for (name, path) in path.items(stored).filter(|(name, _)| versions.iter().all(|version| version.name != **name)) {
        let why = "must appear in spec.versions: rewrite the objects stored in it, then take it out of this list";
        errors.invalid(&path, name, why);
    }
}
