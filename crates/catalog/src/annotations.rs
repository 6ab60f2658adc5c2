//! What admission has to say to the audit log.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

const MAX_ANNOTATIONS: usize = 64;
const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 10 << 10;

/// Clones share one bounded map. The default is for a request that is not audited, and keeps nothing.
#[derive(Clone, Debug, Default)]
pub struct AuditAnnotations(Option<Arc<Mutex<BTreeMap<String, String>>>>);

impl AuditAnnotations {
    pub fn wanted() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn are_wanted(&self) -> bool {
        self.0.is_some()
    }

    /// The first value for a key stays, so that a webhook cannot overwrite what was said before it.
    pub fn add(&self, key: &str, value: &str) {
        let Some(mut map) = self.0.as_deref().map(Mutex::lock) else { return };
        if map.len() < MAX_ANNOTATIONS && key.len() <= MAX_KEY_BYTES {
            map.entry(key.to_owned()).or_insert_with(|| value[..value.floor_char_boundary(MAX_VALUE_BYTES)].to_owned());
        }
    }

    pub fn to_map(&self) -> BTreeMap<String, String> {
        self.0.as_ref().map(|map| map.lock().clone()).unwrap_or_default()
    }
}
