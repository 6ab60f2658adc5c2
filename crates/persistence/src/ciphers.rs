//! The three ways to encrypt a value. Each puts its random nonce in front of the ciphertext.

use aes::{
    Aes128, Aes192, Aes256,
    cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit, block_padding::Pkcs7, consts::U12},
};
use aes_gcm::{
    AesGcm, KeyInit,
    aead::{Aead, Payload},
};
use crypto_secretbox::{KeyInit as _, XSalsa20Poly1305, aead::Aead as _};
use ring::rand::{SecureRandom, SystemRandom};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    AesGcm,
    AesCbc,
    Secretbox,
}

/// Evaluates `$work` with `$aes` as the AES type for the key's length.
macro_rules! with_aes {
    ($key:expr, $aes:ident => $work:expr) => {
        match $key.len() {
            16 => {
                type $aes = Aes128;
                $work
            }
            24 => {
                type $aes = Aes192;
                $work
            }
            _ => {
                type $aes = Aes256;
                $work
            }
        }
    };
}

impl Algorithm {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "aesgcm" => Some(Self::AesGcm),
            "aescbc" => Some(Self::AesCbc),
            "secretbox" => Some(Self::Secretbox),
            _ => None,
        }
    }

    pub fn key_lengths(self) -> &'static [usize] {
        if self == Self::Secretbox { &[32] } else { &[16, 24, 32] }
    }

    fn nonce_length(self) -> usize {
        match self {
            Self::AesGcm => 12,
            Self::AesCbc => 16,
            Self::Secretbox => 24,
        }
    }

    /// Only AES-GCM binds the value to its `path`.
    pub fn encrypt(self, key: &[u8], path: &str, plain: &[u8]) -> Option<Vec<u8>> {
        let mut nonce = vec![0; self.nonce_length()];
        SystemRandom::new().fill(&mut nonce).ok()?;
        let sealed = match self {
            Self::AesGcm => with_aes!(key, Aes => {
                let payload = Payload { msg: plain, aad: path.as_bytes() };
                AesGcm::<Aes, U12>::new_from_slice(key).ok()?.encrypt(nonce[..].try_into().ok()?, payload).ok()?
            }),
            Self::AesCbc => with_aes!(key, Aes => {
                cbc::Encryptor::<Aes>::new_from_slices(key, &nonce).ok()?.encrypt_padded_vec::<Pkcs7>(plain)
            }),
            Self::Secretbox => XSalsa20Poly1305::new_from_slice(key).ok()?.encrypt(nonce[..].into(), plain).ok()?,
        };
        Some([nonce, sealed].concat())
    }

    pub fn decrypt(self, key: &[u8], path: &str, stored: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = stored.split_at_checked(self.nonce_length())?;
        match self {
            Self::AesGcm => with_aes!(key, Aes => {
                let payload = Payload { msg: sealed, aad: path.as_bytes() };
                AesGcm::<Aes, U12>::new_from_slice(key).ok()?.decrypt(nonce.try_into().ok()?, payload).ok()
            }),
            Self::AesCbc => with_aes!(key, Aes => {
                cbc::Decryptor::<Aes>::new_from_slices(key, nonce).ok()?.decrypt_padded_vec::<Pkcs7>(sealed).ok()
            }),
            Self::Secretbox => XSalsa20Poly1305::new_from_slice(key).ok()?.decrypt(nonce.into(), sealed).ok(),
        }
    }
}
