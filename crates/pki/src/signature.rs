//! Checking signatures, with the algorithms that Kubernetes accepts.
//!
//! ring checks the common ones. RustCrypto's slower code has the rest: P-521, ECDSA with SHA-512, and RSA keys that are
//! very small or very large. It only ever sees public keys.

use std::ops::RangeInclusive;

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use ring::digest;
use ring::signature::{self as fast, UnparsedPublicKey, VerificationAlgorithm};
use rsa::{BoxedUint, Pkcs1v15Sign, Pss};
use sha2::{Sha256, Sha384, Sha512};
use x509_parser::asn1_rs::{Oid, oid};
use x509_parser::certificate::X509Certificate;
use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::oid_registry as oids;
use x509_parser::public_key::PublicKey;
use x509_parser::signature_algorithm::RsaSsaPssParams;
use x509_parser::x509::{AlgorithmIdentifier, SubjectPublicKeyInfo};

use crate::{Error, Result};

const RSA_BITS: RangeInclusive<usize> = 1024..=16384;
pub(crate) const RING_RSA_BITS: RangeInclusive<usize> = 2048..=8192;
const MGF1: Oid = oid!(1.2.840.113549.1.1.8);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Clone, Copy)]
pub(crate) enum Algorithm {
    RsaPkcs1(Hash),
    /// With a salt as long as the hash.
    RsaPss(Hash),
    Ecdsa(Hash),
    Ed25519,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyType {
    Rsa { bits: usize },
    P256,
    P384,
    P521,
    Ed25519,
}

pub(crate) fn verify_certificate(certificate: &X509Certificate, issuer: &X509Certificate) -> Result<()> {
    let algorithm = Algorithm::named(&certificate.signature_algorithm)?;
    verify(issuer.public_key(), algorithm, certificate.tbs_certificate.as_ref(), &certificate.signature_value.data)
}

/// As in Kubernetes, SHA-1 will do here: a request proves only that its sender holds the key.
pub(crate) fn verify_request(request: &X509CertificationRequest) -> Result<()> {
    let (info, signature) = (&request.certification_request_info, &request.signature_value.data);
    if request.signature_algorithm.algorithm == oids::OID_PKCS1_SHA1WITHRSA {
        let key = &info.subject_pki.subject_public_key.data;
        let key = UnparsedPublicKey::new(&fast::RSA_PKCS1_1024_8192_SHA1_FOR_LEGACY_USE_ONLY, key);
        return key.verify(info.raw, signature).map_err(|_| Error::BadSignature);
    }
    verify(&info.subject_pki, Algorithm::named(&request.signature_algorithm)?, info.raw, signature)
}

pub(crate) fn verify(key: &SubjectPublicKeyInfo, algorithm: Algorithm, message: &[u8], signature: &[u8]) -> Result<()> {
    let (key_type, public) = (KeyType::of(key).ok_or(Error::UnsupportedSignature)?, &*key.subject_public_key.data);
    if let Some(algorithm) = in_ring(key_type, algorithm) {
        return UnparsedPublicKey::new(algorithm, public).verify(message, signature).map_err(|_| Error::BadSignature);
    }
    macro_rules! ecdsa {
        ($curve:ident, $hash:expr) => {
            $curve::ecdsa::VerifyingKey::from_sec1_bytes(public).is_ok_and(|key| {
                $curve::ecdsa::Signature::from_der(signature)
                    .is_ok_and(|signature| key.verify_prehash($hash.of(message).as_ref(), &signature).is_ok())
            })
        };
    }
    let is_good = match (key_type, algorithm) {
        (KeyType::Rsa { bits }, _) if !RSA_BITS.contains(&bits) => return Err(Error::UnsupportedSignature),
        (KeyType::Rsa { .. }, _) => match key.parsed() {
            Ok(PublicKey::RSA(key)) => verify_rsa([key.modulus, key.exponent], algorithm, message, signature).is_some(),
            _ => false,
        },
        (KeyType::P256, Algorithm::Ecdsa(hash)) => ecdsa!(p256, hash),
        (KeyType::P384, Algorithm::Ecdsa(hash)) => ecdsa!(p384, hash),
        (KeyType::P521, Algorithm::Ecdsa(hash)) => ecdsa!(p521, hash),
        _ => false,
    };
    if is_good { Ok(()) } else { Err(Error::BadSignature) }
}

fn in_ring(key_type: KeyType, algorithm: Algorithm) -> Option<&'static dyn VerificationAlgorithm> {
    use {Algorithm::*, Hash::*};
    Some(match (key_type, algorithm) {
        (KeyType::P256, Ecdsa(Sha256)) => &fast::ECDSA_P256_SHA256_ASN1,
        (KeyType::P256, Ecdsa(Sha384)) => &fast::ECDSA_P256_SHA384_ASN1,
        (KeyType::P384, Ecdsa(Sha256)) => &fast::ECDSA_P384_SHA256_ASN1,
        (KeyType::P384, Ecdsa(Sha384)) => &fast::ECDSA_P384_SHA384_ASN1,
        (KeyType::Ed25519, Ed25519) => &fast::ED25519,
        (KeyType::Rsa { bits }, _) if !RING_RSA_BITS.contains(&bits) => return None,
        (KeyType::Rsa { .. }, RsaPkcs1(Sha256)) => &fast::RSA_PKCS1_2048_8192_SHA256,
        (KeyType::Rsa { .. }, RsaPkcs1(Sha384)) => &fast::RSA_PKCS1_2048_8192_SHA384,
        (KeyType::Rsa { .. }, RsaPkcs1(Sha512)) => &fast::RSA_PKCS1_2048_8192_SHA512,
        (KeyType::Rsa { .. }, RsaPss(Sha256)) => &fast::RSA_PSS_2048_8192_SHA256,
        (KeyType::Rsa { .. }, RsaPss(Sha384)) => &fast::RSA_PSS_2048_8192_SHA384,
        (KeyType::Rsa { .. }, RsaPss(Sha512)) => &fast::RSA_PSS_2048_8192_SHA512,
        _ => return None,
    })
}

