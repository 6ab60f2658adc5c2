//! Strict reading: a misspelt field in a file about security must not pass for an absent one.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use jiff::SignedDuration;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub type Result<T, E = String> = std::result::Result<T, E>;

/// The versions in which the files for authentication and authorization have the same form.
pub(crate) const VERSIONS: &[&str] =
    &["apiserver.config.k8s.io/v1", "apiserver.config.k8s.io/v1beta1", "apiserver.config.k8s.io/v1alpha1"];

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|why| format!("cannot read {}: {why}", path.display()))
}

/// YAML or JSON. A field that is `null` counts as absent.
pub fn parse(file: &[u8]) -> Result<Value> {
    let mut parsed = kelson_codec::yaml::parse(file).map_err(|why| why.to_string())?;
    if let Some(field) = parsed.duplicates.first() {
        return Err(format!("{field} is given twice"));
    }
    drop_nulls(&mut parsed.value);
    Ok(parsed.value)
}

/// For a file with keys or tokens, which the parser's own complaint might quote.
pub fn parse_secret(file: &[u8]) -> Result<Value> {
    parse(file).map_err(|why| if why.ends_with("given twice") { why } else { "it is not valid YAML or JSON".into() })
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// Checks and takes out `kind` and `apiVersion`. The first of `versions` is the one to recommend.
pub fn of_kind(mut tree: Value, kind: &str, versions: &[&str]) -> Result<Value> {
    let mut take = |field| tree.as_object_mut().and_then(|fields| fields.remove(field)).unwrap_or_default();
    let (found, version) = (take("kind"), take("apiVersion"));
    require(found == kind, "kind", format_args!("must be {kind}"))?;
    require(versions.iter().any(|it| version == *it), "apiVersion", format_args!("must be {}", versions[0]))?;
    Ok(tree)
}

pub fn decode<T: DeserializeOwned>(tree: Value) -> Result<T> {
    serde_path_to_error::deserialize(tree).map_err(|error| {
        let why = error.inner().to_string();
        // serde quotes the value that it did not expect.
        let expected = why.rsplit_once(", expected ").filter(|_| why.starts_with("invalid "));
        let why = match expected.map(|(_, expected)| expected) {
            Some(expected) if expected.starts_with("struct ") => "must be a mapping".into(),
            Some("a sequence") => "must be a list".into(),
            Some("u32" | "u64" | "usize") => "must be a whole number that is not negative".into(),
            Some("i32" | "i64") => "must be a whole number".into(),
            Some(expected) => format!("must be {expected}"),
            None => why.clone(),
        };
        if error.path().iter().next().is_none() { why } else { format!("{}: {why}", error.path()) }
    })
}

pub fn require(holds: bool, field: impl Display, why: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(format!("{field}: {why}")) }
}

/// For `map_err`: the error is about this field.
pub fn at<E: Display>(field: impl Display) -> impl FnOnce(E) -> String {
    move |why| format!("{field}: {why}")
}

/// For `map_err`: the error is about a field within this one.
pub fn within(field: impl Display) -> impl FnOnce(String) -> String {
    move |why| format!("{field}.{why}")
}

/// Converts each item of the list `field`.
pub fn each<A, B>(field: &str, items: Vec<A>, mut convert: impl FnMut(A) -> Result<B>) -> Result<Vec<B>> {
    let convert = |(index, item)| convert(item).map_err(within(format_args!("{field}[{index}]")));
    items.into_iter().enumerate().map(convert).collect()
}

/// As Go writes one. It may be zero.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() };
    // Go's own longest, which no deadline overflows with.
    let fits = |it: &SignedDuration| !it.is_negative() && it.as_nanos() <= i64::MAX.into();
    parsed.filter(fits).map(SignedDuration::unsigned_abs).ok_or("must be a duration such as 30s or 5m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, serde::Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Sample {
        list: Vec<Sample>,
        count: u32,
    }

    #[test]
    fn a_mistake_is_named_by_its_path_and_never_quoted() {
        let cases = [
            ("list: [{count: hunter2}]", "list[0].count: must be a whole number that is not negative"),
            ("list: hunter2", "list: must be a list"),
            ("hunter2", "must be a mapping"),
            ("list: [{cuont: 1}]", "list[0].cuont: unknown field `cuont`, expected `list` or `count`"),
            ("{count: 1, count: 2}", "count is given twice"),
        ];
        for (text, expected) in cases {
            assert_eq!(parse(text.as_bytes()).and_then(decode::<Sample>).unwrap_err(), expected);
        }
        assert_eq!(parse("\u{feff}list:\r\ncount: 2\r\n".as_bytes()).and_then(decode::<Sample>).unwrap().count, 2);
    }
}
