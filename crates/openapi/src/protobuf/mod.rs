//! The protobuf forms of the documents, in the messages of the gnostic project, which Go clients read.

mod v2;
mod v3;

use kelson_codec::protobuf::Writer;
use serde_json::Value;

pub fn v2(document: &Value) -> Vec<u8> {
    encode(document, &v2::DOCUMENT)
}

pub fn v3(document: &Value) -> Vec<u8> {
    encode(document, &v3::DOCUMENT)
}

/// How a JSON value is laid out in protobuf.
enum Shape {
    Text,
    Flag,
    Integer,
    Double,
    /// Any value, as text in a message. JSON is YAML.
    Yaml,
    /// A message with a field for each of these keys; the number is that of its `x-` extensions.
    Object(&'static [(&'static str, u32, &'static Shape)], Option<u32>),
    /// An array, as a repeated field.
    Each(&'static Shape),
    /// An object with any keys, as a repeated field of name and value.
    Entries(&'static Shape),
    /// A message that has the value in its one field of this number.
    In(u32, &'static Shape),
    /// The shape depends on the value.
    Choice(fn(&Value) -> &'static Shape),
}

fn encode(document: &Value, shape: &Shape) -> Vec<u8> {
    let mut out = Writer::default();
    if let Shape::Object(fields, extensions) = shape {
        write_members(&mut out, document, fields, *extensions);
    }
    out.into_bytes()
}

fn write(out: &mut Writer, number: u32, value: &Value, shape: &Shape) {
    match *shape {
        Shape::Text => out.bytes(number, value.as_str().unwrap_or_default().as_bytes()),
        Shape::Flag => out.integer(number, (value == true).into()),
        Shape::Integer => out.integer(number, value.as_i64().unwrap_or_default()),
        Shape::Double => out.double(number, value.as_f64().unwrap_or_default()),
        Shape::Yaml => out.nested(number, |any| any.bytes(2, format!("{value}\n").as_bytes())),
        Shape::Object(fields, extensions) => out.nested(number, |out| write_members(out, value, fields, extensions)),
        Shape::Each(shape) => value.as_array().into_iter().flatten().for_each(|item| write(out, number, item, shape)),
        Shape::Entries(shape) => members(value).for_each(|member| write_entry(out, number, member, shape)),
        Shape::In(inner, shape) => out.nested(number, |out| write(out, inner, value, shape)),
        Shape::Choice(choose) => write(out, number, value, choose(value)),
    }
}

fn write_members(out: &mut Writer, object: &Value, fields: &[(&str, u32, &Shape)], extensions: Option<u32>) {
    for (key, value) in members(object) {
        match (fields.iter().find(|(name, ..)| name == key), extensions) {
            (Some((_, number, shape)), _) => write(out, *number, value, shape),
            (None, Some(number)) if key.starts_with("x-") => write_entry(out, number, (key, value), &Shape::Yaml),
            _ => {}
        }
    }
}

fn write_entry(out: &mut Writer, number: u32, (name, value): (&String, &Value), shape: &Shape) {
    out.nested(number, |entry| {
        entry.bytes(1, name.as_bytes());
        write(entry, 2, value, shape);
    });
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

static EXTERNAL_DOCS: Shape = Shape::Object(&[("description", 1, &Shape::Text), ("url", 2, &Shape::Text)], None);
