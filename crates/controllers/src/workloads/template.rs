//! Templates of pods and Jobs. They are only compared and copied, so a cache keeps them as text.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    objects::{Labels, Meta, Shared},
    runtime::Resource,
};

/// No vowels, so that a hash spells no word.
const HASH_ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
pub const HASH_LENGTH: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Value")]
pub struct Template {
    pub labels: Shared<Labels>,
    /// Everything else, as JSON with sorted keys.
    rest: Shared<String>,
}

impl From<Value> for Template {
    fn from(mut template: Value) -> Self {
        let metadata = template.get_mut("metadata").and_then(Value::as_object_mut);
        let labels = metadata.and_then(|metadata| {
            metadata.remove("creationTimestamp");
            Labels::deserialize(metadata.remove("labels")?).ok()
        });
        // A ControllerRevision holds its template as a patch.
        template.as_object_mut().and_then(|template| template.remove("$patch"));
        Self { labels: labels.unwrap_or_default().into(), rest: template.to_string().into() }
    }
}

impl Template {
    pub fn to_json(&self) -> Value {
        let mut template = serde_json::from_str(&self.rest).ok().filter(Value::is_object).unwrap_or_else(|| json!({}));
        template["metadata"]["labels"] = json!(self.labels);
        template
    }

    /// The body of a new child of `owner`, with a generated name.
    pub fn instance(&self, owner: &Meta, resource: &Resource) -> Value {
        let mut template = self.to_json();
        let metadata = template["metadata"].take();
        json!({
            "metadata": {
                "generateName": format!("{}-", owner.name),
                "labels": metadata["labels"],
                "annotations": metadata["annotations"],
                "finalizers": metadata["finalizers"],
                "ownerReferences": [owner.as_controller(resource)],
            },
            "spec": template["spec"].take(),
        })
    }

    pub fn equals_but_for_label(&self, other: &Self, label: &str) -> bool {
        let [ours, theirs] = [self, other].map(|template| template.labels.iter().filter(|(key, _)| *key != label));
        self.rest == other.rest && ours.eq(theirs)
    }

    /// A name for this version of `owner`'s template that is not taken, and the hash in it. The same template gives the
    /// same name, so a write that is repeated after a crash is refused.
    pub fn versioned_name(&self, owner: &Meta, is_taken: impl Fn(&str) -> bool) -> (String, String) {
        let stem = owner.name.get(..253 - HASH_LENGTH - 1).unwrap_or(&owner.name).trim_end_matches('.');
        let candidates = (0..).map(|attempt| self.hash(attempt)).map(|hash| (format!("{stem}-{hash}"), hash));
        candidates.into_iter().find(|(name, _)| !is_taken(name)).unwrap_or_default()
    }

    fn hash(&self, attempt: u32) -> String {
        let text = format!("{attempt}{}{}", json!(self.labels), *self.rest);
        let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
        let letter = |byte: &u8| char::from(HASH_ALPHABET[usize::from(*byte) % HASH_ALPHABET.len()]);
        digest.as_ref().iter().take(HASH_LENGTH).map(letter).collect()
    }
}

/// Adds to a list in a body, which may not have the list yet.
pub fn append(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = Value::Array(vec![item]),
    }
}
