//! JSON text straight from the structs, byte for byte as `serde_json` writes their trees.

use crate::{Json, meta::v1::ObjectMeta};

/// An object in the form that the store keeps: its metadata first, without `resourceVersion`, and then `rest`.
pub struct StoredText {
    pub json: Vec<u8>,
    pub metadata_end: usize,
}

pub fn stored_text(metadata: &ObjectMeta, rest: &dyn Json) -> StoredText {
    let mut json = Vec::with_capacity(8 << 10);
    json.extend_from_slice(br#"{"metadata":{"#);
    write_members(metadata, "resourceVersion", &mut json);
    json.push(b'}');
    let metadata_end = json.len();
    write_members(rest, "metadata", &mut json);
    json.push(b'}');
    StoredText { json, metadata_end }
}

fn write_members(object: &dyn Json, except: &str, out: &mut Vec<u8>) {
    object.members(&mut |name, member| {
        if name != except {
            write_member(name, member, out);
        }
    });
}

pub(crate) fn write_object(object: &dyn Json, out: &mut Vec<u8>) {
    out.push(b'{');
    object.members(&mut |name, member| write_member(name, member, out));
    out.push(b'}');
}

/// [`write_object`] for a struct, whose keys need no escapes.
pub(crate) fn write_struct(object: &dyn Json, out: &mut Vec<u8>) {
    let mut before = b'{';
    object.members(&mut |name, member| {
        out.extend_from_slice(&[std::mem::replace(&mut before, b','), b'"']);
        out.extend_from_slice(name.as_bytes());
        out.extend_from_slice(b"\":");
        member.write(out);
    });
    out.extend_from_slice(if before == b'{' { b"{}" } else { b"}" });
}

fn write_member(name: &str, member: &dyn Json, out: &mut Vec<u8>) {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    write_string(name, out);
    out.push(b':');
    member.write(out);
}

pub(crate) fn write_list<'a>(length: usize, item: &dyn Fn(usize) -> &'a dyn Json, out: &mut Vec<u8>) {
    out.push(b'[');
    for at in 0..length {
        if at > 0 {
            out.push(b',');
        }
        item(at).write(out);
    }
    out.push(b']');
}

pub(crate) fn write_string(text: &str, out: &mut Vec<u8>) {
    if needs_escapes(text.as_bytes()) {
        return drop(serde_json::to_writer(out, text));
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

/// Tests eight bytes at once. Most texts are too short for the compiler's own vector loop to get going.
fn needs_escapes(text: &[u8]) -> bool {
    let Some(last) = text.last_chunk() else { return text.iter().any(|&byte| matches!(byte, ..b' ' | b'"' | b'\\')) };
    let all = |byte| u64::from_ne_bytes([byte; 8]);
    // Subtracting from a byte that is too small sets its top bit.
    let below = |word: u64, limit| word.wrapping_sub(all(limit)) & !word;
    let marks = |word| below(word, b' ') | below(word ^ all(b'"'), 1) | below(word ^ all(b'\\'), 1);
    let words = text.as_chunks().0.iter();
    words.fold(marks(u64::from_ne_bytes(*last)), |found, word| found | marks(u64::from_ne_bytes(*word))) & all(0x80)
        != 0
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::apps::v1::StatefulSet;

    #[test]
    fn any_byte_that_needs_an_escape_is_found_in_any_place() {
        for (length, byte) in (1..20).flat_map(|length| (0..=u8::MAX).map(move |byte| (length, byte))) {
            for at in 0..length {
                let mut text = vec![b' '; length];
                text[at] = byte;
                assert_eq!(needs_escapes(&text), byte < b' ' || b"\"\\".contains(&byte), "{text:?}");
            }
        }
    }

    #[test]
    fn the_text_is_that_of_the_tree() {
        let fields = json!({"f:a": {".": {}, "k:{\"é\":1}": {}}, "": [[], 1.5, null]});
        let container = json!({"args": ["{", "\n\\\u{7f}"], "livenessProbe": {"tcpSocket": {"port": 1}}, "resources": {"limits": {"a": "1"}}});
        let set = StatefulSet::from_value(json!({
            "metadata": {"resourceVersion": "1", "labels": {"a": "b"}, "managedFields": [{"fieldsV1": fields}]},
            "spec": {"volumeClaimTemplates": [{}], "template": {"spec": {"containers": [container]}}},
        }));
        let mut tree = set.to_value();
        tree["metadata"].as_object_mut().unwrap().remove("resourceVersion");
        assert_eq!(String::from_utf8(stored_text(&set.metadata, &set).json).unwrap(), tree.to_string());
    }
}
