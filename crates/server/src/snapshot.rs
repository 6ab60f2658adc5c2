//! `/kelson/snapshot`: a consistent copy of the store.

use futures::TryStreamExt;
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use http_body::Frame;
use http_body_util::StreamBody;
use kelson_meta::ApiError;
use kelson_registry::Attributes;
use tokio::sync::Semaphore;
use tokio_util::io::ReaderStream;

use crate::{Body, Request, Response, Server, response, router};

const CHUNK_BYTES: usize = 128 << 10;
/// Each copy takes disk space until it has been sent.
static COPIES: Semaphore = Semaphore::const_new(2);

pub(crate) async fn respond(server: &Server, attributes: &Attributes, request: Request) -> Result<Response, ApiError> {
    router::only_get(&request)?;
    // The right to a path is often granted by wildcard, and this one holds every Secret.
    let (user, all) = (attributes.user.clone(), || "*".to_owned());
    let list_all = Attributes { user, verb: "list".into(), group: all(), resource: all(), ..Attributes::default() };
    server.registry().authorize(&list_all)?;

    let store = server.registry().store().clone();
    if store.is_shared() {
        return Err(ApiError::bad_request("this cluster's data is in etcd: save it with etcdctl snapshot save"));
    }
    let busy = |_| ApiError::too_many_requests("two snapshots are being taken already").with_retry_after(1);
    let turn = COPIES.try_acquire().map_err(busy)?;
    let (file, turn) =
        tokio::task::spawn_blocking(move || (store.snapshot(), turn)).await.map_err(ApiError::internal)?;
    let file = file.map_err(ApiError::internal)?;
    let length = file.metadata().map_err(ApiError::internal)?.len();
    let frames = ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK_BYTES).map_ok(move |chunk| {
        let _held = &turn;
        Frame::data(chunk)
    });
    let mut response =
        response::with_type(StatusCode::OK, "application/vnd.sqlite3", Body::wrap(StreamBody::new(frames)));
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    Ok(response)
}
