//! YAML 1.1, as Kubernetes reads and writes it.

use std::ops::Range;

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Error, Options};

use crate::limits::{Allowance, MAX_DEPTH};
use crate::tree::{self, Dialect};
use crate::{DecodeError, EncodeError, Parsed, json};

/// The parser's frames are large enough for the deepest allowed document to overflow an ordinary thread's stack.
const PARSER_STACK: usize = 32 << 20;

const MAX_REREAD_BYTES: usize = 4 << 20;

/// Reads the first document.
pub fn parse(body: &[u8]) -> Result<Parsed, DecodeError> {
    let text = str::from_utf8(body).map_err(failure)?;
    // Apply bodies are mostly JSON, which parses many times faster.
    if text.trim_start().starts_with('{')
        && let Ok(parsed) = json::parse_within(body, Dialect::Yaml, &mut Allowance::for_body(body), 0)
    {
        return Ok(parsed);
    }
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, || read(text));
        parser.map_err(failure)?.join().map_err(|_| failure("the parser failed"))?
    })
}

/// A commit hash such as `12e3456` is a string to Kubernetes, but the parser stops at it as an infinite number and
/// cannot resume. So it is quoted and the text read again.
fn read(text: &str) -> Result<Parsed, DecodeError> {
    let mut text = text.to_owned();
    let mut rereads = MAX_REREAD_BYTES / text.len().max(4096);
    loop {
        let error = match first_document(&text) {
            Ok(parsed) => return Ok(parsed),
            Err(error) => error,
        };
        let Some(number) = overflowing_number(&error, &text).filter(|_| rereads > 0) else {
            return Err(failure(error));
        };
        text.insert(number.end, '"');
        text.insert(number.start, '"');
        rereads -= 1;
    }
}

fn overflowing_number(error: &Error, text: &str) -> Option<Range<usize>> {
    let Error::NonFiniteFloat { value, location } = error else { return None };
    let start = usize::try_from(location.span().byte_offset()?).ok()?;
    let range = start..start.checked_add(value.len())?;
    (value.contains(['e', 'E']) && text.get(range.clone())? == value).then_some(range)
}

fn first_document(text: &str) -> Result<Parsed, Error> {
    let mut first = None;
    let outcome = serde_saphyr::with_deserializer_from_str_with_options(text, options(), |source| {
        first = Some(tree::build(source, Dialect::Yaml, &mut Allowance::for_body(text.as_bytes()), 0)?);
        Ok(())
    });
    match outcome {
        Ok(()) | Err(Error::MultipleDocuments { .. }) => first.ok_or_else(|| serde::de::Error::custom("it is empty")),
        Err(error) => Err(error),
    }
}

fn failure(cause: impl ToString) -> DecodeError {
    DecodeError::new("YAML", cause)
}

fn options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            // One more than the limit, so that the tree's own check speaks first.
            max_depth: MAX_DEPTH + 1,
            flow_nesting_limit: MAX_DEPTH + 1,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 100_000 },
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        legacy_octal_numbers: true,
        with_snippet: false,
    }
}

/// Quotes every string that a YAML 1.1 reader would take for something else.
pub fn to_vec(value: &Value) -> Result<Vec<u8>, EncodeError> {
    let options = serde_saphyr::ser_options! { compact_list_indent: true };
    let text = serde_saphyr::to_string_with_options(value, options).map_err(|why| EncodeError(why.to_string()))?;
    Ok(text.into_bytes())
}
