//! The one write path.
//!
//! `draft` turns what a client sent into an object: decode, patch or apply, prune, confine, default, track.
//! `finish` admits, allocates, prepares and validates it. `commit` stores it if the live object is still the one that
//! the draft was based on. `create`, `update` and `delete` are the verbs over those steps.

mod commit;
mod confine;
mod create;
mod delete;
mod draft;
mod finish;
mod retry;
mod status_metadata;
mod update;

use kelson_kinds::{Context, Object};
use serde_json::Value;

pub use commit::{Companions, Effects};
pub(crate) use delete::check_delete_preconditions;
pub(crate) use draft::prune;
pub use draft::{Change, PatchType, Sent};
pub use retry::Failure;
pub(crate) use retry::Turns;
pub(crate) use status_metadata::StatusGuard;
pub use status_metadata::{Allowance, StatusMetadata};

use crate::catalog::tree_of;
use crate::{Call, Registry, Result, Stored};

/// The object that a write starts from.
pub(crate) struct Live {
    /// As the store has it, perhaps in another version.
    pub stored: Stored,
    pub served: Stored,
    pub tree: Value,
    pub object: Box<dyn Object>,
}

impl Registry {
    pub(crate) async fn live(&self, call: &Call) -> Result<Option<Live>> {
        self.catch_up("").await?;
        let Some(stored) = call.storage()?.collection.get(&call.key()) else { return Ok(None) };
        let served = call.resource.serve(stored.clone()).await?;
        let tree = tree_of(&served)?;
        let object = call.resource.form.strategy().decode(tree.clone());
        Ok(Some(Live { stored, served, tree, object }))
    }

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
