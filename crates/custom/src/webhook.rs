//! Converts custom resources between versions by asking their definition's webhook.

use std::sync::OnceLock;
use std::time::Duration;

use kelson_clock::Random;
use kelson_kinds::common::{validate_annotations, validate_labels};
use kelson_meta::{FieldErrors, FieldPath};
use kelson_outbound::review::{Envelope, read_status};
use kelson_outbound::{Answer, Outbound, Webhook};
use kelson_types::Json;
use kelson_types::apiextensions::v1::WebhookConversion;
use kelson_types::meta::v1::{ObjectMeta, Status};
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OBJECTS_PER_REVIEW: usize = 100;
/// A review is closed once it is this large, so that the answer stays within what the client reads.
const MAX_REVIEW_BYTES: usize = 1 << 20;
/// Converted objects become trees. They may take this many times the bytes of their review, which allows for
/// indentation, and `SPARE_BYTES` more.
const MAX_GROWTH: usize = 8;
const SPARE_BYTES: usize = 3 << 20;

pub(super) struct ConversionWebhook {
    outbound: Outbound,
    random: Random,
    client_config: Value,
    /// Made on first use: most definitions are only ever read in their storage version.
    client: OnceLock<Result<Webhook, String>>,
    review_version: String,
    pub kind: String,
}

impl ConversionWebhook {
    pub fn new(config: &WebhookConversion, kind: &str, outbound: &Outbound, random: &Random) -> Self {
        let version =
            config.conversion_review_versions.iter().find(|version| ["v1", "v1beta1"].contains(&version.as_str()));
        let review_version = format!("apiextensions.k8s.io/{}", version.map_or("v1", String::as_str));
        let client_config = config.client_config.as_deref().map(Json::to_value).unwrap_or_default();
        Self {
            outbound: outbound.clone(),
            random: random.clone(),
            client_config,
            client: OnceLock::new(),
            review_version,
            kind: kind.to_owned(),
        }
    }

    /// Converts each tree, which comes with its present version, in place.
    pub async fn convert(&self, trees: Vec<(&str, &mut Value)>, desired: &str) -> Result<(), String> {
        let mut trees = trees.into_iter().peekable();
        while trees.peek().is_some() {
            let (mut batch, mut objects, mut bytes) = (Vec::new(), Vec::new(), 0);
            while batch.len() < MAX_OBJECTS_PER_REVIEW
                && bytes < MAX_REVIEW_BYTES
                && let Some((api_version, tree)) = trees.next()
            {
                let mut object = tree.clone();
                if let Some(members) = object.as_object_mut() {
                    members.extend([
                        ("apiVersion".into(), api_version.into()),
                        ("kind".into(), self.kind.as_str().into()),
                    ]);
                }
                bytes += object.to_string().len();
                objects.push(object);
                batch.push(tree);
            }
            for (tree, converted) in batch.into_iter().zip(self.review(objects, desired).await?) {
                *tree = accept(converted, tree, &self.kind, desired)?;
            }
        }
        Ok(())
    }

    async fn review(&self, objects: Vec<Value>, desired: &str) -> Result<Vec<Value>, String> {
        let (uid, count) = (self.random.uid(), objects.len());
        let request = json!({"uid": uid, "desiredAPIVersion": desired, "objects": objects});
        let review = json!({"apiVersion": self.review_version, "kind": "ConversionReview", "request": request});
        let client =
            self.client.get_or_init(|| self.outbound.webhook(&self.client_config, &Default::default())).as_ref()?;
        let review = review.to_string().into_bytes();
        let room = MAX_GROWTH * review.len() + SPARE_BYTES;
        converted_objects(&client.post(review, TIMEOUT).await?, &self.review_version, &uid, count, room)
    }
}

fn converted_objects(
    answer: &Answer,
    review_version: &str,
    uid: &str,
    count: usize,
    room: usize,
) -> Result<Vec<Value>, String> {
    let (mut result, mut objects) = (Status::default(), "null");
    let envelope = Envelope::read(answer, |name, value| match name {
        "result" => read_status(value, &mut result),
        "convertedObjects" => {
            objects = value.json();
            Ok(())
        }
        _ => Ok(()),
    });
    let checked = envelope.and_then(|envelope| envelope.check(review_version, "ConversionReview", uid));
    checked.map_err(|why| format!("the answer is invalid: {why}"))?;
    if result.status != "Success" {
        let said = Some(result.message).filter(|message| !message.is_empty());
        return Err(said.unwrap_or_else(|| "the answer's response.result.status is not Success".into()));
    }
    if objects.len() > room {
        return Err(format!("the converted objects take {} bytes, of at most {room} for this review", objects.len()));
    }
    let parsed = kelson_codec::json::parse(objects.as_bytes());
    match parsed.map_err(|why| format!("the converted objects are unreadable: {why}"))?.value {
        Value::Array(objects) if objects.len() == count => Ok(objects),
        _ => Err(format!("the answer does not hold {count} converted objects")),
    }
}

