//! The one write path.
//!
//! The drafter turns what a client sent into an object.
//! `finish` admits, allocates, prepares and validates it. `commit` stores it if the live object is still the one that
//! the draft was based on. `create`, `update` and `delete` are the verbs over those steps.

mod commit;
mod connect;
mod create;
mod delete;
mod finish;
mod live;
mod unsafe_delete;
mod update;

use kelson_catalog::Call;
use kelson_object::Context;

use crate::Verbs;
use live::Live;

pub use delete::check_delete_preconditions;

impl Verbs {
    pub(crate) fn context<'a>(&self, call: &'a Call) -> Context<'a> {
        Context {
            profile: self.profile,
            now: self.store.clock().now(),
            user: &call.user,
            subresource: call.subresource_name(),
            allow_privileged: self.allow_privileged,
        }
    }
}
