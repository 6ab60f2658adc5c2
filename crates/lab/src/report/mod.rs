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

/// A name with a typing mistake would otherwise look like a client that did nothing.
fn note_on_stranger(user: &str) -> String {
    format!("Nothing is recorded of the user {user:?}. Without --user, `kelson requests` shows every user's name.")
}

/// The name of the resource that is stored under a prefix. A custom one may have lost its definition.
fn resource_at(catalog: &Catalog, prefix: &str) -> String {
    match catalog.resources().iter().find(|it| it.storage().is_some_and(|storage| storage.prefix() == prefix)) {
        Some(resource) => resource.name.to_string(),
        None => prefix.split_once('/').map_or(prefix.into(), |(group, plural)| format!("{plural}.{group}")),
    }
}
