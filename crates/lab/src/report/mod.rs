//! What people ask of a recording. Each report is a method of [`Recording`](crate::record::Recording).

mod fields;
mod fights;
mod history;
mod roles;
mod summary;
mod unused;

pub use fields::FieldChange;
pub use fights::{Fight, Manager};
pub use history::{ChangeType, History, HistoryEntry, HistoryQuery};
pub use roles::{Names, Roles};
pub use summary::{Repeat, Summary, Tally};
pub use unused::{UnusedRight, UnusedRights};

use kelson_catalog::Catalog;

use crate::record::Recording;

/// How many users a note names.
const MAX_USERS_NAMED: usize = 20;

impl Recording {
    /// A name with a typing mistake would otherwise look like a client that did nothing.
    fn note_on_stranger(&self, user: &str) -> String {
        let mut users = Vec::from_iter(self.rights.users());
        // kelson's controllers are many, and rarely meant.
        users.sort_by_key(|user| user.starts_with("system:kube-") || user.contains(":kube-system:"));
        let more = if users.len() > MAX_USERS_NAMED { " and more" } else { "" };
        users.truncate(MAX_USERS_NAMED);
        format!("Nothing is recorded of the user {user:?}. There is of {}{more}.", users.join(", "))
    }
}

/// The name of the resource that is stored under a prefix. A custom one may have lost its definition.
fn resource_at(catalog: &Catalog, prefix: &str) -> String {
    match catalog.resources().iter().find(|it| it.storage().is_some_and(|storage| storage.prefix() == prefix)) {
        Some(resource) => resource.name.to_string(),
        None => prefix.split_once('/').map_or(prefix.into(), |(group, plural)| format!("{plural}.{group}")),
    }
}
