//! Objects at rest, as Kubernetes keeps them: under which keys, in which encodings, and how encrypted.
//!
//! The store knows no kinds, so it is handed [`Kubernetes`] and [`Encryption`].

mod ciphers;
mod encoding;
mod encryption;
mod keys;
mod older_definition;

pub use encoding::Kubernetes;
pub use encryption::Encryption;
pub use keys::{PORT_CLAIMS, SERVER_LEASES};
