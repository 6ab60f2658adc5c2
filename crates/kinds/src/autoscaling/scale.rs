//! Scale: never stored, but read from and written to the replicas of another object.

use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_types::autoscaling::v1::Scale;
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::{self, row};
use crate::workload::SPEC;
use crate::{Column, Context, Profile, Strategy};

impl Strategy for Scale {
    const COLUMNS: &'static [Column] =
        &[Column::string("Name"), Column::integer("Desired"), Column::integer("Available"), Column::AGE];

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        errors.at_least(&SPEC.child("replicas"), self.spec.replicas, 0);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let name = self.metadata.name.as_str();
        row![name, self.spec.replicas, self.status.replicas, table::age(&self.metadata, now)]
    }
}
