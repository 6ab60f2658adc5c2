//! Whom an outbound call trusts, and who it says it is.

use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use serde_json::Value;
use x509_parser::time::ASN1Time;

use super::crypto;
use crate::Identity;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    /// Certificates in PEM.
    Bundle(Vec<u8>),
    System,
    Anyone,
}

impl Trust {
    /// From the `caBundle` and `insecureSkipTLSVerify` of a `clientConfig` or an APIService's `spec`.
    pub fn from_config(config: &Value) -> Self {
        match config["caBundle"].as_str().filter(|bundle| !bundle.is_empty()) {
            Some(bundle) => Self::Bundle(BASE64_STANDARD.decode(bundle).unwrap_or_default()),
            None if config["insecureSkipTLSVerify"] == true => Self::Anyone,
            None => Self::System,
        }
    }
}

/// The peer's certificate may be for any of `names`.
pub fn client_config(
    trust: &Trust,
    names: Vec<ServerName<'static>>,
    identity: Option<&Identity>,
) -> Result<Arc<ClientConfig>, String> {
    static SYSTEM: LazyLock<Arc<Anchors>> =
        LazyLock::new(|| Anchors::new(rustls_native_certs::load_native_certs().certs));
    let anchors = match trust {
        Trust::Anyone => None,
        Trust::System => Some(SYSTEM.clone()),
        Trust::Bundle(pem) => {
            match Anchors::new(CertificateDer::pem_slice_iter(crate::pem::unmarked(pem)).flatten().collect()) {
                none if none.roots.is_empty() => return Err("its caBundle holds no certificate in PEM form".into()),
                some => Some(some),
            }
        }
    };
    let provider = Arc::new(crypto());
    let verifier = Verifier { anchors, names, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder =
        builder.map_err(|why| why.to_string())?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some(identity) = identity else { return Ok(Arc::new(builder.with_no_client_auth())) };
    let key = identity.certified_key().map_err(|why| format!("the client certificate is unusable: {why}"))?;
    Ok(Arc::new(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key)))))
}

#[derive(Debug)]
struct Anchors {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Anchors {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Arc<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Arc::new(Self { roots, certificates })
    }
}

#[derive(Debug)]
struct Verifier {
    anchors: Option<Arc<Anchors>>,
    names: Vec<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        dialled: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(anchors) = &self.anchors else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(leaf)?;
        // Many webhooks serve the very certificate that is their bundle, marked as a CA. Go accepts that.
        if anchors.certificates.iter().any(|anchor| anchor == leaf) {
            check_dates(leaf, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &anchors.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if !self.names.iter().any(|name| verify_server_name(&parsed, name).is_ok()) {
            verify_server_name(&parsed, dialled)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_dates(leaf: &CertificateDer<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let (_, parsed) = x509_parser::parse_x509_certificate(leaf).map_err(|_| CertificateError::BadEncoding)?;
    let now = now.as_secs().try_into().ok().and_then(|seconds| ASN1Time::from_timestamp(seconds).ok());
    if now.is_some_and(|now| parsed.validity().is_valid_at(now)) { Ok(()) } else { Err(CertificateError::Expired) }
}
