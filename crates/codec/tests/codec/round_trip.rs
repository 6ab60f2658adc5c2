//! Generated objects of every kind survive each encoding.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use kelson_codec::{json, protobuf, yaml};
use kelson_meta::rfc3339::{self, Precision};
use kelson_schema::builtin::{self, Resource, Version};
use kelson_schema::{Repr, Schema, Type};
use serde_json::{Value, json};

const TEXTS: [&str; 16] = [
    "a",
    "é☃\"\\",
    "yes",
    "0400",
    "null",
    "1e3",
    "2020-01-01",
    "a: b #c",
    "one\ntwo\n",
    " lead\n\ttab",
    "~",
    "1:30",
    "<<",
    "0x1f",
    "1_000",
    "\u{0}\u{85}\u{2028}",
];

/// A value in the form that decoding gives: zero only in a pointer, and every field present that Go always writes.
fn generate(schema: &Schema, rng: &mut Rng, depth: usize) -> Value {
    let text = |rng: &mut Rng| TEXTS[rng.usize(..TEXTS.len())].repeat([1, 1, 1, 60][rng.usize(..4)]);
    let time = |rng: &mut Rng, precision| json!(rfc3339::format(rng.i64(-1 << 55..1 << 57), precision));
    let nested = builtin::json_schema_props();
    match (schema.r#type, schema.repr) {
        (_, Repr::Bytes) => json!(BASE64_STANDARD.encode(text(rng))),
        (_, Repr::Time) => time(rng, Precision::Seconds),
        (_, Repr::MicroTime) => time(rng, Precision::Micros),
        (_, Repr::Quantity) => json!(["0", "250m", "3Gi", "-1"][rng.usize(..4)]),
        (_, Repr::SchemaOrArray | Repr::SchemaOrBool | Repr::SchemaOrStrings) if rng.bool() => {
            generate(nested, rng, depth + 1)
        }
        (_, Repr::SchemaOrArray) => json!([generate(nested, rng, depth + 1)]),
        (_, Repr::SchemaOrBool) => json!(rng.bool()),
        (_, Repr::SchemaOrStrings) => json!([text(rng)]),
        (Type::Any, _) => json!({text(rng): [null, 1.5, {}, []]}),
        (Type::IntOrString, _) if rng.bool() => json!(text(rng)),
        (Type::Integer | Type::IntOrString, Repr::Int32) => json!(rng.i32(..) | 1),
        (Type::Integer | Type::IntOrString, _) => json!(rng.i64(..) | 1),
        (Type::Number, _) => json!(f64::from(rng.i32(..)) + 0.25),
        (Type::Boolean, _) => json!(true),
        (Type::String, _) => json!(text(rng)),
        (Type::Array, _) => {
            (0..rng.usize(1..3)).map(|_| generate(schema.items.as_ref().unwrap(), rng, depth + 1)).collect()
        }
        (Type::Object, _) => match &schema.additional_properties {
            Some(values) => (0..rng.usize(1..3)).map(|_| (text(rng), generate(values, rng, depth + 1))).collect(),
            None => generate_struct(schema, rng, depth),
        },
    }
}

fn generate_struct(schema: &Schema, rng: &mut Rng, depth: usize) -> Value {
    let mut object = json!({});
    for property in &schema.properties {
        let (field, pointer) = (&property.schema, property.wire.pointer);
        let is_optional = pointer || field.items.is_some() || field.additional_properties.is_some();
        if is_optional && rng.usize(..2 + depth * depth / 2) > 0 {
            continue;
        }
        object[&property.name] = match (field.r#type, field.repr) {
            (Type::Boolean, _) if pointer => json!(rng.bool()),
            (Type::Integer, _) if pointer && rng.bool() => json!(0),
            (Type::String, Repr::Plain) if pointer && rng.bool() => json!(""),
            _ => generate(field, rng, depth + 1),
        };
    }
    let name = schema.properties.type_name().unwrap();
    if Version::all()
        .find_map(|version| kelson_table::find_struct(version, name))
        .unwrap()
        .tags
        .get("apiVersion")
        .is_some()
    {
        // Protobuf names a kind only in the envelope.
        object.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
    }
    object
}

