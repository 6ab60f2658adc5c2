//! Finds a text for a new object to be kept as edits of. Replicas, and the Events about them, differ in little.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use crate::{Body, delta, text::Text};

/// A shorter text has little to save, and a longer one would be slow to put together for each reader.
const SIZES: std::ops::RangeInclusive<usize> = 400..=128 << 10;
/// Edits may be this fraction of their text, and the keyframe's length may differ by as much.
const TOLERANCE: usize = 4;
const MOST_PER_COLLECTION: usize = 1024;

/// For each collection, the last whole text of each length. Objects that are alike have about the same length, so that
/// finds the best keyframe with no look at any. A keyframe lives only as long as an object needs it.
#[derive(Default)]
pub(crate) struct Keyframes(HashMap<Box<str>, BTreeMap<usize, Weak<Body>>>);

impl Keyframes {
    pub fn text_of(&mut self, prefix: &str, body: Body) -> Text {
        let length = body.json().len();
        if !SIZES.contains(&length) {
            return Text::whole(Arc::new(body));
        }
        let by_length = match self.0.get_mut(prefix) {
            Some(by_length) => by_length,
            None => self.0.entry(prefix.into()).or_default(),
        };
        if let Some(keyframe) = nearest(by_length, length).filter(|keyframe| keyframe.has_head_of(&body))
            && let edits = delta::encode(keyframe.tail(), body.tail())
            && edits.len() <= length / TOLERANCE
        {
            return Text::edited(keyframe, edits, &body);
        }
        if by_length.len() >= MOST_PER_COLLECTION {
            by_length.clear();
        }
        let body = Arc::new(body);
        by_length.insert(length, Arc::downgrade(&body));
        Text::whole(body)
    }
}

fn nearest(by_length: &mut BTreeMap<usize, Weak<Body>>, length: usize) -> Option<Arc<Body>> {
    loop {
        let below = by_length.range(length - length / TOLERANCE..length).next_back();
        let above = by_length.range(length..=length + length / TOLERANCE).next();
        let (&found, keyframe) = below.into_iter().chain(above).min_by_key(|(other, _)| other.abs_diff(length))?;
        match keyframe.upgrade() {
            Some(keyframe) => return Some(keyframe),
            None => by_length.remove(&found),
        };
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn letters(seed: u64, length: usize) -> String {
        let mut random = fastrand::Rng::with_seed(seed);
        std::iter::repeat_with(|| random.alphanumeric()).take(length).collect()
    }

    fn replica(family: u64, number: u64) -> Body {
        let metadata = json!({"name": letters(number, 5), "uid": letters(number + 1000, 36)});
        Body::encode("v1", &json!({"metadata": metadata, "spec": letters(family, 2000 + 100 * family as usize)}))
    }

    #[test]
    fn replicas_of_families_that_take_turns_share_one_text_for_each_family() {
        let mut keyframes = Keyframes::default();
        let bodies = Vec::from_iter((0..60).map(|number| replica(number % 3, number)));
        let texts = Vec::from_iter(bodies.iter().map(|body| keyframes.text_of("pods", body.clone())));
        assert_eq!(texts.iter().filter(|text| text.own_bytes() > 100).count(), 3);
        assert!(texts.iter().zip(&bodies).all(|(text, body)| *text.body() == *body && text.len() == body.json().len()));
    }

    #[test]
    fn a_text_is_shared_only_within_its_collection_and_version_and_while_it_is_needed() {
        let mut keyframes = Keyframes::default();
        let first = keyframes.text_of("pods", replica(0, 0));
        let other_version = Body::from_canonical("v2", replica(0, 1).json()).unwrap();
        assert!(keyframes.text_of("secrets", replica(0, 1)).own_bytes() > 2000);
        assert_eq!(keyframes.text_of("pods", other_version.clone()).body().into_owned(), other_version);
        drop(first);
        assert!(keyframes.text_of("pods", replica(0, 2)).own_bytes() > 2000);
    }

    #[test]
    fn empty_metadata_is_written_as_such_beside_an_object_that_has_some() {
        let mut keyframes = Keyframes::default();
        let bare = Body::encode("v1", &json!({"spec": letters(0, 2000)}));
        let texts = [replica(0, 0), bare].map(|body| keyframes.text_of("pods", body));
        for text in texts {
            let mut json = Vec::new();
            text.write_json(&mut json, None, Some(crate::Revision(7)));
            assert_eq!(serde_json::from_slice::<serde_json::Value>(&json).unwrap()["metadata"]["resourceVersion"], "7");
        }
    }
}
