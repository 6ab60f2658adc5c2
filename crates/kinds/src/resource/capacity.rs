//! The amounts in which the capacity of a shared device may be asked for.

use kelson_meta::{FieldErrors, FieldPath, Quantity};
use kelson_table::{Change, Gate};
use kelson_types::resource::v1::{CapacityRequestPolicy, CapacityRequestPolicyRange};

use super::shared::validate_list;
use crate::Profile;
use crate::checks::Seen;

/// A range has no negative amounts, and a default outside it is reported as such, and not on a bound.
const CHECKS_EACH_AMOUNT: Change = Change::since("1.37");
const MAX_VALID_VALUES: usize = 10;
const ABOVE_CAPACITY: &str = "must not be more than the capacity";

pub(super) fn validate_request_policy(
    policy: &CapacityRequestPolicy,
    capacity: &Quantity,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    match (&policy.default, policy.valid_values.as_slice(), &policy.valid_range) {
        (_, [], None) => {}
        (_, [_, ..], Some(_)) => errors.forbidden(path, "set only one of validValues and validRange"),
        (None, ..) => errors.required(&path.child("default"), "validValues and validRange need it"),
        (Some(default), _, Some(range)) => {
            validate_range(range, default, capacity, &path.child("validRange"), profile, errors);
        }
        (Some(default), values, None) => {
            validate_values(values, default, capacity, &path.child("validValues"), profile, errors);
        }
    }
}

/// In thousandths. Without fractions, an amount counts as the next whole number.
fn counted(amount: &Quantity, profile: Profile) -> i128 {
    if profile.is_on(Gate::DRAFractionalCapacityRange) && !amount.is_integer() {
        amount.milli_value().into()
    } else {
        i128::from(amount.value()) * 1000
    }
}

fn validate_values(
    values: &[Quantity],
    default: &Quantity,
    capacity: &Quantity,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    let (mut seen, mut previous) = (Seen::new(), None);
    validate_list(values, MAX_VALID_VALUES, path, profile, errors, |value, path, errors| {
        if previous.replace(value).is_some_and(|previous| previous > value) {
            errors.invalid(path, value, "the values must be in ascending order");
        }
        if value > capacity {
            errors.invalid(path, value, ABOVE_CAPACITY);
        }
        if !seen.insert(counted(value, profile)) {
            errors.duplicate(path, value);
        }
    });
    if !values.contains(default) || values.len() > MAX_VALID_VALUES {
        errors.invalid(path, default, format_args!("the default must be one of at most {MAX_VALID_VALUES} values"));
    }
}

fn validate_range(
    range: &CapacityRequestPolicyRange,
    default: &Quantity,
    capacity: &Quantity,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    let Some(min) = &range.min else { return errors.required(&path.child("min"), "") };
    let mut refuse_if = |is_wrong: bool, field: &str, value: &Quantity, why: &str| {
        if is_wrong {
            errors.invalid(&path.child(field), value, why);
        }
    };
    let amounts =
        [("min", Some(min)), ("max", range.max.as_ref()), ("step", range.step.as_ref()), ("default", Some(default))];
    if profile.is_on(Gate::DRAFractionalCapacityRange) {
        let has_fractions = amounts.iter().any(|(_, amount)| amount.is_some_and(|it| !it.is_integer()));
        for (field, amount) in amounts.into_iter().filter_map(|(field, amount)| Some((field, amount?))) {
            let mut rounded = amount.clone();
            rounded.round_up_to_milli();
            refuse_if(rounded != *amount, field, amount, "must be a whole number of thousandths");
            let overflows = has_fractions && amount.value() > i64::MAX / 1000;
            refuse_if(overflows, field, amount, "is too large for a range with fractions");
        }
    }
    let checks_each = profile.has(CHECKS_EACH_AMOUNT);
    let [low, high] = if checks_each { ["default"; 2] } else { ["min", "max"] };
    refuse_if(min > capacity || (checks_each && min.is_negative()), "min", min, "must be from 0 to the capacity");
    refuse_if(default < min, low, default, "the default must not be less than min");
    if let Some(max) = &range.max {
        refuse_if(max < min || max > capacity, "max", max, "must be from min to the capacity");
        refuse_if(default > max, high, default, "the default must not be more than max");
    }
    if let Some(step) = &range.step {
        refuse_if(checks_each && !step.is_positive(), "step", step, "must be greater than 0");
        refuse_if(min + step > *capacity, "step", step, "one step above min must not be more than the capacity");
        let is_reached = |amount: &Quantity| {
            let distance = counted(amount, profile) - counted(min, profile);
            (checks_each && amount < min) || distance.checked_rem(counted(step, profile)) == Some(0)
        };
        let is_even = range.max.iter().chain([default]).all(is_reached);
        refuse_if(!is_even, "step", step, "the default and max must be a whole number of steps above min");
    }
}
