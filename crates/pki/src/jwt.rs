//! Tokens that another party signed, and the JSON Web Key Set that it publishes for checking them.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use ring::signature::{self as fast, RsaPublicKeyComponents, UnparsedPublicKey};
use serde_json::{Map, Value};

use crate::signature::{Algorithm, Hash, RING_RSA_BITS, unpadded, verify_rsa};

/// The asymmetric ones of RFC 7518. With a symmetric one, whoever can check a token could also make one.
pub const ALGORITHMS: [&str; 9] = ["RS256", "RS384", "RS512", "ES256", "ES384", "ES512", "PS256", "PS384", "PS512"];

/// Some issuers pad the numbers of their keys, though RFC 7515 says not to.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::URL_SAFE,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Nothing in it is to be believed before [`KeySet::has_signed`].
pub struct Token<'a> {
    pub algorithm: String,
    /// Empty if it names no key.
    pub key_id: String,
    pub claims: Map<String, Value>,
    signed: &'a str,
    signature: Vec<u8>,
}

impl<'a> Token<'a> {
    /// Reads the compact form.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (signed, signature) = text.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let object = |part| serde_json::from_slice::<Map<String, Value>>(&BASE64.decode(part).ok()?).ok();
        // A critical extension changes what the signature means, and none is known here.
        let header = object(header).filter(|header| !header.contains_key("crit"))?;
        let field = |name| header.get(name).and_then(Value::as_str).map(String::from);
        Some(Self {
            algorithm: field("alg")?,
            key_id: field("kid").unwrap_or_default(),
            claims: object(claims)?,
            signed,
            signature: BASE64.decode(signature).ok()?,
        })
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct KeySet(Vec<(String, Key)>);

#[derive(Debug, PartialEq)]
enum Key {
    Rsa {
        modulus: Vec<u8>,
        exponent: Vec<u8>,
    },
    /// An uncompressed point, with the one algorithm that goes with its curve.
    Curve(&'static str, Vec<u8>),
}

impl KeySet {
    /// Keys of other types, and those for encryption, are passed over.
    pub fn parse(document: &[u8]) -> Option<Self> {
        let document: Value = serde_json::from_slice(document).ok()?;
        let named = |jwk: &Value| Some((jwk["kid"].as_str().unwrap_or_default().to_owned(), Key::of(jwk)?));
        Some(Self(document["keys"].as_array()?.iter().filter(|jwk| jwk["use"] != "enc").filter_map(named).collect()))
    }

    pub fn has_key(&self, id: &str) -> bool {
        self.0.iter().any(|(own, _)| own == id)
    }

    pub fn has_signed(&self, token: &Token) -> bool {
        let mut candidates = self.0.iter().filter(|(id, _)| token.key_id.is_empty() || *id == token.key_id);
        candidates.any(|(_, key)| key.verify(&token.algorithm, token.signed.as_bytes(), &token.signature).is_some())
    }
}

impl Key {
    fn of(jwk: &Value) -> Option<Self> {
        let number = |name: &str| Some(unpadded(&BASE64.decode(jwk[name].as_str()?).ok()?).to_vec());
        let (algorithm, width) = match (jwk["kty"].as_str()?, jwk["crv"].as_str()) {
            ("RSA", _) => return Some(Self::Rsa { modulus: number("n")?, exponent: number("e")? }),
            ("EC", Some("P-256")) => ("ES256", 32usize),
            ("EC", Some("P-384")) => ("ES384", 48),
            ("EC", Some("P-521")) => ("ES512", 66),
            _ => return None,
        };
        let mut point = vec![4];
        for coordinate in [number("x")?, number("y")?] {
            point.extend(std::iter::repeat_n(0, width.checked_sub(coordinate.len())?).chain(coordinate));
        }
        Some(Self::Curve(algorithm, point))
    }

    fn verify(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> Option<()> {
        let (n, e) = match self {
            Self::Curve(own, _) if *own != algorithm => return None,
            Self::Curve("ES512", point) => {
                let key = p521::ecdsa::VerifyingKey::from_sec1_bytes(point).ok()?;
                let signature = p521::ecdsa::Signature::from_slice(signature).ok()?;
                return key.verify_prehash(Hash::Sha512.of(message).as_ref(), &signature).ok();
            }
            Self::Curve(own, point) => {
                let curve =
                    if *own == "ES256" { &fast::ECDSA_P256_SHA256_FIXED } else { &fast::ECDSA_P384_SHA384_FIXED };
                return UnparsedPublicKey::new(curve, point).verify(message, signature).ok();
            }
            Self::Rsa { modulus, exponent } => (modulus, exponent),
        };
        let (in_ring, elsewhere) = match algorithm {
            "RS256" => (&fast::RSA_PKCS1_2048_8192_SHA256, Algorithm::RsaPkcs1(Hash::Sha256)),
            "RS384" => (&fast::RSA_PKCS1_2048_8192_SHA384, Algorithm::RsaPkcs1(Hash::Sha384)),
            "RS512" => (&fast::RSA_PKCS1_2048_8192_SHA512, Algorithm::RsaPkcs1(Hash::Sha512)),
            "PS256" => (&fast::RSA_PSS_2048_8192_SHA256, Algorithm::RsaPss(Hash::Sha256)),
            "PS384" => (&fast::RSA_PSS_2048_8192_SHA384, Algorithm::RsaPss(Hash::Sha384)),
            "PS512" => (&fast::RSA_PSS_2048_8192_SHA512, Algorithm::RsaPss(Hash::Sha512)),
            _ => return None,
        };
        match RING_RSA_BITS.contains(&(8 * n.len())) {
            true => RsaPublicKeyComponents { n, e }.verify(in_ring, message, signature).ok(),
            false if n.is_empty() || e.is_empty() => None,
            false => verify_rsa([n, e], elsewhere, message, signature),
        }
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384};
    use serde_json::json;

    use super::*;
    use crate::jws::SigningKey;

    #[test]
    fn only_a_published_key_vouches_for_a_token_and_only_with_its_own_algorithm() {
        let keys = [&PKCS_ECDSA_P256_SHA256, &PKCS_ECDSA_P384_SHA384, &PKCS_ECDSA_P256_SHA256]
            .map(|curve| SigningKey::from_pem(&KeyPair::generate_for(curve).unwrap().serialize_pem()).unwrap());
        let published = json!({"keys": [{"kty": "OKP"}, keys[0].public().to_jwk(), keys[1].public().to_jwk()]});
        let set = KeySet::parse(published.to_string().as_bytes()).unwrap();
        let texts = keys.map(|key| key.sign(&json!({"sub": "jane"})).unwrap());
        assert_eq!(texts.each_ref().map(|text| set.has_signed(&Token::parse(text).unwrap())), [true, true, false]);
        for algorithm in ["none", "HS256", "ES384", "RS256"] {
            assert!(!set.has_signed(&Token { algorithm: algorithm.into(), ..Token::parse(&texts[0]).unwrap() }));
        }
    }
}
