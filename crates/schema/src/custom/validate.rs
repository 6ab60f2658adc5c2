//! Validates a value against the OpenAPI keywords. Test suites match on these messages, so they keep their usual form.

use std::collections::HashMap;
use std::fmt::Display;

use kelson_meta::{FieldError, FieldErrors, FieldPath};
use kelson_table::{Change, Profile};
use serde_json::{Map, Number, Value};

use super::constraints::{Bound, Constraints, Count};
use super::formats::{NumberFormat, checks_numbers};
use super::lists::key_of;
use crate::{ListType, Schema, Type};

const NAMES_LOWER_BOUNDS: Change = Change::since("1.38");

/// Reports each way in which `value` breaks `schema`.
///
/// A part that equals its counterpart in `old` is spared, so that a stricter schema does not freeze older objects.
/// Only the items of a keyed list have counterparts.
pub fn validate(
    value: &Value,
    old: Option<&Value>,
    schema: &Schema,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    if old == Some(value) || errors.is_full() {
        return;
    }
    check_type(value, schema, path, errors);
    if let Some(number) = value.as_number().filter(|_| checks_numbers(profile)) {
        check_range(number, schema, path, errors);
    }
    // In Kubernetes a null never matches, not even a null in the list.
    if !schema.r#enum.is_empty() && (value.is_null() || !schema.r#enum.contains(value)) {
        let show = |allowed: &Value| allowed.as_str().map_or_else(|| allowed.to_string(), str::to_owned);
        let allowed: Vec<String> = schema.r#enum.iter().map(show).collect();
        errors.not_supported(path, value, &allowed.iter().map(String::as_str).collect::<Vec<_>>());
    }
    if let Some(constraints) = schema.constraints.as_deref().filter(|_| !value.is_null()) {
        let mut check = Check { value, constraints, path, profile, errors };
        match value {
            Value::Number(number) => check.number(number),
            Value::String(text) => check.string(text),
            Value::Array(items) => check.size(items.len(), constraints.items, "items"),
            Value::Object(members) => check.object(members, schema),
            Value::Null | Value::Bool(_) => {}
        }
        check.alternatives();
    }
    match value {
        Value::Object(members) => {
            for (name, value) in members {
                if let Some(member) = schema.declared(name) {
                    validate(value, old.and_then(|old| old.get(name)), member, &path.child(name), profile, errors);
                }
            }
        }
        Value::Array(items) => validate_items(items, old, schema, path, profile, errors),
        _ => {}
    }
}

fn validate_items(
    items: &[Value],
    old: Option<&Value>,
    list: &Schema,
    path: &FieldPath,
    profile: Profile,
    errors: &mut FieldErrors,
) {
    let Some(schema) = &list.items else { return };
    let (keys, old) = match (&list.list_type, old) {
        (ListType::Map(keys), Some(Value::Array(old))) => (keys.as_slice(), old.as_slice()),
        _ => Default::default(),
    };
    let counterparts: HashMap<_, _> = old.iter().rev().map(|item| (key_of(item, keys), item)).collect();
    for (item, path) in path.items(items) {
        validate(item, counterparts.get(&key_of(item, keys)).copied(), schema, &path, profile, errors);
    }
}

fn check_type(value: &Value, schema: &Schema, path: &FieldPath, errors: &mut FieldErrors) {
    let (fits, expected) = match schema.r#type {
        Type::Any => return,
        Type::Boolean => (value.is_boolean(), "boolean"),
        Type::Integer => (value.is_i64(), "integer"),
        Type::Number => (value.is_number(), "number"),
        Type::String => (value.is_string(), "string"),
        Type::IntOrString => (value.is_i64() || value.is_string(), "integer,string"),
        Type::Array => (value.is_array(), "array"),
        Type::Object => (value.is_object(), "object"),
    };
    if !(fits || (value.is_null() && schema.nullable)) {
        let found = if value.is_i64() { "integer" } else { crate::normalise::found(value) };
        errors.type_invalid(path, found, format_args!("{path} in body must be of type {expected}: {found:?}"));
    }
}

