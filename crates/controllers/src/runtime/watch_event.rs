//! One line of a watch.

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Debug, PartialEq)]
pub(super) struct Event<'a> {
    pub r#type: &'a str,
    /// JSON text, which whoever decodes it must check.
    pub object: &'a str,
}

impl<'a> Event<'a> {
    pub fn parse(line: &'a [u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }

        if let Some(event) = Self::in_usual_spelling(line) {
            return Ok(event);
        }
        let Envelope { r#type, object } = serde_json::from_slice(line)?;
        Ok(Self { r#type, object: object.get() })
    }

    /// As kelson and Kubernetes write it, which spares a pass over the object.
    fn in_usual_spelling(line: &'a [u8]) -> Option<Self> {
        let (r#type, rest) = str::from_utf8(line).ok()?.strip_prefix(r#"{"type":""#)?.split_once('"')?;
        Some(Self { r#type, object: rest.strip_prefix(r#","object":"#)?.strip_suffix("}\n")? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_spelling_gives_the_same_event() {
        for line in [r#"{"type":"ADDED","object":{"a":{}}}"#, r#"{"object": {"a":{}}, "type": "ADDED"}"#] {
            let line = format!("{line}\n");
            assert_eq!(Event::parse(line.as_bytes()).unwrap(), Event { r#type: "ADDED", object: r#"{"a":{}}"# });
        }
        assert!(Event::parse(b"{\"type\":\"ADDED\"}\n").is_err());
    }
}
