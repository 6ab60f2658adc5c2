//! One object, as a file holds it.

use std::{borrow::Cow, sync::Arc};

use rusqlite::{Connection, params};

use super::fault::Fault;
use crate::{Body, Cipher, Key, Object, Revision, keyframes::Keyframes};

pub(super) const SELECT: &str = "SELECT revision, prefix, key, api_version, expires_at, checksum, json FROM objects";

pub(super) struct Row<'a> {
    pub revision: Revision,
    pub prefix: &'a str,
    pub key: &'a str,
    pub api_version: &'a str,
    pub expires_at: Option<u64>,
    pub checksum: u32,
    /// JSON, which may be encrypted.
    pub value: Cow<'a, [u8]>,
}

impl<'a> Row<'a> {
    pub fn seal(prefix: &'a str, object: &'a Object, cipher: &dyn Cipher) -> Result<Self, Fault> {
        let key = object.key().as_str();
        let path = path_of(prefix, key);
        let value = match object.body() {
            Cow::Borrowed(body) => cipher.seal(prefix, &path, body.json()),
            Cow::Owned(body) => cipher.seal(prefix, &path, body.json()).map(|value| value.into_owned().into()),
        };
        let value = value.map_err(|cause| Fault::Sealed { key: format!("{prefix}/{key}"), cause })?;
        let (revision, expires_at) = (object.revision(), object.expires_at());
        let row =
            Self { revision, prefix, key, api_version: object.text().api_version(), expires_at, checksum: 0, value };
        Ok(Self { checksum: row.right_checksum(), ..row })
    }

    /// The object, and whether it would be sealed in another way now.
    pub fn open(
        &self,
        api_version: Arc<str>,
        cipher: &dyn Cipher,
        keyframes: &mut Keyframes,
    ) -> Result<(Object, bool), Fault> {
        cipher.wait_for_key(self.prefix, &self.value);
        let opened = cipher.open(self.prefix, &path_of(self.prefix, self.key), &self.value);
        let opened = opened.map_err(|cause| Fault::Sealed { key: self.name(), cause })?;
        let body = Body::from_canonical(api_version, &opened.plain).map_err(|_| self.corrupt("is not JSON"))?;
        let text = keyframes.text_of(self.prefix, body);
        Ok((Object::expiring(Key::from_path(self.key), self.revision, text, self.expires_at), opened.is_stale))
    }

    /// Reads a result of [`SELECT`].
    pub fn read(row: &'a rusqlite::Row) -> rusqlite::Result<Self> {
        let text = |column| -> rusqlite::Result<&str> { Ok(row.get_ref(column)?.as_str()?) };
        Ok(Self {
            revision: Revision(row.get::<_, i64>(0)?.cast_unsigned()),
            prefix: text(1)?,
            key: text(2)?,
            api_version: text(3)?,
            expires_at: row.get::<_, Option<i64>>(4)?.map(i64::cast_unsigned),
            checksum: row.get(5)?,
            value: row.get_ref(6)?.as_blob()?.into(),
        })
    }

    pub fn insert(&self, connection: &Connection) -> rusqlite::Result<()> {
        let Self { prefix, key, api_version, checksum, value, .. } = self;
        let (revision, expires_at) = (self.revision.0.cast_signed(), self.expires_at.map(u64::cast_signed));
        let mut statement = connection.prepare_cached("INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?)")?;
        statement.execute(params![revision, prefix, key, api_version, expires_at, checksum, &**value]).map(drop)
    }

    /// SQLite checks the structure of its pages, but not the bytes in a row.
    pub fn verify(&self) -> Result<(), Fault> {
        // One flipped bit turns SQLite's NULL into 0, and the checksum counts the two alike.
        let is_sound = self.checksum == self.right_checksum() && self.expires_at != Some(0);
        if is_sound { Ok(()) } else { Err(self.corrupt("fails its checksum")) }
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.prefix, self.key)
    }

    pub fn corrupt(&self, fault: &str) -> Fault {
        Fault::Corrupt(format!("{:?} {fault}", self.name()))
    }

    fn right_checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.revision.0.to_le_bytes());
        hasher.update(&self.expires_at.unwrap_or(0).to_le_bytes());
        for part in [self.prefix, self.key, self.api_version] {
            hasher.update(part.as_bytes());
        }
        hasher.update(&self.value);
        hasher.finalize()
    }
}

/// An encrypted value is bound to the key that it would have in etcd.
fn path_of(prefix: &str, key: &str) -> String {
    ["/registry/", prefix, "/", key].concat()
}
