//! How much of a device's capacities a request consumes.

use std::collections::BTreeMap;

use kelson_meta::{Quantity, QuantityFormat};
use kelson_table::{Gate, Profile};

use super::offer::{Offer, short_name};
use crate::objects::devices::{Amount, DeviceCapacity, ValidRange};

/// What a request takes of one capacity.
pub struct Share<'a> {
    pub name: &'a str,
    pub total: &'a Quantity,
    /// What the allocated claims have left of it.
    pub left: Quantity,
    pub amount: Quantity,
}

/// A share of each of the device's capacities, unless it lacks one that is wanted or its policy refuses the amount.
pub fn shares<'a>(
    wanted: &BTreeMap<String, Amount>,
    offer: Offer<'a>,
    profile: Profile,
) -> Result<Option<Vec<Share<'a>>>, String> {
    let driver = &offer.slice.spec.driver;
    let mut unmet = BTreeMap::new();
    for (name, amount) in wanted {
        if unmet.insert(short_name(name, driver), &amount.0).is_some() {
            return Err(format!("the capacity {name} is requested both with the driver's domain and without"));
        }
    }
    let share = |(name, capacity): (&'a String, &'a DeviceCapacity)| {
        let (short, total) = (short_name(name, driver), &capacity.value.0);
        let used = offer.usage.and_then(|usage| usage.consumed.get(short));
        let left = used.map_or_else(|| total.clone(), |used| total - used);
        Some(Share { name, total, left, amount: consumed(unmet.remove(short), capacity, profile)? })
    };
    let shares: Option<Vec<_>> = offer.device.capacity.iter().map(share).collect();
    Ok(shares.filter(|_| unmet.is_empty()))
}

/// The wanted amount, rounded up to one that the policy allows.
fn consumed(wanted: Option<&Quantity>, capacity: &DeviceCapacity, profile: Profile) -> Option<Quantity> {
    let policy = capacity.request_policy.as_ref();
    let Some(wanted) = wanted else {
        return Some(policy.and_then(|it| it.default.as_ref()).unwrap_or(&capacity.value).0.clone());
    };
    match policy {
        Some(policy) if let Some(range) = &policy.valid_range => {
            within(wanted, range, profile).filter(|amount| range.max.as_ref().is_none_or(|max| *amount <= max.0))
        }
        Some(policy) if !policy.valid_values.is_empty() => {
            policy.valid_values.iter().map(|it| &it.0).find(|valid| *valid >= wanted).cloned()
        }
        _ => Some(wanted.clone()),
    }
}

fn within(wanted: &Quantity, ValidRange { min, max, step }: &ValidRange, profile: Profile) -> Option<Quantity> {
    let Some(Amount(step)) = step.as_ref().filter(|_| *wanted >= min.0) else {
        return Some(wanted.max(&min.0).clone());
    };
    let is_whole = min.0.is_integer() && step.is_integer() && max.as_ref().is_none_or(|max| max.0.is_integer());
    let in_thousandths = !is_whole && profile.is_on(Gate::DRAFractionalCapacityRange);
    let units = if in_thousandths { Quantity::milli_value } else { Quantity::value };
    let (above, stride) = (units(wanted).abs_diff(units(&min.0)), u64::try_from(units(step)).ok()?);
    let rounded = units(&min.0).checked_add_unsigned(above.checked_next_multiple_of(stride)?)?;
    Some(match in_thousandths {
        true => Quantity::from_milli(rounded, QuantityFormat::DecimalSi),
        false => Quantity::new(rounded, step.format()),
    })
}
