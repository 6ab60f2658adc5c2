//! Objects at rest, as Kubernetes keeps them: under which keys, in which encodings, how encrypted, and of which version.
//!
//! The store knows no kinds, so it is handed [`Kubernetes`] and [`Encryption`].

mod ciphers;
mod encoding;
mod encryption;
mod keys;
mod kms;
mod migration;
mod older_definition;
mod record;

pub use encoding::Kubernetes;
pub use encryption::Encryption;
pub use keys::{PORT_CLAIMS, SERVER_LEASES};
pub use migration::Migration;
pub use record::Record;
