//! Finding the values of Secrets in other objects, such as a password that a chart also puts into a pod's arguments.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use kelson_lab::secrets::HIDDEN;
use serde_json::Value;

/// Shorter values, such as `true` and `5432`, are everywhere by chance.
const MIN_VALUE_BYTES: usize = 6;
/// A longer value is known by this much of its middle, so that large Secrets take little memory.
const SAMPLE_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct SecretValues(BTreeSet<Vec<u8>>);

impl SecretValues {
    pub fn add(&mut self, secret: &Value) {
        for (key, encoded) in secret["data"].as_object().into_iter().flatten() {
            if key == "namespace" && secret["type"] == "kubernetes.io/service-account-token" {
                continue;
            }
            let encoded = encoded.as_str().unwrap_or_default();
            let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim();
            if text.len() >= MIN_VALUE_BYTES {
                let quoted = Value::from(text).to_string();
                self.0.extend([text, &quoted[1..quoted.len() - 1], encoded].map(sample));
            }
        }
    }

    pub fn finish(self) -> Result<Copies> {
        Ok(Copies(AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(self.0)?))
    }
}

fn sample(text: &str) -> Vec<u8> {
    text.bytes().skip(text.len().saturating_sub(SAMPLE_BYTES) / 2).take(SAMPLE_BYTES).collect()
}

pub(super) struct Copies(AhoCorasick);

impl Copies {
    pub fn hide(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|value| self.hide(value)),
            Value::Array(items) => items.iter_mut().for_each(|value| self.hide(value)),
            Value::String(text) if self.0.is_match(text.as_str()) => *text = self.without_copies(text),
            _ => {}
        }
    }

    fn without_copies(&self, text: &str) -> String {
        let (mut kept, mut from) = (String::new(), 0);
        for found in self.0.find_iter(text) {
            // The rest of the value is on both sides of a sample.
            if found.len() == SAMPLE_BYTES {
                return HIDDEN.to_owned();
            }
            kept.extend([&text[from..found.start()], HIDDEN]);
            from = found.end();
        }
        kept + &text[from..]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_hidden_in_each_form_and_the_text_around_it_stays() {
        let long: String = (0..200).map(|number| format!("é{number}")).collect();
        let mut values = SecretValues::default();
        for value in ["hunter2\n", "hunter2and3", "pa\"ss\\wörd", "true", &long] {
            values.add(&json!({"data": {"key": BASE64_STANDARD.encode(value)}}));
        }
        let namespace = BASE64_STANDARD.encode("default");
        values.add(&json!({"type": "kubernetes.io/service-account-token", "data": {"namespace": namespace}}));
        let copies = values.finish().unwrap();
        let cases = [
            ("db://ann:hunter2@host -phunter2and3", "db://ann:(hidden)@host -p(hidden)"),
            ("aHVudGVyMgo=", HIDDEN),
            (r#"{"key": "pa\"ss\\wörd"}"#, r#"{"key": "(hidden)"}"#),
            (&format!("key: {long}"), HIDDEN),
            ("true by default", "true by default"),
        ];
        for (text, expected) in cases {
            let mut object = json!({"args": [text]});
            copies.hide(&mut object);
            assert_eq!(object["args"][0], expected);
        }
    }
}
