//! Taints on devices: DeviceTaintRule, and the taints and tolerations that slices and claims hold.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::Change;
use kelson_types::resource::v1::{DeviceTaint, DeviceTaintRule, DeviceTaintSelector, DeviceToleration};
use serde_json::Value;

use super::shared::{MAX_CONDITIONS, validate_driver_name, validate_pool_name};
use crate::checks::{Checks, default_text};
use crate::common::table::{age, row};
use crate::common::validate_conditions;
use crate::{Column, Context, Generation, Profile, Rules, Strategy};

const SELECTOR: FieldPath = FieldPath::new("spec.deviceSelector");
const SELECTS_ALL_EXPLICITLY: Change = Change::since("1.38");
const EFFECTS: &[&str] = &["NoExecute", "NoSchedule", "None"];

impl Strategy for DeviceTaintRule {
    const RULES: Rules = Rules { generation: Generation::Content, unconditional_update: false, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Key"),
        Column::string("Value"),
        Column::string("Effect"),
        Column::string("TimeAdded"),
        Column::AGE,
    ];

    fn prepare_create(&mut self, context: &Context) {
        self.spec.taint.time_added.get_or_insert(context.now.into());
    }

    /// Tolerations count their seconds from this time, so a new effect starts them again.
    fn prepare_update(&mut self, old: &Self, context: &Context) {
        let (new, old) = (&mut self.spec.taint, &old.spec.taint);
        if new.time_added.is_none() || (new.effect != old.effect && new.time_added == old.time_added) {
            new.time_added = Some(context.now.into());
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        if let Some(selector) = &self.spec.device_selector {
            validate_selector(selector, errors);
        }
        validate_taint(&self.spec.taint, &FieldPath::new("spec.taint"), errors);
    }

    fn warnings(&self, _: Option<&Self>, profile: Profile) -> Vec<String> {
        let is_empty = self.spec.device_selector.as_deref() == Some(&DeviceTaintSelector::default());
        let warning = || format!("{SELECTOR}: an empty selector matches every device; set `all: true` to mean that");
        (is_empty && profile.has(SELECTS_ALL_EXPLICITLY)).then(warning).into_iter().collect()
    }

    fn validate_status(&self, _: &Self, context: &Context, errors: &mut FieldErrors) {
        let path = FieldPath::new("status.conditions");
        errors.max_items(&path, self.status.conditions.len(), MAX_CONDITIONS);
        validate_conditions(&self.status.conditions, &path, context.profile, errors);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let taint = &self.spec.taint;
        let added = kelson_object::age(taint.time_added.unwrap_or_default(), now);
        row![self.metadata.name, taint.key, taint.value, taint.effect, added, age(&self.metadata, now)]
    }
}

fn validate_selector(selector: &DeviceTaintSelector, errors: &mut FieldErrors) {
    let DeviceTaintSelector { driver, pool, device, all } = selector;
    driver.iter().for_each(|driver| validate_driver_name(driver, &SELECTOR.child("driver"), errors));
    pool.iter().for_each(|pool| validate_pool_name(pool, &SELECTOR.child("pool"), errors));
    errors.matching(&SELECTOR.child("device"), device, names::dns_label);
    if *all == Some(false) {
        errors.invalid(&SELECTOR.child("all"), false, "must be true, or left out");
    }
    for (field, name) in [("driver", driver), ("pool", pool), ("device", device)] {
        if all.is_some() && name.is_some() {
            errors.forbidden(&SELECTOR.child(field), "cannot be combined with `all`");
        }
    }
}

pub(super) fn validate_taint(taint: &DeviceTaint, path: &FieldPath, errors: &mut FieldErrors) {
    errors.matching(&path.child("key"), &taint.key, names::qualified_name);
    errors.matching(&path.child("value"), &taint.value, names::label_value);
    errors.required_one_of(&path.child("effect"), &taint.effect, EFFECTS);
}

pub(super) fn default_tolerations(tolerations: &mut [DeviceToleration]) {
    tolerations.iter_mut().for_each(|toleration| default_text(&mut toleration.operator, "Equal"));
}

pub(super) fn validate_tolerations(list: &[DeviceToleration], path: &FieldPath, errors: &mut FieldErrors) {
    for (toleration, path) in path.items(list) {
        errors.empty_or_matching(&path.child("key"), &toleration.key, names::qualified_name);
        match (toleration.operator.as_str(), toleration.value.as_str()) {
            ("Exists", "") => {}
            ("Exists", value) => errors.invalid(&path.child("value"), value, "the operator Exists takes no value"),
            ("Equal", value) => drop(errors.matching(&path.child("value"), value, names::label_value)),
            (other, _) => errors.not_supported(&path.child("operator"), other, &["Equal", "Exists"]),
        }
        if !toleration.effect.is_empty() {
            errors.one_of(&path.child("effect"), &toleration.effect, EFFECTS);
        }
    }
}
