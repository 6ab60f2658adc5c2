//! YAML as Kubernetes reads it: the syntax of libyaml, and the types of Go's YAML 1.1 package.

mod compose;
mod events;
mod scalar;
mod write;

use std::borrow::Cow;

use serde_json::Value;
use serde_json::value::RawValue;

use self::compose::Composer;
pub use self::write::to_vec;
use crate::limits::Allowance;
use crate::tree::Dialect;
use crate::{DecodeError, Parsed, json};

/// Reads the first document. An empty one is null.
pub fn parse(file: &[u8]) -> Result<Parsed, DecodeError> {
    read(&decode(file)?, false)
}

/// As [`parse`], but with repeated keys as Kubernetes' field validation has them. Each is a remark with its line, and a key
/// that overrides a merged one counts too.
pub fn parse_request(body: &[u8]) -> Result<Parsed, DecodeError> {
    read(&decode(body)?, true)
}

/// Reads a file of YAML documents, or of JSON values one after another. Each comes with the number of its first line.
pub fn parse_stream(file: &[u8]) -> Result<Vec<(u64, Parsed)>, DecodeError> {
    // Files that were joined together have a byte order mark at each seam.
    let text = decode(file)?.replace("\n\u{feff}", "\n");
    if let Some(values) = json_stream(&text) {
        return Ok(values);
    }
    let mut composer = Composer::new(&text, false).map_err(failure)?;
    std::iter::from_fn(|| composer.document().transpose()).collect::<Result<_, _>>().map_err(failure)
}

fn json_stream(text: &str) -> Option<Vec<(u64, Parsed)>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let (mut found, mut allowance, mut line, mut counted) = (Vec::new(), Allowance::for_body(text.as_bytes()), 1, 0);
    while let Some(value) = values.next() {
        let value = value.ok()?.get();
        let start = values.byte_offset() - value.len();
        line += text[counted..start].matches('\n').count() as u64;
        counted = start;
        found.push((line, json::parse_within(value.as_bytes(), Dialect::Yaml, &mut allowance, 0).ok()?));
    }
    Some(found)
}

/// The text of UTF-8, or of UTF-16 that starts with a byte order mark.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        return Err(failure(format_args!("line {line} is not valid {}; save it as UTF-8", encoding.name())));
    }
    Ok(text)
}

fn read(text: &str, is_request: bool) -> Result<Parsed, DecodeError> {
    // Apply bodies are mostly JSON, which parses many times faster, but tells no lines.
    if text.trim_start().starts_with('{')
        && let Ok(parsed) =
            json::parse_within(text.as_bytes(), Dialect::Yaml, &mut Allowance::for_body(text.as_bytes()), 0)
        && (parsed.duplicates.is_empty() || !is_request)
    {
        return Ok(parsed);
    }
    let first = Composer::new(text, is_request).and_then(|mut composer| composer.document()).map_err(failure)?;
    Ok(first.map_or(Parsed { value: Value::Null, duplicates: Vec::new() }, |(_, parsed)| parsed))
}

fn failure(cause: impl ToString) -> DecodeError {
    DecodeError::new("YAML", cause)
}
