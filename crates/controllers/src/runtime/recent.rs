//! The objects that were decoded last. A controller's own write comes back twice: as its answer, and on the watch.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{Object, reflector::Decode, store::Entry};
use crate::objects::Version;

/// About as many as can be between their answer and their event.
const CAPACITY: usize = 1024;

/// By revision and checksum. An answer can differ from what is stored at its revision, as when it ends a deletion.
#[derive(Default)]
pub(super) struct Recent(Mutex<BTreeMap<(Version, u32), Weak<dyn Object>>>);

impl Recent {
    pub fn decode(&self, text: &str, decode: Decode) -> serde_json::Result<Entry> {
        let text = text.trim_end();
        let Some(revision) = revision_in(text) else { return decode(text) };
        let id = (revision, crc32fast::hash(text.as_bytes()));
        if let Some(known) = self.0.lock().remove(&id).and_then(|known| known.upgrade()) {
            return Ok(known);
        }
        let (object, mut recent) = (decode(text)?, self.0.lock());
        recent.insert(id, Arc::downgrade(&object));
        if recent.len() > CAPACITY {
            recent.pop_first();
        }
        Ok(object)
    }
}

/// kelson writes it first in the metadata. The objects of other servers are simply decoded twice.
fn revision_in(text: &str) -> Option<Version> {
    let rest = text.get(text.find(":{")? + 2..)?.strip_prefix(r#""resourceVersion":""#)?;
    rest.split_once('"')?.0.parse().ok().map(Version)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::Metadata;

    #[test]
    fn only_the_very_same_text_is_spared_a_second_decoding() {
        let text = |revision, name| format!(r#"{{"metadata":{{"resourceVersion":"{revision}","name":"{name}"}}}}"#);
        let recent = Recent::default();
        let decode = |text: &str| recent.decode(text, |text| Ok(Arc::new(serde_json::from_str::<Metadata>(text)?)));
        let first = decode(&(text(7, "a") + "\n")).unwrap();
        assert_eq!(decode(&text(7, "b")).unwrap().meta().name, "b");
        assert_eq!(decode(&text(8, "a")).unwrap().meta().resource_version, Version(8));
        assert!(Arc::ptr_eq(&decode(&text(7, "a")).unwrap(), &first));
    }
}
