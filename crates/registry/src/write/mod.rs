//! The one write path.
//!
//! `draft` turns what a client sent into an object: decode, `patch` or apply, prune, `confine`, default, `ownership`.
//! `finish` admits, allocates, prepares and validates it. `commit` stores it if the live object is still the one that
//! the draft was based on. `create`, `update` and `delete` are the verbs over those steps.

mod commit;
mod confine;
mod create;
mod delete;
mod draft;
mod finish;
mod live;
mod ownership;
mod patch;
mod retry;
mod status_metadata;
mod update;

use kelson_kinds::Context;
use serde_json::Value;

pub use commit::{Companions, Effects};
pub(crate) use delete::check_delete_preconditions;
pub(crate) use draft::prune;
pub use draft::{Change, PatchType, Sent};
use live::Live;
pub use retry::Failure;
pub(crate) use retry::Turns;
pub(crate) use status_metadata::StatusGuard;
pub use status_metadata::{Allowance, StatusMetadata};

use crate::{Call, Registry};

impl Registry {
    pub(crate) fn context<'a>(&self, call: &'a Call) -> Context<'a> {
        Context {
            now: jiff::Timestamp::now(),
            user: &call.user,
            subresource: call.subresource_name(),
            allow_privileged: self.config.allow_privileged,
        }
    }
}

/// A string in a tree's metadata, or an empty one.
fn metadata_text<'a>(tree: &'a Value, field: &str) -> &'a str {
    tree["metadata"][field].as_str().unwrap_or_default()
}
