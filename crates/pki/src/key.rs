//! Private keys, in the three forms that kubeadm and openssl write.

use rcgen::{KeyPair, PublicKeyData, SigningKey};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use yasna::models::ObjectIdentifier;
use yasna::{Tag, construct_der};

use crate::{Error, Result, pem};

const RSA: &[u64] = &[1, 2, 840, 113549, 1, 1, 1];
const EC: &[u64] = &[1, 2, 840, 10045, 2, 1];
const P256: &[u64] = &[1, 2, 840, 10045, 3, 1, 7];
const P384: &[u64] = &[1, 3, 132, 0, 34];

pub struct PrivateKey(pub(crate) KeyPair);

impl PrivateKey {
    /// P-256, with which a handshake or a token takes a fortieth of the time of rcgen's default, P-384.
    pub fn generate() -> Result<Self> {
        Ok(Self(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?))
    }

    pub fn from_pem(text: &str) -> Result<Self> {
        let key = decode(text)?;
        let der = key.secret_der();
        let candidates = match key {
            PrivateKeyDer::Pkcs1(_) => vec![as_pkcs8(RSA, None, der)],
            PrivateKeyDer::Sec1(_) => vec![as_pkcs8(EC, Some(P256), der), as_pkcs8(EC, Some(P384), der)],
            _ => vec![der.to_vec()],
        };
        let key = candidates.into_iter().find_map(|der| KeyPair::try_from(der).ok());
        key.map(Self).ok_or(Error::UnsupportedKey("RSA of 2048 to 4096 bits, EC on P-256 or P-384, or Ed25519"))
    }

    /// An EC key is written as SEC1, like Kubernetes' own. The fabric8 client reads no other form of it, nor does
    /// kube-apiserver's `--service-account-key-file`.
    pub fn to_pem(&self) -> String {
        self.to_sec1().unwrap_or_else(|| self.0.serialize_pem())
    }

    /// PKCS #8 wraps a SEC1 key, but one that need not name its curve.
    pub(crate) fn to_sec1(&self) -> Option<String> {
        let curves = [(&rcgen::PKCS_ECDSA_P256_SHA256, P256), (&rcgen::PKCS_ECDSA_P384_SHA384, P384)];
        let (_, curve) = curves.into_iter().find(|(algorithm, _)| *algorithm == self.0.algorithm())?;
        let secret = octets_at(&octets_at(self.0.serialized_der(), 2)?, 1)?;
        let point = self.public_bits();
        let der = construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_u8(1);
                fields.next().write_bytes(&secret);
                fields.next().write_tagged(Tag::context(0), |it| it.write_oid(&ObjectIdentifier::from_slice(curve)));
                fields.next().write_tagged(Tag::context(1), |it| it.write_bitvec_bytes(point, point.len() * 8));
            });
        });
        Some(pem::encode("EC PRIVATE KEY", &der))
    }

    pub fn fingerprint(&self) -> String {
        fingerprint(&self.public_key_info())
    }

    /// The public key without its algorithm.
    pub(crate) fn public_bits(&self) -> &[u8] {
        self.0.public_key_raw()
    }

    pub(crate) fn public_key_info(&self) -> Vec<u8> {
        self.0.subject_public_key_info()
    }

    /// The frame that certificates and requests share: the DER of `content`, then the algorithm and the signature.
    pub(crate) fn signed(&self, content: &[u8]) -> Result<Vec<u8>> {
        let (algorithm, signature) = (self.signature_algorithm()?, self.0.sign(content)?);
        Ok(construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_der(content);
                fields.next().write_der(&algorithm);
                fields.next().write_bitvec_bytes(&signature, signature.len() * 8);
            });
        }))
    }

    /// In DER.
    pub(crate) fn signature_algorithm(&self) -> Result<Vec<u8>> {
        let known: [(_, &[u64]); 4] = [
            (&rcgen::PKCS_ECDSA_P256_SHA256, &[1, 2, 840, 10045, 4, 3, 2]),
            (&rcgen::PKCS_ECDSA_P384_SHA384, &[1, 2, 840, 10045, 4, 3, 3]),
            (&rcgen::PKCS_RSA_SHA256, &[1, 2, 840, 113549, 1, 1, 11]),
            (&rcgen::PKCS_ED25519, &[1, 3, 101, 112]),
        ];
        let found = known.into_iter().find(|(algorithm, _)| *algorithm == self.0.algorithm());
        let (algorithm, oid) = found.ok_or(rcgen::Error::UnsupportedSignatureAlgorithm)?;
        Ok(construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_oid(&ObjectIdentifier::from_slice(oid));
                if *algorithm == rcgen::PKCS_RSA_SHA256 {
                    fields.next().write_null();
                }
            });
        }))
    }
}

/// The SHA-256 of a SubjectPublicKeyInfo, in hexadecimal. It outlasts the renewal of a certificate.
pub(crate) fn fingerprint(public_key_info: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, public_key_info);
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn decode(text: &str) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem::unmarked(text.as_bytes())).map_err(|_| Error::NoPrivateKey)
}

/// The OCTET STRING at this place in a SEQUENCE.
fn octets_at(sequence: &[u8], index: usize) -> Option<Vec<u8>> {
    let fields = yasna::parse_der(sequence, |der| der.collect_sequence_of(|field| field.read_der())).ok()?;
    yasna::parse_der(fields.get(index)?, |field| field.read_bytes()).ok()
}

/// The only form that ring reads.
fn as_pkcs8(algorithm: &[u64], curve: Option<&[u64]>, key: &[u8]) -> Vec<u8> {
    construct_der(|der| {
        der.write_sequence(|fields| {
            fields.next().write_u8(0);
            fields.next().write_sequence(|fields| {
                fields.next().write_oid(&ObjectIdentifier::from_slice(algorithm));
                match curve {
                    Some(curve) => fields.next().write_oid(&ObjectIdentifier::from_slice(curve)),
                    None => fields.next().write_null(),
                }
            });
            fields.next().write_bytes(key);
        });
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ec_key_is_written_as_sec1_and_reads_back_as_the_same_key() {
        let cases = [
            (&rcgen::PKCS_ECDSA_P256_SHA256, "EC PRIVATE KEY"),
            (&rcgen::PKCS_ECDSA_P384_SHA384, "EC PRIVATE KEY"),
            (&rcgen::PKCS_ED25519, "PRIVATE KEY"),
        ];
        for (algorithm, label) in cases {
            let original = KeyPair::generate_for(algorithm).unwrap();
            let written = PrivateKey::from_pem(&original.serialize_pem()).unwrap().to_pem();
            assert!(written.starts_with(&format!("-----BEGIN {label}-----\n")), "{label}");
            let read = PrivateKey::from_pem(&written).unwrap();
            assert_eq!((read.public_bits(), read.to_pem()), (original.public_key_raw(), written));
        }
    }
}
