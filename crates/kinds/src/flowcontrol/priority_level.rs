//! PriorityLevelConfiguration.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::Change;
use kelson_types::Json;
use kelson_types::flowcontrol::v1::{
    LimitedPriorityLevelConfiguration, PriorityLevelConfiguration, PriorityLevelConfigurationSpec, QueuingConfiguration,
};
use serde_json::Value;

use super::bootstrap::{fixed_spec, priority_levels};
use super::{EXEMPT, SPEC, refuse_changed_fixed_spec, validate_condition_types};
use crate::checks::Checks;
use crate::common::table::{age, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const REQUIRES_TYPE: Change = Change::since("1.36");
const FORBIDS_MEMBERS_OF_UNKNOWN_TYPE: Change = Change::since("1.37");
const MAX_QUEUES: i64 = 10_000_000;
/// A hand of queues is dealt from this many bits of a request's hash.
const MAX_HAND_BITS: f64 = 60.0;

impl Strategy for PriorityLevelConfiguration {
    const RULES: Rules = super::RULES;
    const COLUMNS: &'static [Column] = &[
        Column::NAME,
        Column::string("Type"),
        Column::string("NominalConcurrencyShares"),
        Column::string("Queues"),
        Column::string("HandSize"),
        Column::string("QueueLengthLimit"),
        Column::AGE,
    ];

    fn set_defaults(&mut self, _: Profile) {
        if let Some(exempt) = &mut self.spec.exempt {
            exempt.nominal_concurrency_shares.get_or_insert(0);
            exempt.lendable_percent.get_or_insert(0);
        }
        let Some(limited) = &mut self.spec.limited else { return };
        limited.nominal_concurrency_shares.get_or_insert(30);
        limited.lendable_percent.get_or_insert(0);
        if let Some(QueuingConfiguration { queues, hand_size, queue_length_limit }) =
            limited.limit_response.queuing.as_deref_mut()
        {
            for (number, default) in [(queues, 64), (hand_size, 8), (queue_length_limit, 50)] {
                *number = if *number == 0 { default } else { *number };
            }
        }
    }

    fn validate(&self, context: &Context, errors: &mut FieldErrors) {
        let (name, spec) = (self.metadata.name.as_str(), &self.spec);
        if (name == EXEMPT) != (spec.r#type == "Exempt") {
            errors.invalid(
                &SPEC.child("type"),
                &spec.r#type,
                "must be Exempt for the level called exempt, and for no other",
            );
        }
        match spec.r#type.as_str() {
            "Exempt" => validate_exempt(spec, errors),
            "Limited" => {
                if spec.exempt.is_some() {
                    errors.forbidden(&SPEC.child("exempt"), "is only for the type Exempt");
                }
                match &spec.limited {
                    Some(limited) => validate_limited(limited, &SPEC.child("limited"), context.profile, errors),
                    None => errors.required(&SPEC.child("limited"), "the type Limited needs it"),
                }
            }
            other => {
                let members = [("exempt", spec.exempt.is_some()), ("limited", spec.limited.is_some())];
                refuse_type(other, &["Exempt", "Limited"], &members, &SPEC, context.profile, errors);
            }
        }
        let fixed = fixed_spec(name, priority_levels).map(PriorityLevelConfigurationSpec::from_value);
        // The exempt level's shares are an administrator's to set.
        if fixed.is_some_and(|fixed| fixed.r#type != spec.r#type || fixed.limited != spec.limited) {
            refuse_changed_fixed_spec(name, errors);
        }
    }

    fn validate_status(&self, _: &Self, _: &Context, errors: &mut FieldErrors) {
        validate_condition_types(self.status.conditions.iter().map(|condition| &condition.r#type), errors);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let cell = |number: Option<i32>| number.map_or_else(|| Value::from("<none>"), Value::from);
        let limited = self.spec.limited.as_ref();
        let queuing = limited.and_then(|limited| limited.limit_response.queuing.as_ref());
        row![
            self.metadata.name,
            self.spec.r#type,
            cell(limited.and_then(|limited| limited.nominal_concurrency_shares)),
            cell(queuing.map(|queuing| queuing.queues)),
            cell(queuing.map(|queuing| queuing.hand_size)),
            cell(queuing.map(|queuing| queuing.queue_length_limit)),
            age(&self.metadata, now),
        ]
    }
}

/// `members` says of each field that goes with a known type whether it is set.
fn refuse_type(
    name: &str,
    known: &[&str],
    members: &[(&str, bool)],
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    if !profile.has(REQUIRES_TYPE) {
        return errors.not_supported(&path.child("type"), name, known);
    }
    errors.required_one_of(&path.child("type"), name, known);
    for (member, _) in members.iter().filter(|(_, is_set)| *is_set && profile.has(FORBIDS_MEMBERS_OF_UNKNOWN_TYPE)) {
        errors.forbidden(&path.child(member), "does not go with this type");
    }
}

fn validate_exempt(spec: &PriorityLevelConfigurationSpec, errors: &mut FieldErrors) {
    if spec.limited.is_some() {
        errors.forbidden(&SPEC.child("limited"), "is only for the type Limited");
    }
    if let Some(exempt) = &spec.exempt {
        errors.at_least(&SPEC.child("exempt.nominalConcurrencyShares"), exempt.nominal_concurrency_shares, 0);
        errors.within(&SPEC.child("exempt.lendablePercent"), exempt.lendable_percent, 0..=100);
    }
}

fn validate_limited(
    limited: &LimitedPriorityLevelConfiguration,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    errors.at_least(&path.child("nominalConcurrencyShares"), limited.nominal_concurrency_shares, 0);
    errors.within(&path.child("lendablePercent"), limited.lendable_percent, 0..=100);
    errors.at_least(&path.child("borrowingLimitPercent"), limited.borrowing_limit_percent, 0);
    let (response, path) = (&limited.limit_response, path.child("limitResponse"));
    match (response.r#type.as_str(), &response.queuing) {
        ("Reject", None) => {}
        ("Reject", Some(_)) => errors.forbidden(&path.child("queuing"), "is only for the type Queue"),
        ("Queue", None) => errors.required(&path.child("queuing"), "the type Queue needs it"),
        ("Queue", Some(queuing)) => validate_queuing(queuing, &path.child("queuing"), errors),
        (other, queuing) => {
            refuse_type(other, &["Queue", "Reject"], &[("queuing", queuing.is_some())], &path, profile, errors)
        }
    }
}

fn validate_queuing(queuing: &QueuingConfiguration, path: &FieldPath, errors: &mut FieldErrors) {
    errors.at_least(&path.child("queueLengthLimit"), queuing.queue_length_limit, 1);
    errors.within(&path.child("queues"), queuing.queues, 1..=MAX_QUEUES);
    let bits = f64::from(queuing.queues).log2() * f64::from(queuing.hand_size);
    if errors.within(&path.child("handSize"), queuing.hand_size, 1..=queuing.queues.into()) && bits > MAX_HAND_BITS {
        let why = format_args!("handSize × log2(queues) must be at most {MAX_HAND_BITS}");
        errors.invalid(&path.child("handSize"), queuing.hand_size, why);
    }
}
