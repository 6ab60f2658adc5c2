//! Taints on devices: DeviceTaintRule, and the taints and tolerations that slices and claims hold.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::resource::v1::{DeviceTaint, DeviceTaintRule};
use serde_json::Value;

use super::shared::{MAX_CONDITIONS, validate_driver_name, validate_pool_name};
use crate::checks::Checks;
use crate::common::table::{age, row};
use crate::common::validate_conditions;
use crate::{Column, Context, Generation, Profile, Rules, Strategy};

const SELECTOR: FieldPath = FieldPath::new("spec.deviceSelector");
const EFFECTS: &[&str] = &["NoExecute", "NoSchedule", "None"];

impl Strategy for DeviceTaintRule {
    const RULES: Rules = Rules { generation: Generation::Content, ..super::RULES };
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
            selector.driver.iter().for_each(|driver| validate_driver_name(driver, &SELECTOR.child("driver"), errors));
            selector.pool.iter().for_each(|pool| validate_pool_name(pool, &SELECTOR.child("pool"), errors));
            errors.matching(&SELECTOR.child("device"), &selector.device, names::dns_label);
        }
        validate_taint(&self.spec.taint, &FieldPath::new("spec.taint"), errors);
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        let path = FieldPath::new("status.conditions");
        errors.max_items(&path, self.status.conditions.len(), MAX_CONDITIONS);
        validate_conditions(&self.status.conditions, &path, errors);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let taint = &self.spec.taint;
        let added = kelson_object::age(taint.time_added.unwrap_or_default(), now);
        row![self.metadata.name, taint.key, taint.value, taint.effect, added, age(&self.metadata, now)]
    }
}

pub(super) fn validate_taint(taint: &DeviceTaint, path: &FieldPath, errors: &mut FieldErrors) {
    errors.matching(&path.child("key"), &taint.key, names::qualified_name);
    errors.matching(&path.child("value"), &taint.value, names::label_value);
    errors.required_one_of(&path.child("effect"), &taint.effect, EFFECTS);
}
