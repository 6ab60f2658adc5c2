//! `/kelson/snapshot`: a consistent copy of the store.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream;
use http::StatusCode;
use http_body::Frame;
use http_body_util::StreamBody;
use kelson_catalog::Attributes;
use kelson_meta::ApiError;
use kelson_registry::Registry;
use tokio::sync::Semaphore;

use crate::{Body, Request, Response, blocking, response, router};

/// Each keeps the versions of its moment in memory until it has been sent.
pub(crate) const MAX_COPIES: usize = 2;

pub(crate) async fn respond(
    registry: &Registry,
    permits: &Arc<Semaphore>,
    attributes: &Attributes,
    request: Request,
) -> Result<Response, ApiError> {
    response::only_get(&request)?;
    router::require_administrator(registry, attributes).await?;

    if registry.is_shared() {
        return Err(ApiError::bad_request("this cluster's data is in etcd: save it with etcdctl snapshot save"));
    }
    let busy = |_| ApiError::too_many_requests("two snapshots are being taken already").with_retry_after(1);
    let permit = permits.clone().try_acquire_owned().map_err(busy)?;
    let chunks = blocking::run(|| registry.snapshot());
    let frames = stream::iter(chunks.map(|chunk| chunk.map(|chunk| Frame::data(Bytes::from(chunk)))));
    let mut body = Body::wrap(StreamBody::new(frames));
    body.hold(permit);
    Ok(response::with_type(StatusCode::OK, "application/vnd.kelson.snapshot", body))
}
