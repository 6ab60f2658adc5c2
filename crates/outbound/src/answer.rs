//! Reading another server's JSON as Go reads it into a struct.
//!
//! Only the members that the caller names are decoded, so the rest costs no memory. Names are case-sensitive, `null`
//! changes nothing, a repeated member is read again on top of the first, and a value of the wrong type is an error.
//! No error repeats a value, which may come from a Secret.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose::PAD};
use serde::de::{DeserializeOwned, Deserializer as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
/// YAML cannot be read without a tree, so it gets only as much room as a client's request.
const MAX_YAML_BYTES: usize = 3 << 20;

/// The body of a successful answer.
pub struct Answer(Box<RawValue>);

impl Answer {
    /// Like Kubernetes, takes a body that does not start as a JSON object for YAML, whatever its `Content-Type`.
    pub fn new(mut body: Vec<u8>) -> Result<Self, String> {
        let mark = "\u{feff}".as_bytes();
        let start = body.len() - body.strip_prefix(mark).unwrap_or(&body).trim_ascii_start().len();
        body.drain(..start);
        body.truncate(body.trim_ascii_end().len());
        let text = if body.starts_with(b"{") {
            String::from_utf8(body).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned())
        } else {
            let parsed = (body.len() <= MAX_YAML_BYTES).then(|| kelson_codec::yaml::parse(&body).ok()).flatten();
            let object = parsed.map(|parsed| parsed.value).filter(Value::is_object);
            object.ok_or("it is not an object in JSON, or in up to 3 MiB of YAML")?.to_string()
        };
        RawValue::from_string(text).map(Self).map_err(|why| format!("it is not JSON: {why}"))
    }

    pub fn root(&self) -> Raw<'_> {
        Raw(self.0.get())
    }

    /// Visits the members of a review's `status`. The answer need not name its kind, but must not name another.
    pub fn status_of<'a>(
        &'a self,
        kind: &str,
        mut visit: impl FnMut(&str, Raw<'a>) -> Result<(), String>,
    ) -> Result<(), String> {
        self.root().members(|name, value| match name {
            "kind" if !["", kind].contains(&&*value.text()?) => Err(format!("must be {kind}")),
            "status" => value.members(&mut visit),
            _ => Ok(()),
        })
    }
}

/// One well-formed JSON value that has not been decoded.
#[derive(Clone, Copy)]
pub struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    pub fn json(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    /// Visits an object's members. An error is prefixed with the name of the member that caused it.
    pub fn members(self, mut visit: impl FnMut(&str, Raw<'a>) -> Result<(), String>) -> Result<(), String> {
        self.walk('{', "an object", &mut |name, value| {
            let name = name.map(Raw::text).transpose()?.unwrap_or_default();
            visit(&name, value).map_err(|why| format!("{name:.64}: {why}"))
        })
    }

    /// The last member of this name that is not `null`, if this is an object.
    pub fn member(self, wanted: &str) -> Option<Raw<'a>> {
        let mut found = None;
        let visit = |name: &str, value: Raw<'a>| {
            if name == wanted && !value.is_null() {
                found = Some(value);
            }
            Ok(())
        };
        self.members(visit).ok().and(found)
    }

    pub fn items(self, mut visit: impl FnMut(Raw<'a>) -> Result<(), String>) -> Result<(), String> {
        self.walk('[', "a list", &mut |_, item| visit(item))
    }

    /// A string, which is empty for `null`.
    pub fn text(self) -> Result<Cow<'a, str>, String> {
        let Some(inside) = self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
            return if self.is_null() { Ok("".into()) } else { Err("must be a string".into()) };
        };
        if !inside.contains('\\') {
            return Ok(inside.into());
        }
        // Read as bytes, half of a surrogate pair is no error. It comes as three bytes that are not UTF-8.
        let bytes = Deserializer::from_str(self.0).deserialize_bytes(Bytes).map_err(|why| why.to_string())?;
        let repair = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(&"\u{fffd}".repeat(3), "\u{fffd}");
        Ok(String::from_utf8(bytes).unwrap_or_else(|bad| repair(bad.as_bytes())).into())
    }

    /// Go's `[]byte`: base64 that may have line breaks, or a list of numbers.
    pub fn bytes(self) -> Result<Vec<u8>, String> {
        let decode = || {
            if self.0.starts_with('[') {
                return serde_json::from_str(self.0).ok();
            }
            let mut encoded = self.text().ok()?.into_owned().into_bytes();
            encoded.retain(|byte| !matches!(byte, b'\r' | b'\n'));
            BASE64.decode(encoded).ok()
        };
        decode().ok_or_else(|| "must be base64".into())
    }

    pub fn read_text(self, field: &mut String) -> Result<(), String> {
        if !self.is_null() {
            *field = self.text()?.into_owned();
        }
        Ok(())
    }

    pub fn read_bool(self, field: &mut bool) -> Result<(), String> {
        self.read(field, "must be true or false")
    }

    pub fn read_i32(self, field: &mut i32) -> Result<(), String> {
        self.read(field, "must be a 32-bit integer")
    }

    fn read<T: DeserializeOwned>(self, field: &mut T, complaint: &str) -> Result<(), String> {
        if !self.is_null() {
            *field = serde_json::from_str(self.0).map_err(|_| complaint)?;
        }
        Ok(())
    }

    fn walk(self, opening: char, expected: &str, visit: &mut Visit<'a, '_>) -> Result<(), String> {
        if !self.0.starts_with(opening) {
            return if self.is_null() { Ok(()) } else { Err(format!("must be {expected}")) };
        }
        let mut problem = None;
        let walked = Deserializer::from_str(self.0).deserialize_any(Children { visit, problem: &mut problem });
        problem.map_or_else(|| walked.map_err(|why| why.to_string()), Err)
    }
}

