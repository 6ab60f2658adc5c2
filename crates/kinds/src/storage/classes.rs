//! StorageClass and VolumeAttributesClass: a driver, and the parameters to give it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::core::v1::TopologySelectorTerm;
use kelson_types::meta::v1::ObjectMeta;
use kelson_types::storage::v1::{StorageClass, VolumeAttributesClass};
use serde_json::Value;

use crate::checks::{Checks, Seen, text_of};
use crate::common::table::{age, row};
use crate::common::{node_label_warning, refuse_change};
use crate::{Column, Context, Profile, Rules, Strategy};

const CHANGE_IS_INVALID: Change = Change::since("1.36");
const MARKS_ONE_DEFAULT: Change = Change::since("1.37");
const MAX_PARAMETERS: usize = 512;
const MAX_PARAMETER_BYTES: usize = 256 * 1024;
const PARAMETERS: FieldPath = FieldPath::new("parameters");
const TOPOLOGIES: FieldPath = FieldPath::new("allowedTopologies");

/// Whether claims that name no class get the one with this metadata.
pub fn is_default_class(meta: &ObjectMeta) -> bool {
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"]
        .into_iter()
        .any(|annotation| meta.annotations.get(annotation).is_some_and(|value| value == "true"))
}

impl Strategy for StorageClass {
    const RULES: Rules = Rules { delete_returns_object: true, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Provisioner"),
        Column::string("ReclaimPolicy"),
        Column::string("VolumeBindingMode"),
        Column::string("AllowVolumeExpansion"),
        Column::AGE,
    ];

    fn rules(profile: Profile) -> Rules {
        Rules {
            claims_default: if profile.has(MARKS_ONE_DEFAULT) { Some(is_default_class) } else { None },
            ..Self::RULES
        }
    }

    fn set_defaults(&mut self, _: Profile) {
        self.reclaim_policy.get_or_insert_with(|| "Delete".to_owned());
        self.volume_binding_mode.get_or_insert_with(|| "Immediate".to_owned());
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        errors.required_matching(&FieldPath::new("provisioner"), &self.provisioner, provisioner_name);
        validate_parameters(&self.parameters, errors);
        if !text_of(&self.reclaim_policy).is_empty() {
            errors.one_of(&FieldPath::new("reclaimPolicy"), &self.reclaim_policy, &["Delete", "Retain"]);
        }
        let modes = &["Immediate", "WaitForFirstConsumer"];
        errors.one_of(&FieldPath::new("volumeBindingMode"), &self.volume_binding_mode, modes);
        let mut terms = Seen::new();
        for (term, path) in TOPOLOGIES.items(&self.allowed_topologies) {
            let path = path.child("matchLabelExpressions");
            if term.match_label_expressions.is_empty() {
                // Kubernetes gives this reason for it.
                errors.add(kelson_meta::FieldErrorKind::Duplicate, &path, None, &"a term needs an expression");
            } else if !terms.insert(validate_topology(term, &path, errors)) {
                errors.duplicate(&path, "");
            }
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        let as_invalid = context.profile.has(CHANGE_IS_INVALID);
        refuse_change(&PARAMETERS, &self.parameters, &old.parameters, as_invalid, errors);
        refuse_change(&FieldPath::new("provisioner"), &self.provisioner, &old.provisioner, as_invalid, errors);
        refuse_change(&FieldPath::new("reclaimPolicy"), &self.reclaim_policy, &old.reclaim_policy, as_invalid, errors);
        errors.unchanged(&FieldPath::new("volumeBindingMode"), &self.volume_binding_mode, &old.volume_binding_mode);
    }

    fn warnings(&self, _: Option<&Self>, _: Profile) -> Vec<String> {
        let mut warnings = Vec::new();
        for (term, path) in TOPOLOGIES.items(&self.allowed_topologies) {
            for (expression, path) in path.child("matchLabelExpressions").items(&term.match_label_expressions) {
                warnings.extend(node_label_warning(&expression.key, &path.child("key")));
            }
        }
        warnings
    }

    fn cells(&self, now: Timestamp, profile: Profile) -> Vec<Value> {
        let is_marked = is_default_class(&self.metadata) && !profile.has(MARKS_ONE_DEFAULT);
        row![
            format!("{}{}", self.metadata.name, if is_marked { " (default)" } else { "" }),
            self.provisioner,
            self.reclaim_policy,
            self.volume_binding_mode,
            self.allow_volume_expansion.unwrap_or(false),
            age(&self.metadata, now),
        ]
    }
}

impl Strategy for VolumeAttributesClass {
    const RULES: Rules = Rules { delete_returns_object: true, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("DriverName"), Column::AGE];

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        errors.required_matching(&FieldPath::new("driverName"), &self.driver_name, provisioner_name);
        if self.parameters.is_empty() {
            errors.required(&PARAMETERS, "needs at least one parameter");
        }
        validate_parameters(&self.parameters, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.forbid_change(&FieldPath::new("driverName"), &self.driver_name, &old.driver_name);
        errors.forbid_change(&PARAMETERS, &self.parameters, &old.parameters);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, self.driver_name, age(&self.metadata, now)]
    }
}

fn provisioner_name(name: &str) -> names::Verdict {
    names::qualified_name(&name.to_lowercase())
}

fn validate_parameters(parameters: &BTreeMap<String, String>, errors: &mut FieldErrors) {
    if parameters.len() > MAX_PARAMETERS {
        let why = format_args!("may have at most {MAX_PARAMETERS} entries");
        return errors.add(kelson_meta::FieldErrorKind::TooLong, &PARAMETERS, None, &why);
    }
    if parameters.contains_key("") {
        errors.invalid(&PARAMETERS, "", "a parameter needs a name");
    }
    let size = parameters.iter().map(|(key, value)| key.len() + value.len()).sum();
    errors.max_bytes(&PARAMETERS, size, MAX_PARAMETER_BYTES);
}

/// Returns what the term selects, in a form where order does not matter.
fn validate_topology<'a>(
    term: &'a TopologySelectorTerm,
    path: &FieldPath,
    errors: &mut FieldErrors,
) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut selected = BTreeMap::new();
    for (expression, path) in path.items(&term.match_label_expressions) {
        errors.matching(&path.child("key"), &expression.key, names::qualified_name);
        errors.has_items(&path.child("values"), &expression.values);
        let mut values = BTreeSet::new();
        for (value, path) in path.child("values").items(&expression.values) {
            if !values.insert(value.as_str()) {
                errors.duplicate(&path, value);
            }
        }
        if selected.insert(expression.key.as_str(), values).is_some() {
            errors.duplicate(&path.child("key"), &expression.key);
        }
    }
    selected
}
