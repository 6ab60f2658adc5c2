//! The encodings of the API, and the Accept header by which a client picks one.

use kelson_codec::{protobuf, yaml};
use kelson_meta::ApiError;
use serde_json::Value;

pub(crate) const JSON: &str = "application/json";
pub(crate) const YAML: &str = "application/yaml";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Encoding {
    Json,
    Yaml,
    Protobuf,
}

impl Encoding {
    pub(crate) fn media_type(self) -> &'static str {
        match self {
            Self::Json => JSON,
            Self::Yaml => YAML,
            Self::Protobuf => protobuf::MEDIA_TYPE,
        }
    }

    /// For protobuf, `object` must be of a kind that all versions encode alike, such as a `Status`.
    pub(crate) fn encode(self, object: &Value) -> Result<Vec<u8>, ApiError> {
        Ok(match self {
            Self::Json => format!("{object}\n").into_bytes(),
            Self::Yaml => yaml::to_vec(object)?,
            Self::Protobuf => protobuf::encode(Default::default(), object)?,
        })
    }
}

/// One entry of an Accept header, in an encoding that there is.
pub(crate) struct Accepted<'a> {
    pub encoding: Encoding,
    parameters: &'a str,
}

impl Accepted<'_> {
    pub(crate) fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.parameters.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
    }
}

/// What `serve` makes of the most wanted entry that it can serve. Among equals, the first wins.
pub(crate) fn choose<T>(accept: &str, serve: impl Fn(&Accepted) -> Option<T>) -> Option<T> {
    let accept = if accept.trim().is_empty() { JSON } else { accept };
    let offers = accept.split(',').filter_map(|entry| {
        let (media_type, parameters) = entry.split_once(';').unwrap_or((entry, ""));
        let (encoding, is_exact) = match media_type.trim() {
            JSON => (Encoding::Json, true),
            "*/*" | "application/*" | "*" => (Encoding::Json, false),
            YAML => (Encoding::Yaml, true),
            protobuf::MEDIA_TYPE => (Encoding::Protobuf, true),
            _ => return None,
        };
        let accepted = Accepted { encoding, parameters };
        let quality: f32 = accepted.parameter("q").and_then(|q| q.parse().ok()).unwrap_or(1.0);
        Some(((quality, is_exact), serve(&accepted)?))
    });
    offers.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, served)| served)
}
