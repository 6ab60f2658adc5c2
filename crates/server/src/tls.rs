//! The server's side of a TLS handshake.

use std::sync::Arc;

use kelson_pki::tls::{ProofOfKey, crypto};
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{Error, ProtocolVersion, ServerConfig, SupportedCipherSuite};
use tokio::sync::watch;

/// What the server presents, and what it will negotiate.
pub struct TlsSettings {
    /// Each handshake takes the latest.
    pub certificate: watch::Receiver<Arc<CertifiedKey>>,
    pub allow_tls12: bool,
    /// The IANA names of the TLS 1.2 cipher suites to allow. All are allowed if this is empty.
    pub cipher_suites: Vec<String>,
}

impl TlsSettings {
    pub(crate) fn into_config(self) -> Result<ServerConfig, Error> {
        let mut provider = crypto();
        if self.allow_tls12 && !self.cipher_suites.is_empty() {
            let supported: Vec<_> = provider.cipher_suites.iter().filter_map(tls12_name).collect();
            // Go also spells the ChaCha20 suites without their hash.
            let wanted = |name: &str| self.cipher_suites.iter().any(|s| s == name || format!("{s}_SHA256") == name);
            if !supported.iter().any(|name| wanted(name)) {
                let supported = supported.join(", ");
                return Err(Error::General(format!("none of the cipher suites is supported; these are: {supported}")));
            }
            provider.cipher_suites.retain(|suite| tls12_name(suite).is_none_or(wanted));
        }
        let versions = if self.allow_tls12 { rustls::ALL_VERSIONS } else { &[&rustls::version::TLS13][..] };
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(versions)?
            .with_client_cert_verifier(Arc::new(ProofOfKey))
            .with_cert_resolver(Arc::new(Latest(self.certificate)));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        // Kubernetes clients keep their connections and never resume a session.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

#[derive(Debug)]
struct Latest(watch::Receiver<Arc<CertifiedKey>>);

impl ResolvesServerCert for Latest {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.borrow().clone())
    }
}

fn tls12_name(suite: &SupportedCipherSuite) -> Option<&'static str> {
    suite.suite().as_str().filter(|_| suite.version().version == ProtocolVersion::TLSv1_2)
}
