//! What the two sides of a TLS handshake check.

mod client;
mod server;

use rustls::crypto::{CryptoProvider, ring};

pub use self::client::{Trust, client_config};
pub use self::server::ProofOfKey;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but the provider that does is slow to start")]
pub fn crypto() -> CryptoProvider {
    // The default order starts with P-384, which takes over a millisecond and costs most clients a round trip.
    let kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1, ring::kx_group::SECP384R1];
    CryptoProvider { kx_groups, ..ring::default_provider() }
}
