//! LimitRange.

use kelson_meta::{FieldErrors, FieldPath, Quantity, names};
use kelson_types::core::v1::{LimitRange, LimitRangeItem};

use super::resource_names::validate_any_resource_name;
use crate::checks::{Checks, Seen};
use crate::pod_spec::{ResourceList, is_huge_pages, is_native, round_up, validate_resource_name};
use crate::{Context, Profile, Rules, Strategy};

impl Strategy for LimitRange {
    const RULES: Rules = Rules { create_on_update: true, ..Rules::DEFAULT };

    fn set_defaults(&mut self, _: Profile) {
        for item in &mut self.spec.limits {
            let LimitRangeItem { r#type, max, min, default, default_request, max_limit_request_ratio } = item;
            if r#type == "Container" {
                fill_gaps(default, max);
                fill_gaps(default_request, default);
                fill_gaps(default_request, min);
            }
            [max, min, default, default_request, max_limit_request_ratio].into_iter().for_each(round_up);
        }
    }

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let mut types = Seen::new();
        for (item, path) in FieldPath::new("spec.limits").items(&self.spec.limits) {
            errors.matching(&path.child("type"), &item.r#type, limit_type);
            errors.distinct(&path.child("type"), &item.r#type, &mut types);
            validate_item(item, &path, errors);
        }
    }
}

fn fill_gaps(list: &mut ResourceList, from: &ResourceList) {
    for (name, amount) in from {
        list.entry(name.clone()).or_insert_with(|| amount.clone());
    }
}

fn limit_type(name: &str) -> names::Verdict {
    match name {
        "Pod" | "Container" | "PersistentVolumeClaim" => Ok(()),
        _ if name.contains('/') => names::qualified_name(name),
        _ => Err("must be Pod, Container, PersistentVolumeClaim or a name with a domain"),
    }
}

fn validate_item(item: &LimitRangeItem, path: &FieldPath, errors: &mut FieldErrors) {
    let is_compute = matches!(item.r#type.as_str(), "Pod" | "Container");
    let validate_name = if is_compute { validate_resource_name } else { validate_any_resource_name };
    let lists = [
        ("max", &item.max),
        ("min", &item.min),
        ("default", &item.default),
        ("defaultRequest", &item.default_request),
        ("maxLimitRequestRatio", &item.max_limit_request_ratio),
    ];
    let mut resources = Seen::new();
    for (field, list) in lists {
        if item.r#type == "Pod" && field.starts_with("default") && !list.is_empty() {
            errors.forbidden(&path.child(field), "only containers have defaults, not the type Pod");
            continue;
        }
        for name in list.keys() {
            validate_name(name, &path.child(field).key(name), errors);
            if resources.insert(name) {
                validate_bounds(item, name, path, errors);
            }
        }
    }
    if item.r#type == "PersistentVolumeClaim" && !item.min.contains_key("storage") && !item.max.contains_key("storage")
    {
        errors.required(&path.child("limits"), "set min.storage or max.storage");
    }
}

/// One resource's amounts must rise in the order min, defaultRequest, default, max.
fn validate_bounds(item: &LimitRangeItem, name: &str, path: &FieldPath, errors: &mut FieldErrors) {
    let has_defaults = item.r#type != "Pod";
    let min = ("min", item.min.get(name));
    let request = ("defaultRequest", item.default_request.get(name).filter(|_| has_defaults));
    let limit = ("default", item.default.get(name).filter(|_| has_defaults));
    let max = ("max", item.max.get(name));
    let orders = [
        (min, max, min),
        (min, request, request),
        (request, max, request),
        (request, limit, request),
        (min, limit, limit),
        (limit, max, limit),
    ];
    for (lower, upper, (blamed, amount)) in orders {
        if let Some((low, high)) = lower.1.zip(upper.1).filter(|(low, high)| low > high) {
            let why = format_args!("{} value {low} is greater than {} value {high}", lower.0, upper.0);
            errors.invalid(&path.child(blamed).key(name), amount, why);
        }
    }
    let can_overcommit = is_native(name) && !is_huge_pages(name);
    if !can_overcommit && request.1.zip(limit.1).is_some_and(|(request, limit)| request != limit) {
        let why = "must equal the default, since this resource cannot be overcommitted";
        errors.invalid(&path.child("defaultRequest").key(name), request.1, why);
    }

    let Some(ratio) = item.max_limit_request_ratio.get(name) else { return };
    let ratios = path.child("maxLimitRequestRatio");
    if *ratio < Quantity::from(1) {
        errors.invalid(&ratios.key(name), ratio, "must be at least 1");
    }
    if min.1.zip(max.1).is_some_and(|(min, max)| ratio.as_f64() > max.milli_value() as f64 / min.milli_value() as f64) {
        errors.invalid(&ratios.key(name), ratio, "must not be above max divided by min");
    }
}
