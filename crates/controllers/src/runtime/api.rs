//! Requests to the API server, as one user.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Method, Request, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kelson_meta::ApiError;
use kelson_types::Served;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};

use super::{
    DeleteOptions, Leadership, Patch, Resource,
    patch::{PatchRequest, with_kind},
    stalls::Stalls,
};
use crate::typed::{Partial, view_in};

pub type Result<T = ()> = std::result::Result<T, ApiError>;

/// A boxed future. Without the box, the compiler checks all that a request holds again for each controller.
pub(super) type Call<'a, T> = BoxFuture<'a, Result<T>>;

/// Gives a client that acts as the named user, with the rights of `system:masters`.
pub type Connect = Arc<dyn Fn(&str) -> kube::Client + Send + Sync>;

pub(super) const JSON: &str = "application/json";

/// Longer than the server's own limit on a request, so that its verdict comes first. Like that, it is real time.
const TIMEOUT: Duration = Duration::from_secs(70);

/// The failures that controllers tell apart.
pub trait Failure {
    fn is_missing(&self) -> bool;
    /// The object was changed, replaced or created since the cache last heard of it.
    fn is_stale(&self) -> bool;
    /// A creation was refused because its namespace is being deleted, or is gone.
    fn is_namespace_closed(&self) -> bool;

    /// The controller lost a race, which is nothing to tell anyone.
    fn is_routine(&self) -> bool {
        self.is_missing() || self.is_stale() || self.is_namespace_closed()
    }
}

impl Failure for ApiError {
    fn is_missing(&self) -> bool {
        self.code() == 404
    }

    fn is_stale(&self) -> bool {
        self.code() == 409
    }

    fn is_namespace_closed(&self) -> bool {
        self.causes().iter().any(|cause| cause.reason == "NamespaceTerminating")
            || (self.is_missing() && self.to_status()["details"]["kind"] == "namespaces")
    }
}

/// Requests by path, for what is not cached. To write a cached kind, use its [`Cache`](super::Cache).
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    /// Sent as the user agent, from which the server takes the field manager.
    manager: &'static str,
    leadership: Option<Leadership>,
    pub(super) stalls: Arc<Stalls>,
}

impl Api {
    pub(super) fn new(client: kube::Client, manager: &'static str) -> Self {
        Self { client, manager, leadership: None, stalls: Arc::default() }
    }

    /// Refuses every request once the leadership is over.
    pub(super) fn during(self, leadership: Option<Leadership>) -> Self {
        Self { leadership, ..self }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.get_as(path, JSON).await
    }

    /// Reads in the media type that `accept` names.
    pub async fn get_as<T: DeserializeOwned>(&self, path: &str, accept: &str) -> Result<T> {
        let body = self.exchange(Method::GET, path, accept, None).await?;
        view_in(&body).map_err(|error| unreadable(path, &error))
    }

    /// Passes each object of a namespace to `visit`, holding only one page at a time.
    pub async fn list<T: DeserializeOwned>(
        &self,
        resource: &Resource,
        namespace: &str,
        mut visit: impl FnMut(T) + Send,
    ) -> Result {
        let mut outcome = Ok(());
        let mut decode = |item: &RawValue| match serde_json::from_str(item.get()) {
            Ok(object) => visit(object),
            Err(error) => outcome = Err(unreadable(&resource.plural, &error)),
        };
        self.pages(&format!("{}?", resource.collection(namespace)), &mut decode).await?;
        outcome
    }

    /// Creates an object, or asks a review or a subresource, at `path`.
    pub async fn post<S: Served>(&self, path: &str, body: Partial<S>) -> Result<Bytes> {
        self.post_json(path, with_kind(body.into_json(), S::API_VERSION, S::KIND)).await
    }

    pub async fn put<S: Served>(&self, path: &str, body: Partial<S>) -> Result<Bytes> {
        let body = text_of(&with_kind(body.into_json(), S::API_VERSION, S::KIND));
        self.exchange(Method::PUT, path, JSON, Some((JSON, body))).await
    }

    /// Patches the object at `path`, whatever its version.
    pub async fn patch<S>(&self, path: &str, patch: Patch<S>) -> Result<Bytes> {
        self.patch_json(path, patch.request).await
    }

    /// Deletes whichever object, or collection, is at `path`.
    pub async fn delete(&self, path: &str, options: DeleteOptions) -> Result<Bytes> {
        self.delete_json(path, &options.body_for_any()).await
    }

