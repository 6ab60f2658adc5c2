//! ResourceClaim and ResourceClaimTemplate.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Change, Gate};
use kelson_types::resource::v1::{DeviceClaim, DeviceConstraint, DeviceRequest, ResourceClaim, ResourceClaimTemplate};
use serde_json::Value;

use super::claim_status;
use super::shared::{
    Keys, MAX_ENTRIES, validate_amounts, validate_attribute_name, validate_configuration, validate_list,
    validate_one_set, validate_selectors,
};
use super::taints::{default_tolerations, validate_tolerations};
use crate::checks::{Checks, Seen, default_text};
use crate::common::table::{age, join, row};
use crate::common::validate_template_metadata;
use crate::{Column, Context, Profile, Rules, Strategy};

const CHECKS_BOTH_ATTRIBUTES: Change = Change::since("1.37");
const SPEC: FieldPath = FieldPath::new("spec");
const REPORTS_ONLY_THE_CHANGE: Change = Change::since("1.35");
const MAX_ALTERNATIVES: usize = 8;

impl Strategy for ResourceClaim {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::string("State"), Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        default_requests(&mut self.spec.devices);
        for result in self.status.allocation.iter_mut().flat_map(|allocation| &mut allocation.devices.results) {
            default_tolerations(&mut result.tolerations);
        }
    }

    fn prepare_subresource(&mut self, old: &Self, _: &Context) {
        claim_status::prepare(&mut self.status, &old.status);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_devices(&self.spec.devices, &SPEC.child("devices"), context.profile, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        if !context.profile.has(REPORTS_ONLY_THE_CHANGE) {
            self.validate(context, errors);
        }
        errors.unchanged(&SPEC, &self.spec, &old.spec);
    }

    fn validate_status(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        claim_status::validate(self, &old.status, context.profile, errors);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let (is_deleted, is_allocated) = (self.metadata.deletion_timestamp.is_some(), self.status.allocation.is_some());
        let states = [
            ("deleted", is_deleted),
            ("pending", !is_deleted && !is_allocated),
            ("allocated", is_allocated),
            ("reserved", !self.status.reserved_for.is_empty()),
        ];
        let state = join(states.into_iter().filter(|(_, holds)| *holds).map(|(state, _)| state), ",");
        row![self.metadata.name, state, age(&self.metadata, now)]
    }
}

impl Strategy for ResourceClaimTemplate {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::AGE];

    fn set_defaults(&mut self, _: Profile) {
        default_requests(&mut self.spec.spec.devices);
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        validate_template_metadata(&self.spec.metadata, &SPEC.child("metadata"), errors);
        validate_devices(&self.spec.spec.devices, &SPEC.child("spec.devices"), context.profile, errors);
    }

    fn validate_update(&self, old: &Self, context: &Context, errors: &mut FieldErrors) {
        self.validate(context, errors);
        errors.unchanged(&SPEC, &self.spec, &old.spec);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        row![self.metadata.name, age(&self.metadata, now)]
    }
}

fn default_requests(claim: &mut DeviceClaim) {
    for request in &mut claim.requests {
        let exact = request.exactly.iter_mut().map(|it| (&mut it.allocation_mode, &mut it.count, &mut it.tolerations));
        let alternatives =
            request.first_available.iter_mut().map(|it| (&mut it.allocation_mode, &mut it.count, &mut it.tolerations));
        for (mode, count, tolerations) in exact.chain(alternatives) {
            default_tolerations(tolerations);
            default_text(mode, "ExactCount");
            if mode == "ExactCount" && *count == 0 {
                *count = 1;
            }
        }
    }
}

/// The names by which the rest of a claim can refer to its requests: `request` and `request/alternative`.
pub(super) struct RequestNames(Seen<String>);

impl RequestNames {
    pub fn of(claim: &DeviceClaim) -> Self {
        let names = claim.requests.iter().flat_map(|request| {
            // A name that is too long is refused anyway, and must not be copied for each alternative.
            let alternatives = request.first_available.iter().map(|it| format!("{:.64}/{}", request.name, it.name));
            alternatives.chain([request.name.clone()])
        });
        Self(names.collect())
    }

    pub fn validate(&self, name: &String, path: &FieldPath, errors: &mut FieldErrors) {
        if !self.0.contains(name) || name.split('/').any(|part| names::dns_label(part).is_err()) {
            errors.invalid(path, name, "must be the name of a request in the claim, or request/subrequest");
        }
    }

