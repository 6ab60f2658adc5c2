//! A store's files: a SQLite database with one row for each object, its log, and a high-water mark.
//!
//! Three checks make a start either whole or refused. Each row has a checksum, a summary in the database tells which
//! rows it should have, and the mark tells how far the database and its log should reach.

mod database;
mod fault;
mod health;
mod journal;
mod load;
mod mark;
mod paths;
mod reseal;
mod reserve;
mod restore;
mod rows;
mod salvage;
mod summary;
mod transfer;

pub(crate) use health::FileHealth;
pub(crate) use journal::FileJournal;
pub use restore::{Restored, read_snapshot, restore};
pub use salvage::{Loss, Salvaged, salvage};
pub use transfer::{Chunks, save};
