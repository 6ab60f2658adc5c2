//! A certificate together with its key.

use std::sync::Arc;

use rustls::sign::CertifiedKey;
use x509_parser::public_key::PublicKey;

use crate::{Error, Result, certificate, key, pem, tls};

/// A certificate chain and its key, both as PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    /// Fails unless the certificate and the key are readable and belong together.
    pub fn check(&self) -> Result<()> {
        self.certified_key().map(drop)
    }

    /// What one side of a TLS handshake presents.
    pub fn certified_key(&self) -> Result<Arc<CertifiedKey>> {
        let chain = pem::decode_certificates(&self.certificate)?;
        let key = tls::crypto().key_provider.load_private_key(key::decode(&self.key)?)?;
        // rustls' own comparison cannot read a version 1 certificate.
        if key.public_key().as_deref() != Some(certificate::parse(&chain[0])?.public_key().raw) {
            return Err(Error::KeyMismatch);
        }
        Ok(Arc::new(CertifiedKey::new(chain, key)))
    }
}

/// Whether the two files of a TLS Secret belong together. It takes any type of key, also one that cannot sign here.
pub fn check_key_pair(chain: &[u8], key: &[u8]) -> Result<(), &'static str> {
    let first_block = |bytes, label| pem::blocks(bytes).map_while(Result::ok).find(|it| it.label.ends_with(label));
    let leaf = first_block(chain, "CERTIFICATE").ok_or("tls.crt holds no PEM certificate")?;
    let key = first_block(key, "PRIVATE KEY").ok_or("tls.key holds no PEM private key")?.contents;
    let certificate = leaf.parse_x509().map_err(|_| "tls.crt holds a malformed certificate")?;
    // Every encoding of an RSA key holds its modulus, and an EC key holds its point if it is long enough to.
    let public_part = match certificate.public_key().parsed() {
        Ok(PublicKey::RSA(rsa)) => rsa.modulus.to_vec(),
        Ok(PublicKey::EC(point)) if key.len() > point.data().len() * 3 / 2 => point.data().to_vec(),
        _ => return Ok(()),
    };
    memchr::memmem::find(&key, &public_part).map(drop).ok_or("tls.key is not the key of the certificate in tls.crt")
}
