//! ConfigMap, and the rules that Secret shares with it.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::ConfigMap;
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::{age, row};
use crate::{Column, Context, Profile, Strategy};

pub(super) const MAX_DATA_BYTES: usize = 1024 * 1024;

impl Strategy for ConfigMap {
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("Data"), Column::AGE];

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let data = FieldPath::new("data");
        for key in self.data.keys() {
            errors.check(&data.key(key), key, names::config_key);
            if self.binary_data.contains_key(key) {
                errors.invalid(&data.key(key), key, "is also a key of binaryData");
            }
        }
        for key in self.binary_data.keys() {
            errors.check(&FieldPath::new("binaryData").key(key), key, names::config_key);
        }
        let size = self.data.values().map(String::len).chain(self.binary_data.values().map(Vec::len)).sum();
        errors.max_bytes(&FieldPath::ROOT.key(""), size, MAX_DATA_BYTES);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        if old.immutable == Some(true) {
            forbid_once_immutable("immutable", &self.immutable, &old.immutable, errors);
            forbid_once_immutable("data", &self.data, &old.data, errors);
            forbid_once_immutable("binaryData", &self.binary_data, &old.binary_data, errors);
        }
        self.validate(context, errors);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, self.data.len() + self.binary_data.len(), age(&self.metadata, now)]
    }
}

pub(super) fn forbid_once_immutable<T: PartialEq>(field: &str, new: &T, old: &T, errors: &mut FieldErrors) {
    if new != old {
        errors.forbidden(&FieldPath::new(field), "field is immutable when `immutable` is set");
    }
}
