//! A pod template as Kubernetes prints it in order to hash it: each field of its Go structs, with its name and type.

use kelson_meta::{Quantity, QuantityFormat};
use kelson_table::{Change, Profile, Version};
use serde_json::{Value, json};

/// A quantity always keeps its text, beside a number for its format, and a huge one counts whole units.
const REWORKED_QUANTITIES: Change = Change::since("1.38");

pub fn of_template(version: Version, template: &Value) -> String {
    format!("(v1.PodTemplateSpec){}", of_struct(version, "v1.PodTemplateSpec", template))
}

fn of_struct(version: Version, name: &str, value: &Value) -> String {
    let converted = match (name, value) {
        ("resource.Quantity", Value::String(text)) => {
            Some(quantity(text, Profile::of(version).has(REWORKED_QUANTITIES)))
        }
        ("intstr.IntOrString", Value::String(_)) => Some(json!({"Type": 1, "StrVal": value})),
        ("intstr.IntOrString", _) => Some(json!({"IntVal": value})),
        _ => None,
    };
    let value = converted.as_ref().unwrap_or(value);
    let fields = kelson_table::template_layout(version, name).map(|line| {
        let mut words = line.split(' ');
        let [key, name, r#type, kind, inner] = std::array::from_fn(|_| words.next().unwrap_or_default());
        format!("{name}:({type}){}", of_field(version, kind, inner, if key == "-" { value } else { &value[key] }))
    });
    format!("{{{}}}", spaced(fields))
}

fn of_field(version: Version, kind: &str, inner: &str, value: &Value) -> String {
    let item = |value: &Value| match value {
        _ if !inner.is_empty() => of_struct(version, inner, value),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    match (kind, value) {
        ("slice", Value::Array(items)) if !items.is_empty() => format!("[{}]", spaced(items.iter().map(item))),
        ("map", Value::Object(members)) if !members.is_empty() => {
            format!("map[{}]", spaced(members.iter().map(|(key, member)| format!("{key}:{}", item(member)))))
        }
        ("slice" | "map", _) | ("ptr", Value::Null) => "<nil>".into(),
        ("string", Value::Null) => String::new(),
        ("bool", Value::Null) => "false".into(),
        (_, Value::Null) if inner.is_empty() => "0".into(),
        _ => item(value),
    }
}

fn spaced(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(" ")
}

/// The private fields that Go gives a quantity when it reads this canonical text.
fn quantity(text: &str, is_reworked: bool) -> Value {
    let parsed = Quantity::parse(text).unwrap_or_default();
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let digits = number.replace('.', "");
    let (length, mantissa) = (digits.trim_start_matches('-').len(), digits.parse::<i64>().unwrap_or_default());
    let (format, format_code) = match parsed.format() {
        QuantityFormat::DecimalExponent => ("DecimalExponent", 1),
        QuantityFormat::BinarySi => ("BinarySI", 2),
        QuantityFormat::DecimalSi => ("DecimalSI", 3),
    };
    let step = |prefixes: &str| suffix.get(..1).and_then(|prefix| prefixes.find(prefix));
    let mut fields = match (parsed.format(), step("KMGTPE")) {
        (QuantityFormat::BinarySi, Some(step)) if length + 3 * step <= 11 => {
            json!({"i": {"value": parsed.value()}, "s": (mantissa % 8 != 0).then_some(text), "Format": format})
        }
        // Any that might not fit 64 bits is held in words of that size.
        (QuantityFormat::BinarySi, _) => {
            let scale = if is_reworked { 0 } else { 9 };
            let units = u128::from(parsed.value().unsigned_abs()) * 10_u128.pow(scale);
            let words = [units as u64, (units >> 64) as u64];
            let unscaled = json!({"neg": parsed.is_negative(), "abs": words[..1 + usize::from(words[1] > 0)]});
            json!({"d": {"Dec": {"unscaled": unscaled, "scale": scale}}, "Format": format})
        }
        _ => {
            let stated = suffix.get(1..).and_then(|exponent| exponent.parse().ok());
            let exponent = stated.or_else(|| step("num kMGTPE").map(|step| 3 * step as i64 - 9)).unwrap_or(0);
            let places = number.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
            json!({"i": {"value": mantissa, "scale": exponent - places}, "s": text, "Format": format})
        }
    };
    if is_reworked {
        fields["s"] = json!({"str": text, "format": format_code});
    }
    fields
}
