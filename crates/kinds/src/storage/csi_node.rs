//! CSINode.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Change, Gate};
use kelson_types::Json;
use kelson_types::storage::v1::{CSINode, CSINodeDriver};
use serde_json::Value;

use crate::checks::{Checks, Seen};
use crate::common::table::{age, row};
use crate::pod_spec::validate_csi_driver_name;
use crate::{Column, Context, Profile, Rules, Strategy};

const HAS_STATUS: Change = Change::since("1.37");
const MAX_NODE_ID_BYTES: usize = 256;

impl Strategy for CSINode {
    const RULES: Rules = Rules { unconditional_update: false, delete_returns_object: true, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::integer("Drivers"), Column::AGE];

    fn set_defaults(&mut self, profile: Profile) {
        if profile.has(HAS_STATUS) {
            self.status.get_or_insert_default();
        }
    }

    /// The write path has cleared the status by now.
    fn prepare_create(&mut self, context: &Context) {
        self.set_defaults(context.profile);
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let mut names = Seen::new();
        for (driver, path) in FieldPath::new("spec.drivers").items(&self.spec.drivers) {
            errors.distinct(&path.child("name"), &driver.name, &mut names);
            validate_driver(driver, &path, errors);
        }
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        let before: BTreeMap<_, _> = old.spec.drivers.iter().map(|driver| (&driver.name, driver)).collect();
        let is_count_free = context.profile.is_on(Gate::MutableCSINodeAllocatableCount);
        for driver in &self.spec.drivers {
            let Some(before) = before.get(&driver.name) else { continue };
            if (&before.node_id, &before.topology_keys) != (&driver.node_id, &driver.topology_keys)
                || (before.allocatable != driver.allocatable && !is_count_free)
            {
                errors.immutable(&FieldPath::new("spec.drivers"), driver.to_value());
            }
        }
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, self.spec.drivers.len(), age(&self.metadata, now)]
    }
}

fn validate_driver(driver: &CSINodeDriver, path: &FieldPath, errors: &mut FieldErrors) {
    validate_csi_driver_name(&driver.name, &path.child("name"), errors);
    errors.non_empty(&path.child("nodeID"), &driver.node_id);
    if driver.node_id.len() > MAX_NODE_ID_BYTES {
        let why = format_args!("must be no more than {MAX_NODE_ID_BYTES} characters");
        errors.invalid(&path.child("nodeID"), &driver.node_id, why);
    }
    errors.at_least(&path.child("allocatable.count"), driver.allocatable.as_ref().and_then(|it| it.count), 0);
    let mut keys = Seen::new();
    for key in &driver.topology_keys {
        errors.non_empty(path, key);
        errors.distinct(path, key, &mut keys);
        errors.matching(path, key, names::qualified_name);
    }
}
