//! Client certificates.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use kelson_registry::User;
use kelson_registry::access::{CredentialError, authenticated};
use parking_lot::RwLock;
use ring::digest::{SHA256, digest};
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;

const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";
/// The subject attribute that Kubernetes reads a UID from.
const UID_OID: &str = "1.3.6.1.4.1.57683.2";

/// The certificate authorities whose clients are believed. Clones share them.
#[derive(Clone)]
pub struct Authorities(Arc<Current>);

struct Current {
    verifier: RwLock<Arc<dyn ClientCertVerifier>>,
    /// Rises after each replacement.
    generation: AtomicU64,
}

/// The user that a trusted certificate names.
pub(crate) struct Certified {
    pub user: Arc<User>,
    /// Seconds since the epoch.
    expires: u64,
    leaf: CertificateDer<'static>,
    intermediates: Vec<CertificateDer<'static>>,
    /// Of the authorities that last vouched for it.
    generation: AtomicU64,
}

impl Authorities {
    pub fn from_pem(pem: &str) -> Result<Self, CredentialError> {
        let unusable = |error: &dyn std::fmt::Display| CredentialError(format!("a certificate is not usable: {error}"));
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
            roots.add(certificate.map_err(|error| unusable(&error))?).map_err(|error| unusable(&error))?;
        }
        let provider = Arc::new(crate::tls::crypto());
        let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider).build();
        let verifier = verifier.map_err(|_| CredentialError("it holds no PEM certificate".into()))?;
        Ok(Self(Arc::new(Current { verifier: RwLock::new(verifier), generation: AtomicU64::new(0) })))
    }

    /// From the next request on, also on connections that are open, only these authorities count.
    pub fn replace(&self, pem: &str) -> Result<(), CredentialError> {
        *self.0.verifier.write() = Self::from_pem(pem)?.verifier();
        self.0.generation.fetch_add(1, Ordering::Release);
        Ok(())
    }

    fn verifier(&self) -> Arc<dyn ClientCertVerifier> {
        self.0.verifier.read().clone()
    }

    /// A connection may outlast its certificate, or the trust in its authority.
    pub(super) fn still_trust(&self, certified: &Certified) -> bool {
        let (now, generation) = (UnixTime::now(), self.0.generation.load(Ordering::Acquire));
        if certified.generation.load(Ordering::Relaxed) != generation {
            if self.verifier().verify_client_cert(&certified.leaf, &certified.intermediates, now).is_err() {
                return false;
            }
            certified.generation.store(generation, Ordering::Relaxed);
        }
        now.as_secs() <= certified.expires
    }

    pub(super) fn certify(&self, leaf: &CertificateDer, intermediates: &[CertificateDer]) -> Result<Certified, String> {
        let generation = AtomicU64::new(self.0.generation.load(Ordering::Acquire));
        self.verifier().verify_client_cert(leaf, intermediates, UnixTime::now()).map_err(|error| error.to_string())?;
        let (_, certificate) = x509_parser::parse_x509_certificate(leaf).map_err(|error| error.to_string())?;
        let subject = certificate.subject();
        let name =
            subject.iter_common_name().last().and_then(|name| name.as_str().ok()).filter(|name| !name.is_empty());
        let uid = subject.iter_attributes().find(|attribute| attribute.attr_type().to_id_string() == UID_OID);
        let fingerprint: String = digest(&SHA256, leaf).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let user = User {
            name: name.ok_or("it has no common name")?.into(),
            uid: uid.and_then(|uid| uid.as_str().ok()).unwrap_or_default().into(),
            groups: subject.iter_organization().filter_map(|group| group.as_str().ok()).map(String::from).collect(),
            extra: [(CREDENTIAL_ID.into(), vec![format!("X509SHA256={fingerprint}")])].into(),
        };
        let expires = certificate.validity().not_after.timestamp().try_into().unwrap_or_default();
        let intermediates = intermediates.iter().map(|it| it.clone().into_owned()).collect();
        Ok(Certified { user: authenticated(user), expires, leaf: leaf.clone().into_owned(), intermediates, generation })
    }
}
