//! What is known about a write, beside its objects.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kelson_table::Profile;

/// Who sent a request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

/// All that a strategy may know beyond the objects themselves.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// When a strategy gets it, the gates of the fields that the stored object already uses count as on.
    pub profile: Profile,
    pub now: Timestamp,
    pub user: &'a User,
    /// Empty for a write to the object itself.
    pub subresource: &'a str,
    /// Whether containers may be privileged.
    pub allow_privileged: bool,
}
