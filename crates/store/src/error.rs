//! What can go wrong in a store.

use std::path::PathBuf;

use crate::{Key, Revision};

/// Why a read, a watch or a commit failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The write at position `write` of the commit expected no object.
    #[error("{key} already exists")]
    AlreadyExists { write: usize, key: Key },
    /// The write at position `write` of the commit expected an object.
    #[error("{key} does not exist")]
    NotFound { write: usize, key: Key },
    /// The write at position `write` of the commit expected another revision.
    #[error("{key} has changed, and is now at revision {current}")]
    Conflict { write: usize, key: Key, current: Revision },
    /// The caller made a commit or a body that can never be stored.
    #[error("the write cannot be stored: {0}")]
    Malformed(String),
    /// The caller narrowed a list or a watch by an index that the collection does not have.
    #[error("{0} have no index")]
    NotIndexed(String),
    /// The history no longer reaches back to the revision.
    #[error("too old resource version: {requested} ({oldest})")]
    Expired { requested: Revision, oldest: Revision },
    /// The store has not reached the revision. See [`Store::wait_for`](crate::Store::wait_for).
    #[error("Too large resource version: {requested}, current: {current}")]
    Future { requested: Revision, current: Revision },
    #[error("the object is too large for etcd")]
    TooLarge,
    /// Nothing was written. Trying again is safe.
    #[error("{0}")]
    Unavailable(String),
    /// The write is not visible now, but may yet turn out to have happened.
    #[error("the write may or may not have been stored: {0}")]
    OutcomeUnknown(String),
    #[error("the store is shutting down")]
    Closed,
}

/// Why a store could not be opened. Each message is one line that says what to do.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{} is in use by another kelson; stop that one, or choose another data folder", path.display())]
    InUse { path: PathBuf },
    #[error(
        "{} has format {found}, and this kelson reads up to format {supported}; run a newer kelson, or choose another data folder",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: i64, supported: i64 },
    #[error(
        "{} is corrupt ({cause}); restore a snapshot, or keep what is readable with `kelson salvage --data-dir FOLDER`",
        path.display()
    )]
    Corrupt { path: PathBuf, cause: String },
    #[error("{} is corrupt ({cause}); nothing was restored", path.display())]
    BadSnapshot { path: PathBuf, cause: String },
    #[error("cannot save {}: {cause}", path.display())]
    NotSaved { path: PathBuf, cause: String },
    #[error("there is nothing to salvage in {}: {cause}", path.display())]
    NothingToSalvage { path: PathBuf, cause: &'static str },
    #[error(
        "cannot encrypt {}: the disk is full, and writing the file anew takes up to {mib} MiB; make room and start again",
        path.display()
    )]
    NoRoomToEncrypt { path: PathBuf, mib: u64 },
    #[error(
        "{} may hold plain text, and cannot be encrypted ({cause}); delete it and the files that begin with its name, or move them out of the data folder",
        path.display()
    )]
    KeptInTheClear { path: PathBuf, cause: String },
    #[error("cannot open {}: {cause}", path.display())]
    Io { path: PathBuf, cause: String },
    #[error("cannot read {key} in {}: {cause}", path.display())]
    Sealed { path: PathBuf, key: String, cause: String },
    #[error("{} exists; pass --replace to set it aside, or choose another data folder", path.display())]
    Occupied { path: PathBuf },
    #[error("cannot use etcd: {0}")]
    Etcd(String),
}
