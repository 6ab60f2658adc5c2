//! Which encoding a body is in, and which the client wants back.

use http::HeaderMap;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderName, USER_AGENT};
use kelson_catalog::{Call, Form, PatchType, Verb};
use kelson_codec::protobuf;
use kelson_meta::ApiError;

use crate::media::{self, Accepted, Encoding, YAML};

const PATCH_TYPES: &[(&str, PatchType)] = &[
    ("application/json-patch+json", PatchType::Json),
    ("application/merge-patch+json", PatchType::Merge),
    ("application/apply-patch+yaml", PatchType::Apply),
    ("application/strategic-merge-patch+json", PatchType::Strategic),
];

/// How many objects an answer has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    One,
    List,
    Stream,
}

/// What of an object the client wants. The other forms come with their `apiVersion`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Projection {
    Whole,
    Metadata(&'static str),
    Table(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Output {
    pub encoding: Encoding,
    pub projection: Projection,
    /// The client is a tool whose output people read.
    pub for_people: bool,
}

fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(super) fn input(headers: &HeaderMap, is_custom: bool) -> Result<Encoding, ApiError> {
    match essence(header(headers, CONTENT_TYPE)).as_str() {
        "" | "application/json" => Ok(Encoding::Json),
        YAML => Ok(Encoding::Yaml),
        protobuf::MEDIA_TYPE if !is_custom => Ok(Encoding::Protobuf),
        other => Err(unsupported(other, &offered(is_custom))),
    }
}

pub(super) fn patch_type(headers: &HeaderMap, form: &Form) -> Result<PatchType, ApiError> {
    let given = essence(header(headers, CONTENT_TYPE));
    let accepted =
        || PATCH_TYPES.iter().filter(|(_, patch_type)| !form.is_custom || *patch_type != PatchType::Strategic);
    let found = accepted().find(|(name, _)| *name == given).map(|&(_, patch_type)| patch_type);
    found.ok_or_else(|| unsupported(&given, &accepted().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")))
}

fn unsupported(given: &str, accepted: &str) -> ApiError {
    ApiError::unsupported_media_type(format!(
        "the body of the request was in an unknown format ({given:?}) - accepted media types include: {accepted}"
    ))
}

fn offered(is_custom: bool) -> String {
    if is_custom {
        format!("application/json, {YAML}")
    } else {
        format!("application/json, {YAML}, {}", protobuf::MEDIA_TYPE)
    }
}

pub(super) fn output(headers: &HeaderMap, call: &Call, shape: Shape) -> Result<Output, ApiError> {
    let has_table = || match call.subresource_name() {
        "" => call.resource.verbs.contains(&Verb::Get),
        name => ["status", "scale"].contains(&name),
    };
    let (encoding, projection) = choose(header(headers, ACCEPT), call.form().is_custom, has_table, shape)?;
    let agent = header(headers, USER_AGENT);
    let for_people = ["curl", "Wget", "Mozilla"].iter().any(|tool| agent.starts_with(tool));
    Ok(Output { encoding, projection, for_people })
}

/// The first of the most wanted media types that can be served.
fn choose(
    accept: &str,
    is_custom: bool,
    has_table: impl Fn() -> bool,
    shape: Shape,
) -> Result<(Encoding, Projection), ApiError> {
    let is_served = |offer: &Offer| !matches!(offer.projection, Projection::Table(_)) || has_table();
    let best = media::choose(accept, |accepted| Offer::new(accepted, is_custom).filter(is_served));
    let refuse = |why: String| ApiError::not_acceptable(why);
    let offer =
        best.ok_or_else(|| refuse(format!("only the following media types are accepted: {}", offered(is_custom))))?;
    match (offer.projection, offer.as_list, shape) {
        (Projection::Metadata(_), false, Shape::List) => {
            Err(refuse("a list can be had as PartialObjectMetadataList".into()))
        }
        (Projection::Metadata(_), true, Shape::One) => {
            Err(refuse("one object can be had as PartialObjectMetadata".into()))
        }
        _ => Ok((offer.encoding, offer.projection)),
    }
}

/// One entry of an Accept header that this server can honour.
struct Offer {
    encoding: Encoding,
    projection: Projection,
    as_list: bool,
}

impl Offer {
    fn new(accepted: &Accepted, is_custom: bool) -> Option<Self> {
        let (encoding, parameter) = (accepted.encoding, |name| accepted.parameter(name));
        let meta_version = || match (parameter("g")?, parameter("v")?) {
            ("meta.k8s.io", "v1") => Some("meta.k8s.io/v1"),
            ("meta.k8s.io", "v1beta1") => Some("meta.k8s.io/v1beta1"),
            _ => None,
        };
        let projection = match parameter("as") {
            None if is_custom && encoding == Encoding::Protobuf => return None,
            None => Projection::Whole,
            Some("Table") if encoding != Encoding::Protobuf => Projection::Table(meta_version()?),
            Some("PartialObjectMetadata" | "PartialObjectMetadataList") => Projection::Metadata(meta_version()?),
            Some(_) => return None,
        };
        Some(Self { encoding, projection, as_list: parameter("as") == Some("PartialObjectMetadataList") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_servable_type_of_the_highest_quality_wins() {
        use {Encoding::*, Projection::*};
        let v1 = "meta.k8s.io/v1";
        let cases = [
            ("", false, Some((Json, Whole))),
            ("text/html", false, None),
            ("*/*, application/yaml", false, Some((Yaml, Whole))),
            ("application/yaml;q=0.5, application/json", false, Some((Json, Whole))),
            ("application/vnd.kubernetes.protobuf, application/json", false, Some((Protobuf, Whole))),
            ("application/vnd.kubernetes.protobuf, application/json", true, Some((Json, Whole))),
            (
                "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
                true,
                Some((Protobuf, Metadata(v1))),
            ),
            ("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1", false, None),
            ("application/json;as=Table;v=v1;g=meta.k8s.io,application/json", false, Some((Json, Table(v1)))),
            ("application/json;as=Table;v=v9;g=meta.k8s.io,application/json", false, Some((Json, Whole))),
        ];
        for (accept, is_custom, expected) in cases {
            assert_eq!(choose(accept, is_custom, || true, Shape::One).ok(), expected, "{accept}");
        }
    }
}
