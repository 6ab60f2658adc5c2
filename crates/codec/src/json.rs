//! JSON from a client.

use std::borrow::Cow;

use crate::limits::Allowance;
pub use crate::locate::appearances;
use crate::tree::{self, Dialect};
use crate::{DecodeError, Parsed};

/// Bytes that are not UTF-8 become U+FFFD, as in Kubernetes.
pub fn parse(body: &[u8]) -> Result<Parsed, DecodeError> {
    if body.trim_ascii().is_empty() {
        return Err(DecodeError::new("JSON", "it is empty"));
    }
    parse_within(body, Dialect::Json, &mut Allowance::for_body(body), 0).map_err(|why| DecodeError::new("JSON", why))
}

pub(crate) fn parse_within(
    body: &[u8],
    dialect: Dialect,
    allowance: &mut Allowance,
    depth: usize,
) -> Result<Parsed, serde_json::Error> {
    // The lossy conversion checks valid text far more slowly.
    let text = str::from_utf8(body).map_or_else(|_| String::from_utf8_lossy(body), Cow::Borrowed);
    let mut source = serde_json::Deserializer::from_str(&text);
    source.disable_recursion_limit();
    let parsed = tree::build(&mut source, dialect, allowance, depth)?;
    source.end()?;
    Ok(parsed)
}
