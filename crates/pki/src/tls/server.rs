//! What a server asks of a client's certificate during the handshake.

use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, PeerMisbehaved, SignatureScheme};

use crate::certificate;
use crate::signature::Algorithm::{self, Ecdsa, Ed25519, RsaPkcs1, RsaPss};
use crate::signature::Hash::{Sha256, Sha384, Sha512};
use crate::signature::{self, KeyType};

/// Anyone can make the server do arithmetic with a key of their choice.
const MOST_RSA_BITS: usize = 8192;

/// Best first, with the curve that TLS 1.3 ties a scheme to. TLS 1.2 allows any.
const SCHEMES: [(SignatureScheme, Algorithm, Option<KeyType>); 10] = [
    (SignatureScheme::ECDSA_NISTP256_SHA256, Ecdsa(Sha256), Some(KeyType::P256)),
    (SignatureScheme::ECDSA_NISTP384_SHA384, Ecdsa(Sha384), Some(KeyType::P384)),
    (SignatureScheme::ECDSA_NISTP521_SHA512, Ecdsa(Sha512), Some(KeyType::P521)),
    (SignatureScheme::ED25519, Ed25519, None),
    (SignatureScheme::RSA_PSS_SHA256, RsaPss(Sha256), None),
    (SignatureScheme::RSA_PSS_SHA384, RsaPss(Sha384), None),
    (SignatureScheme::RSA_PSS_SHA512, RsaPss(Sha512), None),
    (SignatureScheme::RSA_PKCS1_SHA256, RsaPkcs1(Sha256), None),
    (SignatureScheme::RSA_PKCS1_SHA384, RsaPkcs1(Sha384), None),
    (SignatureScheme::RSA_PKCS1_SHA512, RsaPkcs1(Sha512), None),
];

/// Checks only that the client holds the key of the certificate that it shows.
///
/// Whether to trust the certificate is for authentication to say. A client with a bad one then gets a 401
/// instead of a broken connection, and can still use a token.
#[derive(Debug)]
pub struct ProofOfKey;

impl ClientCertVerifier for ProofOfKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        for der in intermediates.iter().chain([leaf]) {
            let parsed = certificate::parse(der).map_err(|_| CertificateError::BadEncoding)?;
            let is_negative = parsed.raw_serial().first().is_some_and(|byte| byte & 0x80 != 0);
            let is_huge =
                matches!(KeyType::of(parsed.public_key()), Some(KeyType::Rsa { bits }) if bits > MOST_RSA_BITS);
            if is_negative || is_huge {
                return Err(CertificateError::BadEncoding.into());
            }
        }
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify(message, leaf, signed, false)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify(message, leaf, signed, true)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        SCHEMES.map(|(scheme, ..)| scheme).into()
    }
}

fn verify(
    message: &[u8],
    leaf: &[u8],
    signed: &DigitallySignedStruct,
    is_tls13: bool,
) -> Result<HandshakeSignatureValid, Error> {
    let leaf = certificate::parse(leaf).map_err(|_| CertificateError::BadEncoding)?;
    let key = leaf.public_key();
    let offered = SCHEMES.into_iter().find(|(scheme, algorithm, curve)| {
        let suits_tls13 = !matches!(algorithm, RsaPkcs1(_)) && (curve.is_none() || *curve == KeyType::of(key));
        *scheme == signed.scheme && (suits_tls13 || !is_tls13)
    });
    let (_, algorithm, _) = offered.ok_or(PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme)?;
    signature::verify(key, algorithm, message, signed.signature()).map_err(|_| CertificateError::BadSignature)?;
    Ok(HandshakeSignatureValid::assertion())
}
