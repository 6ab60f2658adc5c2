//! A JSON or YAML body, on its way to each form in which it can be served.

#![no_main]

use kelson_codec::{json, protobuf, yaml};
use kelson_schema::{builtin, normalise};
use serde_json::Value;

/// YAML reads 1.0 as an integer, as it does in Kubernetes.
fn as_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(as_floats).collect(),
        Value::Object(members) => members.into_iter().map(|(key, value)| (key, as_floats(value))).collect(),
        other => other,
    }
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let Ok(parsed) = json::parse(body).or_else(|_| yaml::parse(body)) else { return };
    let mut object = parsed.value;
    let text = yaml::to_vec(&object).expect("what was read can be written as YAML");
    assert_eq!(as_floats(yaml::parse(&text).expect("our own YAML can be read").value), as_floats(object.clone()));

    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
    let Some(schema) = builtin::schema(Default::default(), api_version, kind) else { return };
    if normalise(&mut object, schema).is_err() {
        return;
    }
    let mut again = object.clone();
    assert_eq!(normalise(&mut again, schema), Ok(Vec::new()));
    assert_eq!(again, object, "normalising twice changes nothing");
    let encoded = protobuf::encode(Default::default(), &object).expect("a normalised object can be encoded");
    protobuf::decode(Default::default(), &encoded).expect("our own protobuf can be read");
});
