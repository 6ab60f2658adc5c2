//! `metadata.managedFields`: who owns which fields, and server-side apply on top of that.

mod apply;
mod conflict;
mod creation;
mod entries;
mod last_applied;
mod scale;
mod track;
mod versions;

use kelson_schema::Schema;
use serde_json::Value;

pub use conflict::{ApplyError, Conflict, Owner};
pub use entries::MAX_UPDATE_ENTRIES;
pub use scale::{lend_replicas, return_replicas};
pub use track::differs_only_in_times;
pub use versions::{Version, Versions};

use crate::Scope;

/// One manager's write to one kind of object.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub schema: &'a Schema,
    /// What a new object is compared with: the kind's zero value, whose empty structs nobody owns.
    pub blank: &'a Value,
    pub api_version: &'a str,
    /// Without them, every entry is taken to have the paths of this version.
    pub versions: Option<&'a dyn Versions>,
    pub manager: &'a str,
    /// Empty for the resource itself.
    pub subresource: &'a str,
    pub scope: Scope<'a>,
    /// Now, in RFC 3339 with whole seconds in UTC.
    pub time: &'a str,
}

/// The object that a write replaces. Its managed fields travel apart, so that they are moved and not copied.
pub struct Live<'a> {
    pub object: &'a Value,
    pub managed_fields: Option<Value>,
}

impl<'a> From<&'a Value> for Live<'a> {
    fn from(object: &'a Value) -> Self {
        Self { object, managed_fields: entries::list(object).cloned() }
    }
}
