mod ownership;
mod patches;
mod properties;
mod versions;

use kelson_schema::{Schema, builtin};
use serde_json::Value;

fn pod_schema() -> &'static Schema {
    builtin::schema(Default::default(), "v1", "Pod").unwrap()
}

/// Parses JSON written with single quotes.
fn parse(text: &str) -> Value {
    serde_json::from_str(&text.replace('\'', "\"")).unwrap_or_else(|error| panic!("{text}: {error}"))
}
