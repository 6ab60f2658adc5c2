//! Lets kubectl move between client-side and server-side apply, through the annotation that the former keeps.

use serde_json::{Map, Value};

use super::Writer;
use crate::fields::diff;
use crate::fields::set::{self, FieldSet};
use crate::json::push_go_json;

const KUBECTL: &str = "kubectl";
const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

fn annotation(object: &Value) -> Option<&str> {
    object.get("metadata")?.get("annotations")?.get(ANNOTATION)?.as_str().filter(|text| !text.is_empty())
}

fn annotations(object: &mut Value) -> Option<&mut Map<String, Value>> {
    object.get_mut("metadata")?.get_mut("annotations")?.as_object_mut()
}

/// The fields that kubectl takes without conflict: those that still have the value it applied client-side.
pub(super) fn inherited(writer: &Writer, live: &Value) -> Option<FieldSet> {
    let text = annotation(live).filter(|_| writer.manager == KUBECTL)?;
    let last: Value = serde_json::from_str(text).ok()?;
    if last.get("apiVersion")? != writer.api_version {
        return None;
    }
    let mut fields = diff::stated(&last, writer.schema);
    let since = diff::changes(&last, live, writer.schema);
    set::subtract(&mut fields, &since.written);
    set::subtract(&mut fields, &since.removed);
    Some(fields)
}

/// The annotation that records `body`, if kubectl applies it to an object that has one.
pub(super) fn refreshed(manager: &str, live: &Value, body: &Value) -> Option<String> {
    annotation(live).or(annotation(body)).filter(|_| manager == KUBECTL)?;
    let mut body = body.clone();
    if let Some(annotations) = annotations(&mut body) {
        annotations.remove(ANNOTATION);
    }
    let mut text = String::new();
    push_go_json(&mut text, &body);
    Some(text + "\n")
}

/// Replaces the annotation if the object still has one. It is dropped where it would make the object invalid.
pub(super) fn replace(object: &mut Value, text: String) {
    let Some(annotations) = annotations(object).filter(|annotations| annotations.contains_key(ANNOTATION)) else {
        return;
    };
    annotations.insert(ANNOTATION.to_owned(), text.into());
    let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
    if bytes > MAX_ANNOTATION_BYTES {
        annotations.remove(ANNOTATION);
    }
}
