//! What a node and its cluster say to each other.

mod api;
mod credentials;
mod entry;
mod handshake;
mod objects;
mod settings;
mod token;

pub use api::Api;
pub(crate) use credentials::{Credentials, Role, State};
pub use entry::Entry;
pub(crate) use entry::{Membership, own_client};
pub use handshake::{hosts_at, key_at, pinned_authority};
pub use objects::install;
pub(crate) use objects::register;
pub(crate) use settings::Published;
pub use settings::{BuiltIn, Settings};
pub use token::JoinToken;
