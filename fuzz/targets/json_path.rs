//! The input is a printer column's JSONPath.
#![no_main]

// The parser is private, and stands alone; the rest of its crate would take minutes to build.
#[path = "../../crates/kinds/src/apiextensions/json_path.rs"]
mod json_path;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let object = serde_json::json!({"a": [{"b": "x", "c": 1}, {"b": [true, null, 1.5]}, []], "b": {"a": {"a": "é"}}});
    if let Some(path) = json_path::JsonPath::parse(text) {
        path.first(&object);
    }
});
