//! ControllerRevision.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::apps::v1::ControllerRevision;
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::{self, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const DATA: FieldPath<'static> = FieldPath::new("data");

impl Strategy for ControllerRevision {
    const RULES: Rules = Rules { qualified_finalizers: true, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] =
        &[Column::NAME, Column::string("Controller"), Column::string("Revision"), Column::AGE];

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        errors.at_least(&FieldPath::new("revision"), self.revision, 0);
        if !self.data.is_object() {
            errors.required(&DATA, "must be a JSON object");
        }
    }

    fn validate_update(&self, old: &Self, _: &Context, errors: &mut FieldErrors) {
        errors.at_least(&FieldPath::new("revision"), self.revision, 0);
        if self.data != old.data {
            errors.immutable(&DATA, &self.data);
        }
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let owner = self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true));
        let controller = owner.map(|owner| match owner.api_version.split_once('/') {
            Some((group, _)) => format!("{}.{group}/{}", owner.kind.to_lowercase(), owner.name),
            None => format!("{}/{}", owner.kind.to_lowercase(), owner.name),
        });
        let name = self.metadata.name.as_str();
        row![name, table::or(&controller.unwrap_or_default(), "<none>"), self.revision, table::age(&self.metadata, now)]
    }
}
