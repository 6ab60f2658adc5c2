//! What a scalar stands for.

use base64::alphabet::STANDARD;
use base64::engine::{Engine, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;

use crate::tree::whole_number;

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

#[derive(Clone, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    /// Within the range of `i64` or that of `u64`.
    Integer(i128),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// Without a tag, only a plain scalar can be anything but text. Unknown tags make text too.
    pub fn resolve(text: String, tag: Option<&str>, is_plain: bool) -> Result<Self, String> {
        let Some(tag) = tag else {
            return Ok(is_plain.then(|| implied(&text)).flatten().unwrap_or(Self::Text(text)));
        };
        let name = tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default();
        match (name, implied(&text)) {
            ("null", Some(it @ Self::Null))
            | ("bool", Some(it @ Self::Bool(_)))
            | ("int", Some(it @ Self::Integer(_)))
            | ("float", Some(it @ Self::Float(_))) => Ok(it),
            ("float", Some(Self::Integer(whole))) if i64::try_from(whole).is_ok() => Ok(Self::Float(whole as f64)),
            ("timestamp", _) if starts_with_date(&text) => Ok(Self::Text(text)),
            ("null" | "bool" | "int" | "float" | "timestamp", _) => Err(format!("the value is not a !!{name}")),
            ("binary", _) => {
                let bytes = BASE64.decode(text.replace(['\r', '\n'], "")).map_err(|_| "!!binary must be base64")?;
                let replaced = |bytes: &[u8]| "\u{fffd}".repeat(bytes.len());
                Ok(Self::Text(bytes.utf8_chunks().map(|it| it.valid().to_owned() + &replaced(it.invalid())).collect()))
            }
            _ => Ok(Self::Text(text)),
        }
    }

    pub fn into_value(self) -> Result<Value, &'static str> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => flag.into(),
            Self::Integer(whole) => i64::try_from(whole).map_or((whole as f64).into(), Value::from),
            Self::Float(number) if number.is_finite() => whole_number(number).map_or(number.into(), Value::from),
            Self::Float(_) => return Err("a number is not finite; quote it if it is text"),
            Self::Text(text) => text.into(),
        })
    }

    /// JSON has only text for keys.
    pub fn into_key(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(flag) => Some(flag.to_string()),
            Self::Integer(whole) => i64::try_from(whole).ok().map(|whole| whole.to_string()),
            Self::Float(number) => Some(float_key(number as f32)),
            Self::Text(text) => Some(text),
        }
    }
}

/// None for text.
pub(super) fn implied(text: &str) -> Option<Scalar> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Scalar::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Scalar::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        _ => return number(text),
    })
}

/// What overflows is text, such as the commit hash `12e3456`.
fn number(text: &str) -> Option<Scalar> {
    let is_digit = |it: char| it.is_ascii_digit();
    let separates_digits = |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    match text.chars().next()? {
        '0'..='9' | '+' | '-' => {}
        '.' if text.match_indices('_').all(separates_digits) => {}
        _ => return None,
    }
    let text = text.replace('_', "");
    let float = || text.parse().ok().filter(|number: &f64| number.is_finite());
    integer(&text).map(Scalar::Integer).or_else(|| float().map(Scalar::Float))
}

fn integer(text: &str) -> Option<i128> {
    // Go also takes a sign after this one prefix.
    if let Some(whole) = text.strip_prefix("0b").and_then(|digits| i64::from_str_radix(digits, 2).ok()) {
        return Some(whole.into());
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, radix) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&unsigned[2..], 16),
        [b'0', b'o' | b'O', ..] => (&unsigned[2..], 8),
        [b'0', b'b' | b'B', ..] => (&unsigned[2..], 2),
        [b'0', ..] => (unsigned, 8),
        _ => (unsigned, 10),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    let whole = if text.starts_with('-') { -size } else { size };
    (unsigned == text || i64::try_from(whole).is_ok()).then_some(whole)
}

fn starts_with_date(text: &str) -> bool {
    let date = text.split(['T', 't', ' ']).next().unwrap_or_default();
    let parts: Option<Vec<u16>> = date.split('-').map(|part| part.parse().ok()).collect();
    date.find('-') == Some(4) && matches!(parts.as_deref(), Some([_, 1..=12, 1..=31]))
}

/// Go's `%g`, in single precision.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, -4..=5)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
