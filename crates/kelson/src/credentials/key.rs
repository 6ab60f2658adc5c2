//! Private keys, in the three forms that kubeadm and openssl write.

use anyhow::{Context, Result};
use rcgen::KeyPair;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use yasna::Tag;
use yasna::models::ObjectIdentifier;

const RSA: &[u64] = &[1, 2, 840, 113549, 1, 1, 1];
const EC: &[u64] = &[1, 2, 840, 10045, 2, 1];
const P256: &[u64] = &[1, 2, 840, 10045, 3, 1, 7];
const P384: &[u64] = &[1, 3, 132, 0, 34];

pub(super) fn read(pem: &str) -> Result<KeyPair> {
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok().context("there is no unencrypted PEM private key")?;
    let der = key.secret_der();
    let candidates = match key {
        PrivateKeyDer::Pkcs1(_) => vec![as_pkcs8(RSA, None, der)],
        PrivateKeyDer::Sec1(_) => vec![as_pkcs8(EC, Some(P256), der), as_pkcs8(EC, Some(P384), der)],
        _ => vec![der.to_vec()],
    };
    let key = candidates.into_iter().find_map(|der| KeyPair::try_from(der).ok());
    key.context("the key is not RSA of 2048 to 4096 bits, EC on P-256 or P-384, or Ed25519")
}

/// An EC key that is alone in its file in PKCS #8, as SEC 1 with its curve named.
pub(super) fn as_sec1(text: &str) -> Option<String> {
    let [block] = &pem::parse_many(text).ok()?[..] else { return None };
    let pair = KeyPair::try_from(block.contents()).ok()?;
    let curves = [(&rcgen::PKCS_ECDSA_P256_SHA256, P256), (&rcgen::PKCS_ECDSA_P384_SHA384, P384)];
    let (_, curve) = curves.into_iter().find(|(algorithm, _)| pair.algorithm() == *algorithm)?;
    // PKCS #8 holds a SEC 1 key as its third field, but without the curve.
    let secret = field(&field(block.contents(), 2)?, 1)?;
    let der = yasna::construct_der(|der| {
        der.write_sequence(|fields| {
            let point = pair.public_key_raw();
            fields.next().write_u8(1);
            fields.next().write_bytes(&secret);
            fields.next().write_tagged(Tag::context(0), |it| it.write_oid(&ObjectIdentifier::from_slice(curve)));
            fields.next().write_tagged(Tag::context(1), |it| it.write_bitvec_bytes(point, 8 * point.len()));
        });
    });
    let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    Some(pem::encode_config(&pem::Pem::new("EC PRIVATE KEY", der), unix))
}

/// The contents of one field of a DER sequence.
fn field(sequence: &[u8], position: usize) -> Option<Vec<u8>> {
    let fields = yasna::parse_der(sequence, |it| it.collect_sequence_of(|field| field.read_tagged_der())).ok()?;
    Some(fields.get(position)?.value().to_vec())
}

/// The only form that ring reads.
fn as_pkcs8(algorithm: &[u64], curve: Option<&[u64]>, key: &[u8]) -> Vec<u8> {
    yasna::construct_der(|der| {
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

/// P-256, with which a handshake or a token takes a fortieth of the time of rcgen's default, P-384.
pub(super) fn generate() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
