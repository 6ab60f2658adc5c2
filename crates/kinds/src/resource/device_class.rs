//! DeviceClass.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::resource::v1::DeviceClass;
use serde_json::Value;

use super::shared::{MAX_ENTRIES, validate_configuration, validate_list, validate_selectors};
use crate::checks::Checks;
use crate::common::table::{age, row};
use crate::pod_spec::is_extended;
use crate::{Column, Context, Generation, Profile, Rules, Strategy};

impl Strategy for DeviceClass {
    const RULES: Rules = Rules { generation: Generation::Content, ..super::RULES };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::AGE];

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        let (spec, path, profile) = (&self.spec, FieldPath::new("spec"), context.profile);
        validate_selectors(&spec.selectors, &path.child("selectors"), profile, errors);
        validate_list(&spec.config, MAX_ENTRIES, &path.child("config"), profile, errors, |config, path, errors| {
            validate_configuration(&config.device_configuration, path, errors);
        });
        errors.matching(&path.child("extendedResourceName"), &spec.extended_resource_name, |name| {
            is_extended(name).then_some(()).ok_or("must be the name of an extended resource, such as example.com/gpu")
        });
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, age(&self.metadata, now)]
    }
}
