//! IPAddress: a claim on the address that is its name.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names, net};
use kelson_types::networking::v1::IPAddress;
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::{age, join, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const PARENT: FieldPath = FieldPath::new("spec.parentRef");

impl Strategy for IPAddress {
    const RULES: Rules = Rules { name: |name| net::parse_ip(name).map(drop), ..Rules::DEFAULT };
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("ParentRef"), Column::AGE];

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let Some(parent) = &self.spec.parent_ref else { return errors.required(&PARENT, "") };
        errors.empty_or_matching(&PARENT.child("group"), &parent.group, names::dns_subdomain);
        errors.required_matching(&PARENT.child("resource"), &parent.resource, names::path_segment);
        errors.required_matching(&PARENT.child("name"), &parent.name, names::path_segment);
        errors.matching(&PARENT.child("namespace"), &parent.namespace, names::path_segment);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.unchanged(&PARENT, &self.spec.parent_ref, &old.spec.parent_ref);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let parent = self.spec.parent_ref.as_ref().map(|parent| {
            let resource = kelson_meta::GroupResource::new(&parent.group, &parent.resource).to_string().to_lowercase();
            join([&resource, &parent.namespace, &parent.name].into_iter().filter(|part| !part.is_empty()), "/")
        });
        row![self.metadata.name, parent.as_deref().unwrap_or("<none>"), age(&self.metadata, now)]
    }
}
