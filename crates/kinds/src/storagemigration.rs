//! storagemigration.k8s.io: StorageVersionMigration, a request to write every object of a resource again.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, GroupResource, names};
use kelson_types::storagemigration::v1::{StorageVersionMigration, StorageVersionMigrationStatus as Status};
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::row;
use crate::common::validate_conditions;
use crate::{Column, Context, Profile, Registration, Rules, Strategy};

pub const KINDS: &[Registration] =
    &[Registration::of::<StorageVersionMigration>("storagemigration.k8s.io/v1", "StorageVersionMigration")];

const RESOURCE: FieldPath = FieldPath::new("spec.resource");
const CONDITIONS: FieldPath = FieldPath::new("status.conditions");
const REVISION: FieldPath = FieldPath::new("status.resourceVersion");
const ENDS: [&str; 2] = ["Succeeded", "Failed"];
const STATES: [&str; 3] = ["Running", "Succeeded", "Failed"];

impl Strategy for StorageVersionMigration {
    const RULES: Rules = Rules { unconditional_update: false, ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::string("Name"), Column::string("Resource"), Column::string("Status")];

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let resource = &self.spec.resource;
        errors.required_matching(&RESOURCE.child("resource"), &resource.resource, names::dns_1035_label);
        errors.empty_or_matching(&RESOURCE.child("group"), &resource.group, names::dns_subdomain);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.unchanged(&FieldPath::new("spec"), &self.spec, &old.spec);
    }

    fn validate_status(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        let (new, old) = (&self.status, &old.status);
        errors.empty_or_matching(&REVISION, &new.resource_version, |text| {
            let is_revision = !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
            is_revision.then_some(()).ok_or("must be a positive whole number with no leading zero")
        });
        if !old.resource_version.is_empty() {
            errors.unchanged(&REVISION, &new.resource_version, &old.resource_version);
        }
        validate_conditions(&new.conditions, &CONDITIONS, context.profile, errors);
        if ENDS.iter().all(|end| holds(new, end)) {
            errors.invalid(&CONDITIONS, ENDS, "only one of Succeeded and Failed may be true");
        }
        for end in ENDS.into_iter().filter(|end| holds(old, end) && !holds(new, end)) {
            errors.invalid(&CONDITIONS, end, "this condition stays true once it is true");
        }
    }

    fn cells(&self, _: Timestamp, _: Profile) -> Vec<Value> {
        let resource = GroupResource::new(&self.spec.resource.group, &self.spec.resource.resource);
        let state = STATES.into_iter().find(|state| holds(&self.status, state));
        row![self.metadata.name, resource.to_string(), state.unwrap_or("Unknown")]
    }
}

fn holds(status: &Status, kind: &str) -> bool {
    status.conditions.iter().any(|condition| condition.r#type == kind && condition.status == "True")
}
