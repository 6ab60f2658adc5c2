//! The keys behind tokens, and JSON Web Signatures in their compact form.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::signature::{self, UnparsedPublicKey};
use rustls::SignatureScheme;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::Signer;
use serde_json::{Value, json};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};
use x509_parser::public_key;
use x509_parser::signature_value::EcdsaSigValue;

use crate::signature::{Hash, unpadded};
use crate::{Error, Result, key, pem};

const SUPPORTED: &str = "an RSA key of at least 2048 bits, or an EC key on P-256 or P-384";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    /// The hash of its SubjectPublicKeyInfo, as Kubernetes names keys.
    id: String,
    material: Material,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Material {
    Rsa {
        modulus: Vec<u8>,
        exponent: Vec<u8>,
    },
    /// An uncompressed point.
    P256(Vec<u8>),
    P384(Vec<u8>),
}

impl PublicKey {
    /// Every key in a PEM file of public keys, certificates or private keys.
    pub fn all_from_pem(text: &str) -> Result<Vec<Self>> {
        let mut keys = Vec::new();
        for block in pem::blocks(pem::unmarked(text.as_bytes())) {
            let block = block?;
            let key = match block.label.as_str() {
                "PUBLIC KEY" => Self::from_der(&block.contents),
                "CERTIFICATE" => block.parse_x509().ok().and_then(|it| Self::from_der(it.public_key().raw)),
                "EC PARAMETERS" => continue,
                _ => PrivateKeyDer::try_from(block.contents)
                    .ok()
                    .and_then(|key| Some(SigningKey::from_der(&key)?.public)),
            };
            keys.push(key.ok_or(Error::UnsupportedKey(SUPPORTED))?);
        }
        if keys.is_empty() { Err(Error::NoKey) } else { Ok(keys) }
    }

    fn from_der(der: &[u8]) -> Option<Self> {
        let (_, info) = SubjectPublicKeyInfo::from_der(der).ok()?;
        let material = match info.parsed().ok()? {
            public_key::PublicKey::RSA(key) if unpadded(key.modulus).len() >= 256 => {
                Material::Rsa { modulus: unpadded(key.modulus).into(), exponent: unpadded(key.exponent).into() }
            }
            public_key::PublicKey::EC(point) if point.data().len() == 65 => Material::P256(point.data().into()),
            public_key::PublicKey::EC(point) if point.data().len() == 97 => Material::P384(point.data().into()),
            _ => return None,
        };
        Some(Self { id: BASE64.encode(Hash::Sha256.of(der)), material })
    }

    pub fn algorithm(&self) -> &'static str {
        match self.material {
            Material::Rsa { .. } => "RS256",
            Material::P256(_) => "ES256",
            Material::P384(_) => "ES384",
        }
    }

    pub fn to_jwk(&self) -> Value {
        let on_curve = |curve: &str, point: &[u8]| {
            let (x, y) = point[1..].split_at(point.len() / 2);
            json!({"kty": "EC", "crv": curve, "x": BASE64.encode(x), "y": BASE64.encode(y)})
        };
        let mut jwk = match &self.material {
            Material::Rsa { modulus, exponent } => {
                json!({"kty": "RSA", "n": BASE64.encode(modulus), "e": BASE64.encode(exponent)})
            }
            Material::P256(point) => on_curve("P-256", point),
            Material::P384(point) => on_curve("P-384", point),
        };
        (jwk["use"], jwk["kid"], jwk["alg"]) = ("sig".into(), self.id.as_str().into(), self.algorithm().into());
        jwk
    }

    /// The payload of a token that this key signed. The key decides the algorithm; the token's header has no say.
    pub fn open(&self, token: &str) -> Option<Vec<u8>> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (message, signature) = (signed.as_bytes(), BASE64.decode(signature).ok()?);
        let verdict = match &self.material {
            Material::Rsa { modulus: n, exponent: e } => signature::RsaPublicKeyComponents { n, e }.verify(
                &signature::RSA_PKCS1_2048_8192_SHA256,
                message,
                &signature,
            ),
            Material::P256(point) => {
                UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_FIXED, point).verify(message, &signature)
            }
            Material::P384(point) => {
                UnparsedPublicKey::new(&signature::ECDSA_P384_SHA384_FIXED, point).verify(message, &signature)
            }
        };
        verdict.ok()?;
        BASE64.decode(signed.split_once('.')?.1).ok()
    }
}