/// The tree of a converted object, with the original's metadata but for labels and annotations.
fn accept(mut converted: Value, original: &Value, kind: &str, desired: &str) -> Result<Value, String> {
    let members = converted.as_object_mut().ok_or("a converted object is not an object")?;
    for (field, expected) in [("apiVersion", desired), ("kind", kind)] {
        let found = members.remove(field).unwrap_or_default();
        if found != expected {
            return Err(format!("a converted object's {field} is {found}, not {expected:?}"));
        }
    }
    let mut returned = members.remove("metadata").unwrap_or_default();
    kelson_schema::normalise(&mut returned, kelson_schema::builtin::object_meta())
        .map_err(|why| format!("a converted object's metadata is unusable: {why}"))?;
    let (returned, mut metadata) =
        (ObjectMeta::from_value(returned), ObjectMeta::from_value(original["metadata"].clone()));
    if (&returned.name, &returned.namespace, &returned.uid) != (&metadata.name, &metadata.namespace, &metadata.uid) {
        return Err(format!("the name, namespace or UID of {:?} was changed", metadata.name));
    }
    let mut errors = FieldErrors::default();
    if returned.labels != metadata.labels || returned.annotations != metadata.annotations {
        validate_labels(&returned.labels, &FieldPath::new("metadata.labels"), &mut errors);
        validate_annotations(&returned.annotations, &FieldPath::new("metadata.annotations"), &mut errors);
    }
    if let Some(error) = errors.iter().next() {
        return Err(format!("a converted object is invalid: {error}"));
    }
    (metadata.labels, metadata.annotations) = (returned.labels, returned.annotations);
    members.insert("metadata".to_owned(), metadata.to_value());
    Ok(converted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_may_change_only_the_content_labels_and_annotations() {
        let original = json!({"metadata": {"name": "a", "finalizers": ["f"]}, "old": 1});
        let cases = [
            ("g/v2", json!({"name": "a", "labels": {"k": "v"}, "generation": 9}), Ok(json!({"k": "v"}))),
            ("g/v1", json!({"name": "a"}), Err("apiVersion")),
            ("g/v2", json!({"name": "b"}), Err("was changed")),
            ("g/v2", json!({"name": "a", "labels": {"k": "not valid"}}), Err("metadata.labels")),
            ("g/v2", Value::Null, Err("metadata is unusable")),
        ];
        for (api_version, metadata, expected) in cases {
            let converted = json!({"apiVersion": api_version, "kind": "K", "metadata": metadata, "new": 1});
            match (accept(converted, &original, "K", "g/v2"), expected) {
                (Ok(tree), Ok(labels)) => {
                    assert_eq!(
                        tree,
                        json!({"metadata": {"name": "a", "finalizers": ["f"], "labels": labels}, "new": 1})
                    );
                }
                (Err(why), Err(words)) => assert!(why.contains(words), "{why}"),
                (found, expected) => panic!("{found:?} is not {expected:?}"),
            }
        }
    }

    #[test]
    fn an_answer_must_match_its_review() {
        let cases = [
            ("v1", "1", "Success", 1, None),
            ("v1beta1", "other", "Success", 1, None),
            ("v1", "other", "Success", 1, Some("response.uid")),
            ("v1", "1", "Failure", 1, Some("the webhook's reason")),
            ("v1", "1", "Success", 2, Some("does not hold 2")),
        ];
        for (version, uid, status, count, problem) in cases {
            let version = format!("apiextensions.k8s.io/{version}");
            let result = json!({"status": status, "message": "the webhook's reason"});
            let response = json!({"uid": uid, "result": result, "convertedObjects": [{}]});
            let answer = json!({"apiVersion": version, "kind": "ConversionReview", "response": response});
            let answer = Answer::new(answer.to_string().into()).unwrap();
            let found = converted_objects(&answer, &version, "1", count, "[{}]".len()).err();
            assert!(converted_objects(&answer, &version, "1", count, 3).is_err());
            assert_eq!(found.is_some(), problem.is_some(), "{found:?}");
            assert!(found.unwrap_or_default().contains(problem.unwrap_or_default()));
        }
    }
}
