//! Between objects and etcd's keys and values.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::json;

use super::messages::KeyValue;
use crate::{Body, Cipher, ENCRYPTED, Encoding, Error, Key, Object, ValueProblem, Write, keyframes::Keyframes};

pub(super) struct Values {
    /// Ends in a slash.
    root: String,
    encoding: Arc<dyn Encoding>,
    cipher: Arc<dyn Cipher>,
    /// The values that are being written, which need no decoding when the watch brings them back.
    in_flight: Mutex<HashMap<Bytes, (Body, u64)>>,
    /// For each encrypted value by its path, the cipher's sealing when it was read.
    sealings: Mutex<HashMap<Box<[u8]>, u64>>,
    /// The values that the cipher could not open, by their paths.
    unopened: Mutex<HashMap<Bytes, KeyValue>>,
    keyframes: Mutex<Keyframes>,
}

/// A value that is remembered until this is dropped.
pub(super) struct Encoded<'a> {
    values: &'a Values,
    pub value: Bytes,
}

impl Drop for Encoded<'_> {
    fn drop(&mut self) {
        self.values.in_flight.lock().remove(&self.value);
    }
}

pub(super) fn root_of(prefix: &str) -> String {
    prefix.split('/').filter(|part| !part.is_empty()).fold("/".to_owned(), |root, it| root + it + "/")
}

/// The first key of the store, and the first after it.
pub(super) fn range_of(root: &str) -> (Bytes, Bytes) {
    (root.to_owned().into(), format!("{}0", &root[..root.len() - 1]).into())
}

impl Values {
    pub fn new(prefix: &str, encoding: Arc<dyn Encoding>, cipher: Arc<dyn Cipher>) -> Self {
        Self {
            root: root_of(prefix),
            encoding,
            cipher,
            in_flight: Mutex::default(),
            sealings: Mutex::default(),
            unopened: Mutex::default(),
            keyframes: Mutex::default(),
        }
    }

    pub fn range(&self) -> (Bytes, Bytes) {
        range_of(&self.root)
    }

    /// The key that is there while an import is unfinished. It is in no collection.
    pub fn import_marker(&self) -> Bytes {
        format!("{}kelson-unfinished-move", self.root).into()
    }

    pub fn path(&self, write: &Write) -> String {
        self.path_of(write.collection.prefix(), &write.key)
    }

    fn path_of(&self, prefix: &str, key: &Key) -> String {
        [&self.root, prefix, "/", key.as_str()].concat()
    }

    /// The prefix of the collection that a key of etcd belongs to, and the key within it.
    pub fn place<'a>(&self, path: &'a [u8]) -> Option<(&'a str, Key)> {
        let (prefix, key) = self.encoding.split(str::from_utf8(path).ok()?.strip_prefix(&self.root)?)?;
        Some((prefix, Key::from_path(key)))
    }

    pub fn encode(&self, write: &Write, body: &Body) -> Result<Encoded<'_>, Error> {
        let prefix = write.collection.prefix();
        let plain = self.encoding.encode(prefix, write.collection.kind.as_deref(), body).map_err(Error::Malformed)?;
        // Asked first, so that a change of key in between can only make the value seem older.
        let sealing = self.cipher.sealing(prefix);
        let value =
            Bytes::from(self.cipher.seal(prefix, &self.path(write), &plain).map_err(Error::Malformed)?.to_vec());
        self.in_flight.lock().insert(value.clone(), (body.clone(), sealing));
        Ok(Encoded { values: self, value })
    }

    /// Call it before these are decoded.
    pub async fn fetch_keys<'a>(&self, pairs: impl IntoIterator<Item = &'a KeyValue, IntoIter: Send>) {
        for pair in pairs {
            let place = pair.value.starts_with(ENCRYPTED).then(|| self.place(&pair.key)).flatten();
            if let Some(fetch) = place.and_then(|(prefix, _)| self.cipher.fetch_key(prefix, &pair.value)) {
                fetch.await;
            }
        }
    }

    pub fn is_under_old_key(&self, prefix: &str, key: &Key) -> bool {
        let sealed_as = self.sealings.lock().get(self.path_of(prefix, key).as_bytes()).copied();
        sealed_as.unwrap_or(0) != self.cipher.sealing(prefix)
    }

    /// The key is gone from etcd, or has a new value.
    pub fn forget(&self, path: &[u8]) {
        self.sealings.lock().remove(path);
        self.unopened.lock().remove(path);
    }

    pub fn unopened(&self) -> Vec<KeyValue> {
        self.unopened.lock().values().cloned().collect()
    }

    pub fn can_open(&self, prefix: &str, pair: &KeyValue) -> bool {
        self.cipher.open(prefix, &String::from_utf8_lossy(&pair.key), &pair.value).is_ok()
    }

    pub fn decode(&self, prefix: &str, key: Key, pair: &KeyValue) -> Arc<Object> {
        let own = self.in_flight.lock().get(&pair.value).cloned();
        let sealing = own.as_ref().map_or_else(|| self.cipher.sealing(prefix), |(_, sealing)| *sealing);
        self.forget(&pair.key);
        if sealing != 0 {
            self.sealings.lock().insert(pair.key[..].into(), sealing);
        }
        let own = own.map(|(body, _)| Ok((body, None)));
        let path = String::from_utf8_lossy(&pair.key);
        let (body, problem) = own.unwrap_or_else(|| self.read(prefix, &path, pair)).unwrap_or_else(|why| {
            tracing::error!(key = &*path, why, "a value in etcd cannot be read");
            let name = json!({"metadata": {"namespace": key.namespace(), "name": key.name()}});
            (Body::encode("", &name), Some(ValueProblem::Unreadable(format!("{path} in etcd cannot be read: {why}"))))
        });
        let text = self.keyframes.lock().text_of(prefix, body);
        Arc::new(Object::expiring(key, pair.revision(), text, None).with_problem(problem))
    }

    fn read(&self, prefix: &str, path: &str, pair: &KeyValue) -> Result<(Body, Option<ValueProblem>), String> {
        let opened = self.cipher.open(prefix, path, &pair.value);
        let opened = opened.inspect_err(|_| drop(self.unopened.lock().insert(pair.key.clone(), pair.clone())))?;
        let decoded = self.encoding.decode(prefix, &opened.plain)?;
        let problem =
            if decoded.is_whole { opened.is_stale.then_some(ValueProblem::Stale) } else { Some(ValueProblem::Partial) };
        Ok((decoded.body, problem))
    }
}