    // A tree is several times the size of its text, so it is not kept while the request waits for the disk.
    pub(super) fn post_json<'a>(&'a self, path: &'a str, body: Value) -> Call<'a, Bytes> {
        self.exchange(Method::POST, path, JSON, Some((JSON, text_of(&body))))
    }

    pub(super) async fn patch_json(&self, path: &str, patch: PatchRequest) -> Result<Bytes> {
        let (path, body) = (format!("{path}{}", patch.path_suffix()), (patch.content_type(), patch.text()));
        drop(patch);
        self.exchange(Method::PATCH, &path, JSON, Some(body)).await
    }

    pub(super) async fn delete_json(&self, path: &str, options: &Value) -> Result<Bytes> {
        self.exchange(Method::DELETE, path, JSON, Some((JSON, text_of(options)))).await
    }

    pub(super) async fn read(&self, path: &str) -> Result<Bytes> {
        self.exchange(Method::GET, path, JSON, None).await
    }

    /// Gives nothing if the answer is longer than `max_bytes`.
    pub(super) async fn read_up_to(&self, path: &str, max_bytes: usize) -> Result<Option<Bytes>> {
        let answer = async {
            match Limited::new(self.send(Method::GET, path, JSON, None).await?, max_bytes).collect().await {
                Ok(body) => Ok(Some(body.to_bytes())),
                Err(error) if error.is::<LengthLimitError>() => Ok(None),
                Err(error) => Err(unanswered(&*error)),
            }
        };
        self.in_time(path, pin!(answer)).await
    }

    /// Starts a read whose answer has no end.
    pub(super) async fn stream(&self, path: &str) -> Result<Body> {
        self.in_time(path, pin!(self.send(Method::GET, path, JSON, None))).await
    }

    fn exchange<'a>(
        &'a self,
        method: Method,
        path: &'a str,
        accept: &'a str,
        body: Option<(&'a str, Vec<u8>)>,
    ) -> Call<'a, Bytes> {
        Box::pin(async move {
            let answer = async { collect(self.send(method, path, accept, body).await?).await };
            self.in_time(path, pin!(answer)).await
        })
    }

    async fn in_time<T>(&self, path: &str, answer: Pin<&mut impl Future<Output = Result<T>>>) -> Result<T> {
        let answer = self.stalls.guard(path, answer);
        kelson_clock::real::timeout(TIMEOUT, answer).await.map_err(|error| unanswered(&error))?
    }

    fn send<'a>(
        &'a self,
        method: Method,
        path: &'a str,
        accept: &'a str,
        body: Option<(&'a str, Vec<u8>)>,
    ) -> Call<'a, Body> {
        Box::pin(async move {
            if self.leadership.as_ref().is_some_and(Leadership::is_over) {
                return Err(ApiError::unavailable("this server no longer holds the controllers' Lease"));
            }
            let head = Request::builder().method(method).uri(path);
            let head = head.header(header::ACCEPT, accept).header(header::USER_AGENT, self.manager);
            let request = match body {
                Some((content_type, body)) => head.header(header::CONTENT_TYPE, content_type).body(Body::from(body)),
                None => head.body(Body::empty()),
            };
            let request = request.map_err(|error| ApiError::bad_request(format!("cannot request {path}: {error}")))?;
            let response = self.client.send(request).await.map_err(|error| unanswered(&error))?;
            let status = response.status();
            if status.is_success() {
                return Ok(response.into_body());
            }
            Err(refusal(status.as_u16(), &collect(response.into_body()).await?))
        })
    }
}

pub(super) fn text_of(body: &Value) -> Vec<u8> {
    // A `Value` always serialises.
    serde_json::to_vec(body).unwrap_or_default()
}

async fn collect(body: Body) -> Result<Bytes> {
    Ok(body.collect().await.map_err(|error| unanswered(&error))?.to_bytes())
}

/// The error that a failed answer's body states.
pub(super) fn refusal(code: u16, body: &[u8]) -> ApiError {
    match serde_json::from_slice::<Value>(body) {
        Ok(status) if status["code"].is_u64() => ApiError::from_status(&status),
        _ => ApiError::new(code, "Unknown", String::from_utf8_lossy(body)),
    }
}

/// Like the server's own timeout, this leaves open whether a write took effect.
pub(super) fn unanswered(cause: &dyn std::error::Error) -> ApiError {
    ApiError::new(504, "Timeout", format!("the server gave no answer: {cause}"))
}

pub(super) fn unreadable(what: &str, cause: &serde_json::Error) -> ApiError {
    ApiError::internal(format!("cannot read the answer for {what}: {cause}"))
}
