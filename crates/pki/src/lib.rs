//! Keys, certificates and certificate authorities.
//!
//! Nothing here reads the clock: whatever depends on the time takes it as an argument. The exception is a TLS
//! handshake, where rustls supplies it.

mod authority;
mod certificate;
mod error;
mod identity;
mod issue;
pub mod jws;
pub mod jwt;
mod key;
mod name;
pub mod pem;
mod request;
mod signature;
mod subject;
pub mod tls;
mod verify;

pub use authority::Authority;
pub use certificate::Certificate;
pub use error::{Error, Result};
pub use identity::{Identity, check_key_pair};
pub use issue::{Purpose, Usages};
pub use key::PrivateKey;
pub use name::Name;
pub use request::{AlternativeName, SigningRequest};
pub use signature::KeyType;
pub use subject::Subject;
pub use verify::{Distrust, TrustStore, Verified};