/// `key` is the modulus and the exponent.
pub(crate) fn verify_rsa(key: [&[u8]; 2], algorithm: Algorithm, message: &[u8], signature: &[u8]) -> Option<()> {
    let [modulus, exponent] = key.map(|it| BoxedUint::from_be_slice_vartime(unpadded(it)));
    let key = rsa::PublicKey::new_with_size_limits(modulus, exponent, RSA_BITS).ok()?;
    let (Algorithm::RsaPkcs1(hash) | Algorithm::RsaPss(hash)) = algorithm else { return None };
    let hashed = hash.of(message);
    let verdict = match (algorithm, hash) {
        (Algorithm::RsaPss(_), Hash::Sha256) => key.verify(Pss::<Sha256>::new(), hashed.as_ref(), signature),
        (Algorithm::RsaPss(_), Hash::Sha384) => key.verify(Pss::<Sha384>::new(), hashed.as_ref(), signature),
        (Algorithm::RsaPss(_), Hash::Sha512) => key.verify(Pss::<Sha512>::new(), hashed.as_ref(), signature),
        (_, Hash::Sha256) => key.verify(Pkcs1v15Sign::new::<Sha256>(), hashed.as_ref(), signature),
        (_, Hash::Sha384) => key.verify(Pkcs1v15Sign::new::<Sha384>(), hashed.as_ref(), signature),
        (_, Hash::Sha512) => key.verify(Pkcs1v15Sign::new::<Sha512>(), hashed.as_ref(), signature),
    };
    verdict.ok()
}

impl Algorithm {
    /// SHA-1 and MD5 are not among them.
    fn named(identifier: &AlgorithmIdentifier) -> Result<Self> {
        let known = [
            (oids::OID_PKCS1_SHA256WITHRSA, Self::RsaPkcs1(Hash::Sha256)),
            (oids::OID_PKCS1_SHA384WITHRSA, Self::RsaPkcs1(Hash::Sha384)),
            (oids::OID_PKCS1_SHA512WITHRSA, Self::RsaPkcs1(Hash::Sha512)),
            (oids::OID_SIG_ECDSA_WITH_SHA256, Self::Ecdsa(Hash::Sha256)),
            (oids::OID_SIG_ECDSA_WITH_SHA384, Self::Ecdsa(Hash::Sha384)),
            (oids::OID_SIG_ECDSA_WITH_SHA512, Self::Ecdsa(Hash::Sha512)),
            (oids::OID_SIG_ED25519, Self::Ed25519),
        ];
        look_up(known, &identifier.algorithm).or_else(|| Self::pss(identifier)).ok_or(Error::UnsupportedSignature)
    }

    /// Kubernetes takes only the parameters that TLS 1.3 has.
    fn pss(identifier: &AlgorithmIdentifier) -> Option<Self> {
        let parameters = identifier.parameters.as_ref().filter(|_| identifier.algorithm == oids::OID_PKCS1_RSASSAPSS);
        let parameters = RsaSsaPssParams::try_from(parameters?).ok()?;
        let (hash, mask) = (Hash::named(parameters.hash_algorithm_oid())?, parameters.mask_gen_algorithm().ok()?);
        let is_usual = mask.mgf == MGF1
            && Hash::named(&mask.hash) == Some(hash)
            && usize::try_from(parameters.salt_length()) == Ok(hash.algorithm().output_len())
            && parameters.trailer_field() == 1;
        is_usual.then_some(Self::RsaPss(hash))
    }
}

impl Hash {
    fn named(oid: &Oid) -> Option<Self> {
        let known = [
            (oids::OID_NIST_HASH_SHA256, Self::Sha256),
            (oids::OID_NIST_HASH_SHA384, Self::Sha384),
            (oids::OID_NIST_HASH_SHA512, Self::Sha512),
        ];
        look_up(known, oid)
    }

    fn algorithm(self) -> &'static digest::Algorithm {
        match self {
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        }
    }

    pub(crate) fn of(self, message: &[u8]) -> digest::Digest {
        digest::digest(self.algorithm(), message)
    }
}

impl KeyType {
    pub(crate) fn of(key: &SubjectPublicKeyInfo) -> Option<Self> {
        match key.parsed().ok()? {
            PublicKey::RSA(rsa) => {
                let modulus = unpadded(rsa.modulus);
                Some(Self::Rsa { bits: modulus.len() * 8 - modulus.first()?.leading_zeros() as usize })
            }
            // Kubernetes reads only uncompressed points.
            PublicKey::EC(point) if point.data().first() == Some(&4) => {
                let curves = [
                    (oids::OID_EC_P256, Self::P256),
                    (oids::OID_NIST_EC_P384, Self::P384),
                    (oids::OID_NIST_EC_P521, Self::P521),
                ];
                look_up(curves, &key.algorithm.parameters.as_ref()?.as_oid().ok()?)
            }
            _ => (key.algorithm.algorithm == oids::OID_SIG_ED25519).then_some(Self::Ed25519),
        }
    }
}

fn look_up<T>(known: impl IntoIterator<Item = (Oid<'static>, T)>, oid: &Oid) -> Option<T> {
    known.into_iter().find(|(known, _)| known == oid).map(|(_, value)| value)
}

/// A big-endian number without its leading zeros.
pub(crate) fn unpadded(mut number: &[u8]) -> &[u8] {
    while let [0, rest @ ..] = number {
        number = rest;
    }
    number
}
