//! The test lab's routes under `/kelson/`. Only a cluster that keeps no data has a lab, and only for administrators.

mod clock;
mod controls;
mod director;
mod faults;
mod forks;
mod reports;
mod settle;
mod visit;
mod writers;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use http::StatusCode;
use kelson_catalog::{Attributes, Verb};
use kelson_lab::fault::Faults;
use kelson_lab::record::Recording;
use kelson_meta::ApiError;
use kelson_registry::Registry;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

pub use self::controls::Controls;
pub use self::director::{Cue, Director, Turn};
pub(crate) use self::visit::{StaleAt, Visit};
use self::writers::{UnderWay, Writers};
use crate::{Body, Request, Response, Server, attributes, response};

const MAX_BODY_BYTES: usize = 64 << 10;
const STORED: &str = "this cluster keeps its data, so it has no test lab: \
    use `kelson run`, `kelson envtest` or `kelson up --in-memory`";

/// The state of one cluster's lab.
pub struct Lab {
    pub faults: Faults,
    pub recording: Recording,
    controls: OnceLock<Arc<dyn Controls>>,
    director: OnceLock<Arc<dyn Director>>,
    writers: Writers,
    /// Held by the one advance of the clock that is under way.
    advancing: tokio::sync::Mutex<()>,
}

impl Lab {
    pub(crate) fn new(registry: &Registry, stopping: &CancellationToken) -> Self {
        let (faults, recording) = (Faults::new(stopping.clone()), Recording::new(registry.clock()));
        let (of_changes, of_rights) = recording.witnesses();
        registry.set_witnesses(of_changes, of_rights);
        let (controls, director, writers, advancing) = Default::default();
        Self { faults, recording, controls, director, writers, advancing }
    }

    /// The first that is set stays. It must not hold the server.
    pub fn set_director(&self, director: Arc<dyn Director>) {
        let _ = self.director.set(director);
    }

    /// The first that is attached stays. It must not hold the server.
    pub fn attach(&self, controls: Arc<dyn Controls>) {
        self.controls.get_or_init(|| controls);
    }

    fn controls(&self) -> Result<&dyn Controls, ApiError> {
        self.controls.get().map(|controls| &**controls).ok_or_else(|| ApiError::unavailable("the cluster is starting"))
    }

    /// For each authorized request. If it is a write, the cluster has not settled while the result lives.
    pub(crate) fn note_write<'a>(&'a self, asked: &'a Attributes, request: &Request) -> Option<UnderWay<'a>> {
        self.writers.begin(asked, request)
    }

    /// A controller that starts after a deletion cannot see what was deleted, so in a fork it starts before. An update
    /// can delete too, by taking away the last finalizer.
    pub(crate) async fn prepare_for(&self, asked: &Attributes, is_in_process: bool) {
        let deletes = matches!(asked.verb, Verb::Delete | Verb::DeleteCollection);
        let may_delete = deletes || matches!(asked.verb, Verb::Update | Verb::Patch) || asked.subresource == "eviction";
        let Some(controls) = self.controls.get().filter(|_| may_delete && asked.is_resource()) else { return };
        if let Some(started) = controls.start_watchers_of(&asked.group, &asked.resource) {
            started.await;
        }
        // Once a kind is gone, the collector cannot ask whether an owner of that kind exists.
        let is_controller = is_in_process && asked.user.name.starts_with("system:");
        if deletes && asked.group == "apiextensions.k8s.io" && !is_controller {
            controls.start_collector().await;
        }
    }
}

type Handler = for<'a> fn(Call<'a>) -> BoxFuture<'a, Result<Response, ApiError>>;

fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clock" => |call| Box::pin(clock::respond(call)),
        "forks" => |call| Box::pin(forks::respond(call)),
        "settle" => |call| Box::pin(settle::respond(call)),
        "faults" => |call| Box::pin(faults::respond(call)),
        "history" => |call| Box::pin(reports::history(call)),
        "rbac" => |call| Box::pin(reports::rbac(call)),
        "requests" => |call| Box::pin(reports::requests(call)),
        _ => return None,
    })
}

/// A path that belongs to the lab: `/kelson/NAME` or `/kelson/NAME/REST`.
pub(crate) struct Route<'a> {
    handler: Handler,
    rest: &'a str,
}

impl<'a> Route<'a> {
    pub fn of(attributes: &'a Attributes) -> Option<Self> {
        let path = attributes.path.strip_prefix("/kelson/")?;
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        Some(Self { handler: handler(name)?, rest })
    }

    pub async fn respond(self, server: &Server, asked: &Attributes, request: Request) -> Result<Response, ApiError> {
        require_every_right(server, asked).await?;
        let lab = server.lab().ok_or_else(|| ApiError::bad_request(STORED))?;
        (self.handler)(Call { server, lab, rest: self.rest, request }).await
    }
}

/// The lab reads and disturbs everything. The right to its paths is not enough, as that is often granted by wildcard.
async fn require_every_right(server: &Server, asked: &Attributes) -> Result<(), ApiError> {
    let (user, all) = (asked.user.clone(), || "*".to_owned());
    let everything = Attributes { user, verb: Verb::from("*"), group: all(), resource: all(), ..Attributes::default() };
    match server.registry().authorizer().allows(&everything).await {
        true => Ok(()),
        false => Err(asked.forbidden("the test lab is for administrators, who may do everything to every resource")),
    }
}

/// An administrator's request to a lab.
struct Call<'a> {
    server: &'a Server,
    lab: &'a Lab,
    /// What follows the route's name in the path, without the slash.
    rest: &'a str,
    request: Request,
}

impl Call<'_> {
    /// The method and the rest of the path, to match on.
    fn action(&self) -> (&str, &str) {
        (self.request.method().as_str(), self.rest)
    }

    /// The answer to an action that the route does not have.
    fn unsupported(&self) -> ApiError {
        response::wrong_method(&self.request)
    }

    fn parameter(&self, name: &str) -> Option<Cow<'_, str>> {
        attributes::parameter(self.request.uri().query().unwrap_or_default(), name)
    }

    /// For a long wait, which must not hold up the cluster's stop.
    fn until_stopped<F: Future>(&self, wait: F) -> impl Future<Output = Result<F::Output, ApiError>> + use<F> {
        let waited = self.server.stopping().clone().run_until_cancelled_owned(wait);
        async { waited.await.ok_or_else(|| ApiError::unavailable("the cluster has stopped")) }
    }

    /// The JSON body. An empty one counts as `{}`.
    async fn body<T: DeserializeOwned>(&mut self) -> Result<T, ApiError> {
        let bytes = std::mem::replace(self.request.body_mut(), Body::empty()).read(MAX_BODY_BYTES).await?;
        serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes })
            .map_err(|error| ApiError::bad_request(format!("cannot read the request's body: {error}")))
    }
}

fn answer(code: StatusCode, value: &impl Serialize) -> Result<Response, ApiError> {
    let value = serde_json::to_value(value).map_err(|error| ApiError::internal(error.to_string()))?;
    Ok(response::json(code, &value))
}
