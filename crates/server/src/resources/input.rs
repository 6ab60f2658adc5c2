//! Reading and decoding request bodies.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use kelson_catalog::{Duplicates, PatchType, Sent, UNSAFE_DELETE_OPTION};
use kelson_codec::{Parsed, json, protobuf, yaml};
use kelson_meta::ApiError;
use kelson_table::Version;
use kelson_types::Json;
use kelson_types::meta::v1::{DeleteOptions, Preconditions};

use super::negotiate;
use super::query::Query;
use crate::audit::AuditContext;
use crate::body::MAX_BODY_BYTES;
use crate::media::Encoding;
use crate::{Body, blocking};

pub(super) async fn object(version: Version, encoding: Encoding, body: Body) -> Result<Sent, ApiError> {
    let bytes = body.read(MAX_BODY_BYTES).await?;
    let sent = decode(version, encoding, &bytes)?;
    Ok(Sent { again: Some(Arc::new(move || decode(version, encoding, &bytes))), ..sent })
}

pub(super) async fn patch(version: Version, patch_type: PatchType, body: Body) -> Result<Sent, ApiError> {
    object(version, if patch_type == PatchType::Apply { Encoding::Yaml } else { Encoding::Json }, body).await
}

pub(super) fn name_of(sent: &Sent) -> &str {
    sent.tree["metadata"]["name"].as_str().unwrap_or_default()
}

/// The name in the body of a create, or an empty one if that cannot be read.
pub(crate) fn name_in(version: Version, headers: &HeaderMap, body: &Bytes) -> String {
    let sent = negotiate::input(headers, false).and_then(|encoding| decode(version, encoding, body));
    sent.map(|sent| name_of(&sent).to_owned()).unwrap_or_default()
}

fn decode(version: Version, encoding: Encoding, bytes: &Bytes) -> Result<Sent, ApiError> {
    if bytes.is_empty() {
        return Err(ApiError::bad_request("the request has no body"));
    }
    let Parsed { value, duplicates } = match encoding {
        Encoding::Json => json::parse(bytes)?,
        // Apply bodies are mostly JSON. For real YAML the parser waits on a thread of its own.
        Encoding::Yaml if is_json(bytes) => yaml::parse_request(bytes)?,
        Encoding::Yaml => blocking::run(|| yaml::parse_request(bytes))?,
        Encoding::Protobuf => return Ok(protobuf::decode(version, bytes)?.into()),
    };
    Ok(match encoding {
        Encoding::Json => Sent { duplicates: Duplicates::Paths(duplicates), json: Some(bytes.clone()), ..value.into() },
        _ => Sent { duplicates: Duplicates::Lines(duplicates), ..value.into() },
    })
}

fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok()
}

/// From the body, or else from the query. A dry run that is asked for in either place is one.
pub(super) async fn delete_options(
    version: Version,
    headers: &HeaderMap,
    query: &Query<'_>,
    body: Body,
    audit: &AuditContext,
) -> Result<DeleteOptions, ApiError> {
    let bytes = body.read(MAX_BODY_BYTES).await?;
    let mut options = if bytes.is_empty() {
        from_query(query)?
    } else {
        from_body(version, negotiate::input(headers, false)?, &bytes, audit)?
    };
    if options.dry_run.is_empty() {
        options.dry_run = query.all("dryRun");
    }
    Ok(options)
}

fn from_body(
    version: Version,
    encoding: Encoding,
    bytes: &Bytes,
    audit: &AuditContext,
) -> Result<DeleteOptions, ApiError> {
    let mut tree = decode(version, encoding, bytes)?.tree;
    audit.sent(&tree);
    if let Some(kind) = tree["kind"].as_str().filter(|kind| !["", "DeleteOptions"].contains(kind)) {
        return Err(ApiError::bad_request(format!("the body of a delete must be DeleteOptions, not {kind}")));
    }
    let schema = kelson_schema::builtin::schema(version, "v1", "DeleteOptions")
        .ok_or_else(|| ApiError::internal("no DeleteOptions schema"))?;
    kelson_schema::normalise(&mut tree, schema)
        .map_err(|why| ApiError::bad_request(format!("invalid DeleteOptions: {why}")))?;
    Ok(DeleteOptions::from_value(tree))
}

fn from_query(query: &Query) -> Result<DeleteOptions, ApiError> {
    let text = |name| query.get(name).map(str::to_owned);
    let preconditions = Preconditions { uid: text("uid"), resource_version: text("resourceVersion") };
    Ok(DeleteOptions {
        grace_period_seconds: query.integer("gracePeriodSeconds")?,
        orphan_dependents: query.flag("orphanDependents"),
        propagation_policy: text("propagationPolicy"),
        preconditions: (preconditions != Preconditions::default()).then(|| Box::new(preconditions)),
        ignore_store_read_error_with_cluster_breaking_potential: query.flag(UNSAFE_DELETE_OPTION),
        ..DeleteOptions::default()
    })
}
