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
mod collection;
mod embedded;
mod error;
mod etcd;
mod history;
mod key;
mod object;
mod scan;
mod shelf;
mod signal;
mod store;
mod table;
mod watch;
mod write;

pub use at_rest::{Cipher, Decoded, ENCRYPTED, Encoding, Opened, Plain};
pub use body::{Body, Member, TypeMeta};
pub use collection::{Collection, CollectionSpec, ListOptions, Page};
pub use embedded::restore;
pub use error::{Error, OpenError};
pub use etcd::{EtcdSettings, EtcdTls, ImportError, import};
pub use history::{Change, ChangeKind};
pub use key::{Key, Revision};
pub use object::{Flaw, Object};
pub use store::{Options, Store};
pub use watch::Watch;
pub use write::{Expect, Write};
