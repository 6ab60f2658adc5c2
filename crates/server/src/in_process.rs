//! The server as a tower service, for clients in the same process.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Map};
use kelson_object::User;
use tower::BoxError;

use crate::pipeline::Caller;
use crate::{Body, Response, Server};

/// Sends requests through every stage of the server as one user, with no socket.
#[derive(Clone)]
pub struct InProcess {
    server: Server,
    user: Arc<User>,
}

impl Server {
    pub fn in_process(&self, user: User) -> InProcess {
        InProcess { server: self.clone(), user: Arc::new(user) }
    }
}

impl<B> tower::Service<http::Request<B>> for InProcess
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = Map<BoxFuture<'static, Response>, fn(Response) -> Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        self.server.respond(Caller::Local(self.user.clone()), request.map(Body::wrap)).map(Ok)
    }
}
