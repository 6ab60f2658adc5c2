//! What the store is told about the bytes that it keeps.

use std::borrow::Cow;

use futures::future::BoxFuture;

use crate::Body;

/// How an encrypted value begins.
pub const ENCRYPTED: &[u8] = b"k8s:enc:";

/// Encrypts the values of some collections. `path` is the object's whole key in etcd.
pub trait Cipher: Send + Sync {
    fn seal<'a>(&self, prefix: &str, path: &str, plain: &'a [u8]) -> Result<Cow<'a, [u8]>, String>;
    fn open<'a>(&self, prefix: &str, path: &str, stored: &'a [u8]) -> Result<Opened<'a>, String>;
    /// A number that changes with what is encrypted and under which key's name. It is 0 if nothing is.
    fn fingerprint(&self) -> u32;

    /// A number that changes with the key that a collection's values are sealed under. It is 0 if they are not.
    fn sealing(&self, _prefix: &str) -> u64 {
        0
    }

    /// Fails if no new value should be sealed for a collection now.
    fn check(&self, _prefix: &str) -> Result<(), String> {
        Ok(())
    }

    /// What must be awaited before a value can be opened, if its key is kept elsewhere.
    fn fetch_key(&self, _prefix: &str, _stored: &[u8]) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// The same for a store that is being opened. It blocks, and has patience.
    fn wait_for_key(&self, _prefix: &str, _stored: &[u8]) {}
}

pub struct Opened<'a> {
    pub plain: Cow<'a, [u8]>,
    /// It would be sealed in another way now.
    pub is_stale: bool,
}

/// No encryption.
pub struct Plain;

impl Cipher for Plain {
    fn seal<'a>(&self, _: &str, _: &str, plain: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
        Ok(plain.into())
    }

    fn open<'a>(&self, _: &str, _: &str, stored: &'a [u8]) -> Result<Opened<'a>, String> {
        if stored.starts_with(ENCRYPTED) {
            return Err("it is encrypted; pass the --encryption-provider-config that has its key".into());
        }
        Ok(Opened { plain: stored.into(), is_stale: false })
    }

    fn fingerprint(&self) -> u32 {
        0
    }
}

/// The keys and values of a store that other programs use too.
pub trait Encoding: Send + Sync {
    /// Splits a path below the store's root into a collection's prefix and a key. `None` is not an object of ours.
    fn split<'a>(&self, path: &'a str) -> Option<(&'a str, &'a str)>;
    /// `kind` is the collection's, if it was given one.
    fn encode(&self, prefix: &str, kind: Option<&str>, body: &Body) -> Result<Vec<u8>, String>;
    fn decode(&self, prefix: &str, value: &[u8]) -> Result<Decoded, String>;
}

pub struct Decoded {
    pub body: Body,
    /// Whether the body has all that the value had.
    pub is_whole: bool,
}
