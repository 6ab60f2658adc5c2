//! A part of this process that sees each request from outside, and may hold it up or fail it. Rules cannot do that by
//! what other clients or processes are doing, as `kelson explore` must.

use futures::future::BoxFuture;
use kelson_catalog::Attributes;
use kelson_meta::ApiError;

use crate::Server;

/// An error takes the place of the request's own answer.
pub type Turn<'a> = BoxFuture<'a, Result<(), ApiError>>;

pub trait Director: Send + Sync {
    /// Comes before authorization and the fault rules.
    fn before<'a>(&'a self, server: &'a Server, asked: &'a Attributes, cue: &'a mut Cue) -> Turn<'a>;

    /// Comes before the answer, unless the client has gone.
    fn after<'a>(&'a self, server: &'a Server, asked: &'a Attributes, cue: &'a Cue) -> Turn<'a>;
}

/// What a director knows of a request beside its attributes.
#[derive(Default)]
pub struct Cue {
    /// The user who sent it, before any impersonation.
    pub sender: String,
    pub allows_stale: bool,
    /// The revision from which a watch goes on, if it does not begin with a state.
    pub resumes_after: Option<u64>,
    /// The director's own note.
    pub mark: Option<&'static str>,
    /// This and the rest are known afterwards.
    pub code: u16,
    /// That of its last change.
    pub revision: Option<u64>,
    /// The name that a create was stored under, or asked for.
    pub created: String,
}
