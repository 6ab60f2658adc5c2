//! A value as KMS v2 stores it: encrypted under a key of its own, beside the wrapped seed that the key comes from.

use std::collections::BTreeMap;

use prost::Message;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Prk};
use ring::rand::{SecureRandom, SystemRandom};

/// What the plugin unwraps is the key itself, as in the first releases with KMS v2.
const AES_GCM_KEY: i32 = 0;
/// It is a seed, and each value starts with what HKDF expands that with.
const HKDF_SHA256_XNONCE_AES_GCM_SEED: i32 = 1;
const INFO_LEN: usize = 32;

pub type Secret = [u8; 32];

#[derive(Message)]
struct EncryptedObject {
    #[prost(bytes, tag = 1)]
    data: Vec<u8>,
    #[prost(string, tag = 2)]
    key_id: String,
    #[prost(bytes, tag = 3)]
    source: Vec<u8>,
    #[prost(btree_map = "string, bytes", tag = 4)]
    annotations: BTreeMap<String, Vec<u8>>,
    #[prost(int32, tag = 5)]
    source_type: i32,
}

/// A secret as the plugin gave it out, which is all that it needs to give it back.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Wrapped {
    pub ciphertext: Vec<u8>,
    pub key_id: String,
    pub annotations: BTreeMap<String, Vec<u8>>,
}

pub struct Envelope {
    pub wrapped: Wrapped,
    data: Vec<u8>,
    is_seeded: bool,
}

pub fn random<const N: usize>() -> Option<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).ok().map(|()| bytes)
}

fn derive(seed: &Secret, info: &[u8]) -> Option<LessSafeKey> {
    Some(LessSafeKey::new(Prk::new_less_safe(HKDF_SHA256, seed).expand(&[info], &AES_256_GCM).ok()?.into()))
}

impl Envelope {
    /// The value is bound to its `path`.
    pub fn seal(seed: &Secret, wrapped: &Wrapped, path: &str, plain: &[u8]) -> Option<Vec<u8>> {
        let (info, nonce, mut sealed) = (random::<INFO_LEN>()?, random()?, plain.to_vec());
        derive(seed, &info)?
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(path), &mut sealed)
            .ok()?;
        let (data, Wrapped { ciphertext: source, key_id, annotations }) =
            ([&info[..], &nonce, &sealed].concat(), wrapped.clone());
        Some(
            EncryptedObject { data, key_id, source, annotations, source_type: HKDF_SHA256_XNONCE_AES_GCM_SEED }
                .encode_to_vec(),
        )
    }

    pub fn parse(stored: &[u8]) -> Option<Self> {
        let EncryptedObject { data, key_id, source, annotations, source_type } =
            EncryptedObject::decode(stored).ok()?;
        let is_whole = !source.is_empty()
            && !key_id.is_empty()
            && [AES_GCM_KEY, HKDF_SHA256_XNONCE_AES_GCM_SEED].contains(&source_type);
        let wrapped = Wrapped { ciphertext: source, key_id, annotations };
        is_whole.then_some(Self { wrapped, data, is_seeded: source_type != AES_GCM_KEY })
    }

    pub fn open(&self, secret: &Secret, path: &str) -> Option<Vec<u8>> {
        let (key, rest) = match self.is_seeded {
            true => {
                self.data.split_at_checked(INFO_LEN).and_then(|(info, rest)| Some((derive(secret, info)?, rest)))?
            }
            false => (LessSafeKey::new(UnboundKey::new(&AES_256_GCM, secret).ok()?), &self.data[..]),
        };
        let (nonce, sealed) = rest.split_first_chunk::<NONCE_LEN>()?;
        let mut plain = sealed.to_vec();
        let length = key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(path), &mut plain).ok()?.len();
        plain.truncate(length);
        Some(plain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_with_its_secret_and_at_its_path() {
        let wrapped = Wrapped { ciphertext: vec![1], key_id: "a".into(), annotations: BTreeMap::new() };
        let stored = Envelope::seal(&[7; 32], &wrapped, "/a", b"hunter2").unwrap();
        let open = |seed, path| Envelope::parse(&stored).unwrap().open(&[seed; 32], path);
        assert_eq!([open(7, "/a"), open(8, "/a"), open(7, "/b")], [Some(b"hunter2".to_vec()), None, None]);
    }

    #[test]
    fn a_value_under_a_plain_key_opens_too() {
        let (key, mut sealed) =
            (LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &[7; 32]).unwrap()), b"hunter2".to_vec());
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key([1; 12]), Aad::from("/a"), &mut sealed).unwrap();
        let data = [vec![1; 12], sealed].concat();
        let stored =
            EncryptedObject { data, key_id: "a".into(), source: vec![1], ..Default::default() }.encode_to_vec();
        assert_eq!(Envelope::parse(&stored).unwrap().open(&[7; 32], "/a").unwrap(), b"hunter2");
    }
}