fn every_resource() -> impl Iterator<Item = (Version, &'static Resource)> {
    Version::all().flat_map(|version| builtin::resources(version).iter().map(move |resource| (version, resource)))
}

#[test]
fn every_kind_survives_json_yaml_and_protobuf() {
    for (version, resource) in every_resource() {
        let schema = builtin::schema(version, resource.api_version, resource.kind).unwrap();
        for round in 0..6 {
            // Most kinds are the same in each version, so each gets other seeds.
            let seed = u64::from(version.minor()) * 100 + round;
            let mut object = generate(schema, &mut Rng::with_seed(seed), 0);
            (object["apiVersion"], object["kind"]) = (resource.api_version.into(), resource.kind.into());
            let case = format!("{} of {version} with seed {seed}", resource.kind);

            let mut normalised = json::parse(object.to_string().as_bytes()).unwrap().value;
            assert_eq!(kelson_schema::normalise(&mut normalised, schema), Ok(Vec::new()), "{case}");
            assert_eq!(normalised, object, "{case}");
            assert_eq!(
                protobuf::decode(version, &protobuf::encode(version, &object).unwrap()).unwrap(),
                object,
                "{case}"
            );
            if round == 0 {
                assert_eq!(yaml::parse(&yaml::to_vec(&object).unwrap()).unwrap().value, object, "{case}");
            }
        }
    }
}

#[test]
fn damaged_protobuf_is_refused_or_read_without_a_panic() {
    let mut rng = Rng::with_seed(1);
    let mut refused = 0;
    for (version, resource) in every_resource() {
        let schema = builtin::schema(version, resource.api_version, resource.kind).unwrap();
        let message = protobuf::message(generate(schema, &mut rng, 2).to_string().as_bytes(), schema, None).unwrap();
        for _ in 0..20 {
            let mut damaged = message.clone();
            (0..8).for_each(|_| damaged[rng.usize(..message.len())] = rng.u8(..));
            let body = protobuf::envelope(resource.api_version, resource.kind, &damaged);
            refused += usize::from(protobuf::decode(version, &body).is_err());
        }
    }
    assert!(refused > 100, "only {refused} were refused");
}

#[test]
fn lists_are_assembled_from_stamped_messages() {
    let schema = builtin::schema(Default::default(), "v1", "ConfigMap").unwrap();
    let items = [(r#"{"metadata":{"name":"a"},"data":{"k":"v"}}"#, "7"), ("{}", "8")]
        .map(|(json, version)| protobuf::message(json.as_bytes(), schema, Some(version)).unwrap());
    let metadata = json!({"resourceVersion": "9", "remainingItemCount": 0});
    let mut list = protobuf::list_start("v1", "ConfigMapList", &metadata, items.iter().map(Vec::len)).unwrap();
    for item in &items {
        protobuf::list_item_start(&mut list, item.len());
        list.extend_from_slice(item);
    }
    list.extend(protobuf::ENVELOPE_END);
    let expected = json!({"apiVersion": "v1", "kind": "ConfigMapList", "metadata": metadata, "items": [
        {"metadata": {"name": "a", "resourceVersion": "7"}, "data": {"k": "v"}},
        {"metadata": {"resourceVersion": "8"}},
    ]});
    assert_eq!(protobuf::decode(Default::default(), &list).unwrap(), expected);
}

#[test]
fn a_watch_frame_starts_with_its_length() {
    assert_eq!(protobuf::watch_frame("ADDED", b"xy"), b"\0\0\0\x0d\x0a\x05ADDED\x12\x04\x0a\x02xy");
}
