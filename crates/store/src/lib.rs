//! Revisions, compare-and-swap, snapshots and watch history.
//!
//! A [`Store`] keeps every object in memory, in one [`Collection`] per resource. Reads and watches never leave
//! memory. Writes go through [`Store::commit`], and become visible only once they are durable.
//!
//! The store knows no kinds: an object is a [`Key`], a [`Revision`] and a JSON [`Body`].

mod at_rest;
mod backend;
mod body;
mod cache;
mod change;
mod collection;
mod delta;
mod draft;
mod embedded;
mod encoding_cache;
mod error;
mod etcd;
mod file;
mod history;
mod key;
mod keyframes;
mod listing;
mod object;
mod reader;
mod scan;
mod signal;
mod snapshot;
mod store;
mod table;
mod text;
mod watch;
mod watch_cache;
mod witness;
mod write;

pub use at_rest::{Cipher, Decoded, ENCRYPTED, Encoding, Opened, Plain};
pub use body::{Body, Member, TypeMeta};
pub use change::{Change, ChangeKind};
pub use collection::{Collection, CollectionSpec, ListOptions, Page};
pub use draft::Draft;
pub use encoding_cache::EncodingCache;
pub use error::{Error, OpenError};
pub use etcd::{EtcdSettings, EtcdTls, ImportError, Peek, import, peek};
pub use file::{Chunks, Loss, Restored, Salvaged, read_snapshot, restore, salvage, save};
pub use history::LONGEST_HOLD;
pub use key::{Key, Revision};
pub use object::{Object, ValueProblem};
pub use reader::{Freshness, Reader};
pub use snapshot::Snapshot;
pub use store::{Options, Store};
pub use text::{Piece, Text};
pub use watch::Watch;
pub use witness::Witness;
pub use write::{Expect, Write};
