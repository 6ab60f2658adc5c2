//! Small facts about JSON values.

use serde_json::Value;

/// Equality in which `1` and `1.0` are one number.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a == b || (a.is_f64() != b.is_f64() && a.as_f64() == b.as_f64()),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
        }
        _ => a == b,
    }
}

/// What a value is, for a message.
pub(crate) fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

pub(crate) const GO_ESCAPES: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];

/// Appends the JSON that Go writes, which escapes HTML. It matters where JSON is kept in a string and compared.
pub(crate) fn push_go_json(out: &mut String, value: &Value) {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&');
    match value {
        Value::String(text) if text.bytes().all(is_plain) => out.extend(["\"", text, "\""]),
        _ => {
            for character in value.to_string().chars() {
                match character {
                    _ if GO_ESCAPES.contains(&character) => out.push_str(&format!("\\u{:04x}", character as u32)),
                    _ => out.push(character),
                }
            }
        }
    }
}
