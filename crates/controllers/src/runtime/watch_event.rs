//! The lines of a watch.

use http_body_util::BodyExt;
use kelson_meta::ApiError;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Result,
    api::{unanswered, unreadable},
};

const MAX_EVENT_BYTES: usize = 32 << 20;

/// Passes each event to `handle`, until that fails or the watch ends.
pub(super) async fn for_each(mut body: Body, handle: &mut (dyn FnMut(Event) -> Result + Send)) -> Result {
    let mut handle = |line: &[u8]| handle(Event::parse(line).map_err(|error| unreadable("a watch", &error))?);
    let mut unread = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(|error| unanswered(&error))?.into_data() else { continue };
        let mut rest = &data[..];
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let (line, after) = rest.split_at(end + 1);
            if unread.is_empty() {
                handle(line)?;
            } else {
                handle(&[&std::mem::take(&mut unread), line].concat())?;
            }
            rest = after;
            tokio::task::consume_budget().await;
        }
        unread.extend_from_slice(rest);
        if unread.len() > MAX_EVENT_BYTES {
            return Err(ApiError::internal(format!("a watch event exceeds {MAX_EVENT_BYTES} bytes")));
        }
    }
    Ok(())
}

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