/// Takes a child's name, if it has one, and its value.
type Visit<'a, 'f> = dyn FnMut(Option<Raw<'a>>, Raw<'a>) -> Result<(), String> + 'f;

struct Children<'a, 'f, 'v> {
    visit: &'v mut Visit<'a, 'f>,
    /// Kept apart from serde's errors, which would add a position within this value.
    problem: &'v mut Option<String>,
}

impl<'a> Visitor<'a> for Children<'a, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while self.problem.is_none()
            && let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()?
        {
            *self.problem = (self.visit)(Some(Raw(name.get())), Raw(value.get())).err();
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<(), A::Error> {
        while self.problem.is_none()
            && let Some(item) = list.next_element::<&RawValue>()?
        {
            *self.problem = (self.visit)(None, Raw(item.get())).err();
        }
        Ok(())
    }
}

struct Bytes;

impl Visitor<'_> for Bytes {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member<T>(body: &[u8], read: impl Fn(Raw) -> Result<T, String>) -> Option<T> {
        read(Answer::new(body.to_vec()).ok()?.root().member("a")?).ok()
    }

    #[test]
    fn a_body_and_its_strings_are_read_as_in_go() {
        let deep = format!(r#"{{"x":{}1e999{},"a":"b"}}"#, "[".repeat(900), "]".repeat(900));
        let cases: [(&[u8], _); 10] = [
            (br#" {"\u0061": "b\n"} "#, Some("b\n")),
            (b"\xef\xbb\xbf{\"a\":\"b\"}", Some("b")),
            (b"a: b", Some("b")),
            (b"{\"a\":\"\\ud800 \xff\"}", Some("\u{fffd} \u{fffd}")),
            (deep.as_bytes(), Some("b")),
            (br#"{"A":"b"}"#, None),
            (br#"{"a":1}"#, None),
            (br#"{"a":"b"} x"#, None),
            (b"fine", None),
            (b"", None),
        ];
        for (body, expected) in cases {
            let text = member(body, |value| Ok(value.text()?.into_owned()));
            assert_eq!(text.as_deref(), expected, "{}", body.escape_ascii());
        }
    }

    #[test]
    fn bytes_are_read_as_in_go() {
        let cases =
            [(r#""Y\r\nQ==\n""#, true), (r#""YR==""#, true), ("[97]", true), (r#""YQ""#, false), (r#""Y Q==""#, false)];
        for (json, is_read) in cases {
            let bytes = member(format!(r#"{{"a":{json}}}"#).as_bytes(), |value| value.bytes());
            assert_eq!(bytes, is_read.then(|| b"a".to_vec()), "{json}");
        }
    }
}