/// Kubernetes reports this on the whole object, and names the field in the message.
fn check_range(number: &Number, schema: &Schema, path: &FieldPath, errors: &mut FieldErrors) {
    let (fits, expected) = match schema.constraints.as_ref().and_then(|it| it.number_format) {
        Some(NumberFormat::Int32) => {
            (number.as_i64().is_some_and(|it| i32::try_from(it).is_ok()), "integer with format int32")
        }
        Some(NumberFormat::Float) => {
            (number.as_f64().is_some_and(|it| (it as f32).is_finite()), "number with format float")
        }
        None => (number.is_i64() || !matches!(schema.r#type, Type::Integer), "integer"),
    };
    if !fits {
        errors.invalid(&FieldPath::ROOT, "", format_args!("Checked value must be of type {expected} in {path}"));
    }
}

/// The constraints of one schema, held against one value.
struct Check<'a> {
    value: &'a Value,
    constraints: &'a Constraints,
    path: &'a FieldPath<'a>,
    profile: Profile,
    errors: &'a mut FieldErrors,
}

impl Check<'_> {
    fn should(&mut self, what: impl Display) {
        self.errors.invalid(self.path, self.value, format_args!("{} in body should {what}", self.path));
    }

    fn number(&mut self, number: &Number) {
        let Constraints { minimum, maximum, multiple_of, .. } = *self.constraints;
        let float = number.as_f64().unwrap_or_default();
        for (bound, side, sign) in [(minimum, "greater", 1.0), (maximum, "less", -1.0)] {
            let Some(Bound { limit, exclusive }) = bound else { continue };
            let margin = (float - limit) * sign;
            if margin < 0.0 || (exclusive && margin == 0.0) {
                self.should(format_args!("be {side} than {}{limit}", if exclusive { "" } else { "or equal to " }));
            }
        }
        if let Some(factor) = multiple_of.filter(|factor| !is_multiple(number, *factor)) {
            self.should(format_args!("be a multiple of {factor}"));
        }
    }

    fn string(&mut self, text: &str) {
        let Constraints { length, pattern, format, .. } = self.constraints;
        if let Some(max) = length.max.filter(|max| text.len() > *max && text.chars().count() > *max) {
            self.errors.too_long(self.path, max);
        } else if let Some(min) = length.min.filter(|min| text.chars().take(*min).count() < *min) {
            match self.profile.has(NAMES_LOWER_BOUNDS) {
                true => self.errors.too_short(self.path, text, min),
                false => self.should(format_args!("be at least {min} chars long")),
            }
        } else if let Some(pattern) = pattern {
            match pattern.compiled() {
                Ok(compiled) if compiled.is_match(text) => {}
                Ok(_) => self.should(format_args!("match '{}'", pattern.source)),
                Err(why) => self.should(format_args!("match '{}', which is not valid: {why}", pattern.source)),
            }
        }
        if let Some(format) = format.filter(|format| format.refuses(text, self.profile)) {
            let why = format_args!("{} in body must be of type {}: \"{text:.256}\"", self.path, format.name);
            self.errors.type_invalid(self.path, text, why);
        }
    }

    fn object(&mut self, members: &Map<String, Value>, schema: &Schema) {
        let (path, constraints) = (self.path, self.constraints);
        self.size(members.len(), constraints.properties, "properties");
        for name in constraints.required.iter().filter(|name| !members.contains_key(*name)) {
            self.errors.required(&path.child(name), "");
        }
        for name in members.keys().filter(|name| constraints.closed && schema.properties.get(name).is_none()) {
            self.errors.invalid(path, name, format_args!("{} in body is a forbidden property", path.child(name)));
        }
    }

    fn size(&mut self, size: usize, allowed: Count, unit: &str) {
        if let Some(min) = allowed.min.filter(|min| size < *min) {
            let why = format_args!("{} in body should have at least {min} {unit}", self.path);
            match self.profile.has(NAMES_LOWER_BOUNDS) {
                true => self.errors.too_few(self.path, size, min),
                false => self.errors.invalid(self.path, size, why),
            }
        }
        if let Some(max) = allowed.max.filter(|max| size > *max) {
            self.errors.too_many(self.path, size, max);
        }
    }

    fn alternatives(&mut self) {
        let Constraints { all_of, any_of, one_of, not, .. } = self.constraints;
        let failures = self.failures(all_of);
        if !failures.is_empty() {
            self.refuse("must validate all the schemas (allOf)", failures.into_iter().flatten().collect());
        }
        let failures = self.failures(any_of);
        if !any_of.is_empty() && failures.len() == any_of.len() {
            self.refuse("must validate at least one schema (anyOf)", nearest(failures));
        }
        let failures = self.failures(one_of);
        let valid = one_of.len() - failures.len();
        if !one_of.is_empty() && valid != 1 {
            let why = format_args!("must validate one and only one schema (oneOf), but {valid} are valid");
            self.refuse(why, if valid == 0 { nearest(failures) } else { Vec::new() });
        }
        if not.as_deref().is_some_and(|not| self.failures(std::slice::from_ref(not)).is_empty()) {
            self.refuse("must not validate the schema (not)", Vec::new());
        }
    }

    /// The errors of each schema that the value breaks.
    fn failures(&self, schemas: &[Schema]) -> Vec<FieldErrors> {
        let attempt = |schema| {
            let mut errors = FieldErrors::default();
            validate(self.value, None, schema, self.path, self.profile, &mut errors);
            errors
        };
        schemas.iter().map(attempt).filter(|errors| !errors.is_empty()).collect()
    }

    /// Kubernetes reports a failed alternative on the whole object, and names the field in the message.
    fn refuse(&mut self, why: impl Display, causes: Vec<FieldError>) {
        self.errors.invalid(&FieldPath::ROOT, "", format_args!("\"{}\" {why}", self.path));
        self.errors.extend(causes);
    }
}

fn nearest(failures: Vec<FieldErrors>) -> Vec<FieldError> {
    failures.into_iter().min_by_key(FieldErrors::len).into_iter().flatten().collect()
}

fn is_multiple(number: &Number, factor: f64) -> bool {
    if factor <= 0.0 {
        return false;
    }
    if let Some(integer) = number.as_i64().filter(|_| factor.fract() == 0.0) {
        return integer.checked_rem(factor as i64) == Some(0);
    }
    // Decimal fractions are not exact in binary: 0.3 / 0.1 is just under 3.
    let quotient = number.as_f64().unwrap_or_default() / factor;
    (quotient - quotient.round()).abs() <= 1e-9 * quotient.abs()
}
