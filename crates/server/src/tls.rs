//! The server's side of a TLS handshake.

use std::sync::Arc;

pub(crate) use kelson_registry::outbound::crypto;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, ProtocolVersion, ServerConfig, SignatureScheme,
    SupportedCipherSuite,
};
use tokio::sync::watch;
use x509_parser::x509::SubjectPublicKeyInfo;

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
        let verifier = ProofOfKey(provider.signature_verification_algorithms);
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(versions)?
            .with_client_cert_verifier(Arc::new(verifier))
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

/// Checks only that the client holds the key of the certificate that it shows.
///
/// Whether to trust the certificate is for authentication to say. A client with a bad one then gets a 401
/// instead of a broken connection, and can still use a token.
#[derive(Debug)]
struct ProofOfKey(WebPkiSupportedAlgorithms);

/// rustls would refuse to even read a version 1 certificate.
fn public_key<'a>(certificate: &'a CertificateDer<'_>) -> Result<SubjectPublicKeyInfo<'a>, Error> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate.subject_pki)
}

impl ClientCertVerifier for ProofOfKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?.subject_public_key.data;
        let candidates = self.0.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        candidates
            .flat_map(|(_, algorithms)| algorithms.iter())
            .any(|algorithm| algorithm.verify_signature(&key, message, signed.signature()).is_ok())
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = SubjectPublicKeyInfoDer::from(public_key(certificate)?.raw);
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