/// rustls does the signing because it reads all three PEM forms of a private key, which ring does not.
#[derive(Clone)]
pub struct SigningKey {
    signer: Arc<dyn Signer>,
    public: PublicKey,
}

impl SigningKey {
    pub fn from_pem(text: &str) -> Result<Self> {
        Self::from_der(&key::decode(text)?).ok_or(Error::UnsupportedKey(SUPPORTED))
    }

    fn from_der(der: &PrivateKeyDer) -> Option<Self> {
        let schemes = [
            SignatureScheme::RSA_PKCS1_SHA256,
            SignatureScheme::ECDSA_NISTP256_SHA256,
            SignatureScheme::ECDSA_NISTP384_SHA384,
        ];
        let key = rustls::crypto::ring::sign::any_supported_type(der).ok()?;
        Some(Self { signer: key.choose_scheme(&schemes)?.into(), public: PublicKey::from_der(&key.public_key()?)? })
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    pub fn sign(&self, claims: &impl serde::Serialize) -> Option<String> {
        let header = json!({"alg": self.public.algorithm(), "kid": self.public.id}).to_string();
        let signed = format!("{}.{}", BASE64.encode(header), BASE64.encode(serde_json::to_vec(claims).ok()?));
        let signature = self.signer.sign(signed.as_bytes()).ok()?;
        let signature = match &self.public.material {
            Material::Rsa { .. } => signature,
            Material::P256(point) | Material::P384(point) => side_by_side(&signature, point.len() / 2)?,
        };
        Some(format!("{signed}.{}", BASE64.encode(signature)))
    }
}

impl std::fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("SigningKey").field(&self.public.id).finish()
    }
}

/// TLS writes an ECDSA signature in DER; a token has its two numbers at a fixed width.
fn side_by_side(der: &[u8], width: usize) -> Option<Vec<u8>> {
    let (_, EcdsaSigValue { r, s }) = EcdsaSigValue::from_der(der).ok()?;
    let mut signature = Vec::with_capacity(2 * width);
    for number in [r.as_ref(), s.as_ref()].map(unpadded) {
        signature.extend(std::iter::repeat_n(0, width.checked_sub(number.len())?));
        signature.extend_from_slice(number);
    }
    Some(signature)
}

#[cfg(test)]
mod tests {
    use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384, PKCS_ED25519};

    use super::*;

    #[test]
    fn a_token_opens_with_its_own_key_only_and_only_unchanged() {
        for algorithm in [&PKCS_ECDSA_P256_SHA256, &PKCS_ECDSA_P384_SHA384] {
            let [pair, other] = [(); 2].map(|()| KeyPair::generate_for(algorithm).unwrap());
            let key = SigningKey::from_pem(&pair.serialize_pem()).unwrap();
            let keys = PublicKey::all_from_pem(&(pair.public_key_pem() + &other.serialize_pem())).unwrap();
            assert_eq!(keys[0], key.public);

            let token = key.sign(&json!({"a": 1})).unwrap();
            assert_eq!(keys[0].open(&token).unwrap(), br#"{"a":1}"#);
            let parts: Vec<_> = token.split('.').collect();
            let forged = [
                format!("{}.e30.{}", parts[0], parts[2]),
                format!("{}.{}.", parts[0], parts[1]),
                token.clone() + "AAAA",
            ];
            assert!(keys[1].open(&token).is_none() && forged.iter().all(|token| keys[0].open(token).is_none()));
        }
    }

    #[test]
    fn short_signature_numbers_are_padded() {
        assert_eq!(side_by_side(&[0x30, 8, 2, 1, 5, 2, 3, 0, 0x80, 7], 2).unwrap(), [0, 5, 0x80, 7]);
    }

    #[test]
    fn an_unusable_key_is_refused_with_what_would_do() {
        let pem = KeyPair::generate_for(&PKCS_ED25519).unwrap().serialize_pem();
        assert!(SigningKey::from_pem(&pem).unwrap_err().to_string().contains("P-256"));
        assert!(PublicKey::all_from_pem(&pem).unwrap_err().to_string().contains("P-256"));
        assert!(PublicKey::all_from_pem("junk").is_err());
    }
}
