//! The JSONPath of a printer column, on a Pod.

#![no_main]

use std::sync::LazyLock;

use serde_json::Value;

// It is private to its crate.
#[path = "../../crates/kinds/src/apiextensions/json_path.rs"]
mod json_path;

static POD: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(include_str!("../seeds/pod.json")).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(path) = json_path::JsonPath::parse(text) else { return };
    assert_eq!(path.first(&POD), path.first(&POD.clone()));
});