    pub fn validate_each(&self, names: &[String], path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
        let mut seen = Seen::new();
        validate_list(names, MAX_ENTRIES, path, profile, errors, |name, path, errors| {
            self.validate(name, path, errors);
            errors.distinct(path, name, &mut seen);
        });
    }
}

fn validate_devices(claim: &DeviceClaim, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    let mut keys = Keys::named("name", profile);
    validate_list(&claim.requests, MAX_ENTRIES, &path.child("requests"), profile, errors, |request, path, errors| {
        errors.matching(&path.child("name"), &request.name, names::dns_label);
        keys.add(&request.name, path, errors);
        validate_request(request, path, profile, errors);
    });
    let (requests, constraints) = (RequestNames::of(claim), path.child("constraints"));
    validate_list(&claim.constraints, MAX_ENTRIES, &constraints, profile, errors, |constraint, path, errors| {
        requests.validate_each(&constraint.requests, &path.child("requests"), profile, errors);
        validate_constraint(constraint, path, profile, errors);
    });
    validate_list(&claim.config, MAX_ENTRIES, &path.child("config"), profile, errors, |config, path, errors| {
        requests.validate_each(&config.requests, &path.child("requests"), profile, errors);
        validate_configuration(&config.device_configuration, path, errors);
    });
}

fn validate_constraint(constraint: &DeviceConstraint, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    let fields =
        [("matchAttribute", &constraint.match_attribute), ("distinctAttribute", &constraint.distinct_attribute)];
    if fields.iter().all(|(_, attribute)| attribute.is_none()) {
        let path = if profile.is_on(Gate::DRAConsumableCapacity) { *path } else { path.child("matchAttribute") };
        return errors.required(&path, "a constraint needs an attribute");
    }
    let given = fields.into_iter().filter_map(|(field, attribute)| Some((field, attribute.as_ref()?)));
    for (field, attribute) in given.take(if profile.has(CHECKS_BOTH_ATTRIBUTES) { 2 } else { 1 }) {
        let path = path.child(field);
        validate_attribute_name(attribute, &path, profile, errors);
        if !attribute.is_empty() && !attribute.contains('/') {
            errors.invalid(&path, attribute, "must include a domain");
        }
    }
}

fn validate_request(request: &DeviceRequest, path: &FieldPath, profile: Profile, errors: &mut FieldErrors) {
    let (exact, alternatives) = (&request.exactly, &request.first_available);
    validate_one_set(&[("exactly", exact.is_some()), ("firstAvailable", !alternatives.is_empty())], path, errors);
    // An exact request and an alternative have the same fields, in two structs.
    macro_rules! validate_wanted {
        ($it:expr, $path:expr, $errors:expr) => {
            $errors.required_matching(&$path.child("deviceClassName"), &$it.device_class_name, names::dns_subdomain);
            validate_selectors(&$it.selectors, &$path.child("selectors"), profile, $errors);
            validate_count(&$it.allocation_mode, $it.count, &$path, $errors);
            validate_tolerations(&$it.tolerations, &$path.child("tolerations"), $errors);
            if let Some(capacity) = &$it.capacity {
                validate_amounts(&capacity.requests, &$path.child("capacity.requests"), profile, $errors);
            }
        };
    }
    if let Some(exact) = exact {
        validate_wanted!(exact, path.child("exactly"), errors);
    }
    let mut keys = Keys::named("name", profile);
    validate_list(
        alternatives,
        MAX_ALTERNATIVES,
        &path.child("firstAvailable"),
        profile,
        errors,
        |it, path, errors| {
            errors.matching(&path.child("name"), &it.name, names::dns_label);
            keys.add(&it.name, path, errors);
            validate_wanted!(it, *path, errors);
        },
    );
}

fn validate_count(mode: &str, count: i64, path: &FieldPath, errors: &mut FieldErrors) {
    match mode {
        "All" if count != 0 => {
            errors.invalid(&path.child("count"), count, "must not be set when allocationMode is All")
        }
        "ExactCount" if count < 1 => errors.invalid(&path.child("count"), count, "must be greater than zero"),
        "All" | "ExactCount" => {}
        other => errors.not_supported(&path.child("allocationMode"), other, &["All", "ExactCount"]),
    }
}
