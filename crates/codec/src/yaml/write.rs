//! Writing YAML that Kubernetes' clients read back as it was.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use super::scalar;
use crate::EncodeError;

/// Quotes every string that a YAML 1.1 reader would take for something else.
pub fn to_vec(value: &Value) -> Result<Vec<u8>, EncodeError> {
    let options = serde_saphyr::ser_options! { compact_list_indent: true };
    let text =
        serde_saphyr::to_string_with_options(&Tree(value), options).map_err(|why| EncodeError(why.to_string()))?;
    Ok(text.into_bytes())
}

struct Tree<'a>(&'a Value);

impl Serialize for Tree<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if needs_quotes(text) => DoubleQuoted(text).serialize(out),
            Value::Array(items) => out.collect_seq(items.iter().map(Tree)),
            Value::Object(members) => out.collect_map(members.iter().map(|(key, value)| (key, Tree(value)))),
            other => other.serialize(out),
        }
    }
}

/// What the library would leave unquoted. libyaml refuses a block scalar that starts with a tab.
fn needs_quotes(text: &str) -> bool {
    text.trim_start_matches('\n').starts_with('\t') || scalar::implied(text).is_some()
}
