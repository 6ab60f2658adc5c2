//! `/kelson/refusals`: the requests that failed lately, kept for whoever asks afterwards what went wrong.

use std::collections::VecDeque;

use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use kelson_catalog::{Attributes, Verb};
use kelson_meta::{ApiError, GroupResource};
use kelson_registry::Registry;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;

use crate::{Request, Response, attributes, response, router};

const MAX_ENTRIES: usize = 200;
/// So that one user's failures cannot push out everyone else's.
const MAX_ENTRIES_OF_USER: usize = 50;
const MAX_NAME_BYTES: usize = 256;
const MAX_MESSAGE_BYTES: usize = 1024;
const LIFETIME: SignedDuration = SignedDuration::from_hours(1);
const WITHHELD: &str = "the message is not kept, because it could quote a secret";

/// Oldest first.
#[derive(Default)]
pub(crate) struct Refusals(Mutex<VecDeque<Refusal>>);

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Refusal {
    #[serde(flatten)]
    subject: Subject,
    code: u16,
    message: String,
    count: u64,
    last_seen: Timestamp,
}

/// Who asked for what. It has nothing from the query, the headers or the body.
#[derive(Clone, PartialEq, Serialize)]
struct Subject {
    user: String,
    verb: String,
    /// Such as `deployments.apps/scale`, or the path of a request that is not for a resource.
    resource: String,
    namespace: String,
    name: String,
}

/// How a request failed.
#[derive(Clone, Copy)]
pub(crate) enum Failure<'a> {
    /// Before it was authorized, and so before anything read its body.
    Early(&'a ApiError),
    Late(&'a ApiError),
    /// With an answer that was made elsewhere, such as by an aggregated API.
    Relayed(StatusCode),
}

impl Refusals {
    /// `asked` is missing if the caller proved no identity, or the path was unreadable.
    #[cold]
    pub fn record(&self, asked: Option<&Attributes>, failure: Failure, now: Timestamp) {
        let unknown = Attributes::default();
        let asked = asked.unwrap_or(&unknown);
        let relayed;
        let error = match failure {
            Failure::Early(error) | Failure::Late(error) => error,
            // The answer of a proxied workload, or of a health check, is not a refusal.
            Failure::Relayed(_) if !asked.is_resource() || attributes::is_stream(asked) => return,
            Failure::Relayed(code) => {
                relayed = ApiError::new(code.as_u16(), "", code.canonical_reason().unwrap_or_default());
                &relayed
            }
        };
        if is_routine(asked, error) {
            return;
        }
        let message = match failure {
            Failure::Early(_) if error.code() == 401 => "Unauthorized".to_owned(),
            Failure::Late(_) if carries_secrets(asked) => without_values(asked, error),
            _ => clip(error.message(), MAX_MESSAGE_BYTES),
        };
        let refusal = Refusal { subject: Subject::of(asked), code: error.code(), message, count: 1, last_seen: now };
        self.add(refusal, is_component(asked));
    }

    /// A controller's retries differ in the names that are generated for them, and still count as one entry.
    fn add(&self, mut new: Refusal, folds_messages: bool) {
        let entries = &mut *self.0.lock();
        let repeated = entries.iter().position(|old| {
            old.code == new.code && old.subject == new.subject && (folds_messages || old.message == new.message)
        });
        let of_user = |old: &Refusal| old.subject.user == new.subject.user;
        if let Some(old) = repeated.and_then(|index| entries.remove(index)) {
            new.count += old.count;
        } else if entries.iter().filter(|old| of_user(old)).count() >= MAX_ENTRIES_OF_USER {
            entries.iter().position(of_user).and_then(|index| entries.remove(index));
        } else if entries.len() >= MAX_ENTRIES {
            entries.pop_front();
        }
        entries.push_back(new);
    }

    /// Newest first.
    fn recent(&self, now: Timestamp) -> Vec<Refusal> {
        let entries = self.0.lock();
        entries.iter().rev().filter(|entry| now.duration_since(entry.last_seen) < LIFETIME).cloned().collect()
    }

    pub async fn respond(
        &self,
        registry: &Registry,
        asked: &Attributes,
        request: Request,
    ) -> Result<Response, ApiError> {
        response::only_get(&request)?;
        router::require_administrator(registry, asked).await?;
        let now = registry.clock().now();
        Ok(response::json(StatusCode::OK, &json!({"items": self.recent(now), "now": now})))
    }
}

impl Subject {
    fn of(asked: &Attributes) -> Self {
        let resource = GroupResource::new(&asked.group, &asked.resource);
        let resource = match asked.subresource.as_str() {
            _ if !asked.is_resource() => asked.path.clone(),
            "" => resource.to_string(),
            subresource => format!("{resource}/{subresource}"),
        };
        let namespace = if asked.resource == "namespaces" { "" } else { &asked.namespace };
        let [user, verb, resource, namespace, name] =
            [&asked.user.name, asked.verb.as_str(), &resource, namespace, &asked.name]
                .map(|text| clip(text, MAX_NAME_BYTES));
        Self { user, verb, resource, namespace, name }
    }
}

/// Whether clients that work well get this answer too, and then go on or try again.
fn is_routine(asked: &Attributes, error: &ApiError) -> bool {
    let has_cause = |reason| error.causes().iter().any(|cause| cause.reason == reason);
    match error.code() {
        403 => is_component(asked) && has_cause("NamespaceTerminating"),
        // A controller meets a missing namespace or kind only in a race.
        404 if is_component(asked) => true,
        404 => asked.verb != Verb::Create && !(asked.verb == Verb::Patch && lacks_namespace(asked, error)),
        409 => !has_cause("FieldManagerConflict"),
        410 => true,
        429 => asked.subresource != "eviction",
        504 => has_cause("ResourceVersionTooLarge"),
        _ => false,
    }
}

fn lacks_namespace(asked: &Attributes, error: &ApiError) -> bool {
    error.message() == ApiError::not_found(&GroupResource::new("", "namespaces"), &asked.namespace).message()
}

/// Controllers, nodes and ServiceAccounts.
fn is_component(asked: &Attributes) -> bool {
    asked.user.name.starts_with("system:")
}

fn carries_secrets(asked: &Attributes) -> bool {
    matches!(asked.resource.as_str(), "secrets" | "tokenreviews") || asked.subresource == "token"
}

/// Decoders, patches, policies and webhooks may all quote the body, so this keeps only what is known to be safe.
fn without_values(asked: &Attributes, error: &ApiError) -> String {
    if lacks_namespace(asked, error) {
        return clip(error.message(), MAX_MESSAGE_BYTES);
    }
    let is_from_validation = error.code() == 422 && !error.message().starts_with("admission webhook");
    let invalid = error.causes().iter().filter(|cause| is_from_validation && cause.reason.starts_with("FieldValue"));
    let fields: Vec<_> = invalid.map(|cause| cause.field.as_str()).filter(|field| !field.is_empty()).collect();
    match fields.join(", ").as_str() {
        "" => WITHHELD.to_owned(),
        fields => clip(&format!("these fields are invalid: {fields}"), MAX_MESSAGE_BYTES),
    }
}

fn clip(text: &str, max_bytes: usize) -> String {
    match text.len() > max_bytes {
        true => format!("{}...", &text[..text.floor_char_boundary(max_bytes)]),
        false => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use kelson_meta::{FieldErrors, FieldPath};
    use kelson_object::User;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    /// `words` are the user, the verb and the resource.
    fn asked(words: &str) -> Attributes {
        let [user, verb, resource] = words.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        Attributes {
            user: User { name: user.into(), ..User::default() }.into(),
            verb: verb.into(),
            resource: resource.into(),
            subresource: subresource.into(),
            namespace: "shop".into(),
            ..Attributes::default()
        }
    }

    fn kept(words: &str, failure: Failure) -> Option<String> {
        let refusals = Refusals::default();
        refusals.record(Some(&asked(words)), failure, NOW);
        refusals.recent(NOW).pop().map(|refusal| refusal.message)
    }

    #[test]
    fn routine_failures_are_left_out() {
        let cases = [
            ("ann get pods", 404, "", false),
            ("ann patch pods", 404, "", false),
            ("ann create pods", 404, "", true),
            ("system:node:a create events", 404, "", false),
            ("ann update pods", 409, "", false),
            ("ann patch pods", 409, "FieldManagerConflict", true),
            ("ann list pods", 403, "", true),
            ("ann create pods", 403, "NamespaceTerminating", true),
            ("system:kube-controller-manager create pods", 403, "NamespaceTerminating", false),
            ("ann watch pods", 410, "", false),
            ("ann list pods", 429, "", false),
            ("ann create pods/eviction", 429, "", true),
            ("ann list pods", 504, "ResourceVersionTooLarge", false),
            ("ann create pods", 500, "", true),
        ];
        for (words, code, cause, is_kept) in cases {
            let error = ApiError::new(code, "", "no").with_cause(cause, "", "");
            assert_eq!(kept(words, Failure::Late(&error)).is_some(), is_kept, "{words}: {code} {cause}");
        }
        assert_eq!(kept("ann get pods/proxy", Failure::Relayed(StatusCode::FORBIDDEN)), None);
        assert_eq!(kept("ann create widgets", Failure::Relayed(StatusCode::NOT_FOUND)).unwrap(), "Not Found");
    }

    #[test]
    fn nothing_that_may_quote_a_secret_is_kept() {
        let mut errors = FieldErrors::default();
        errors.invalid(&FieldPath::new("data.key"), "hunter2", "is not hunter3");
        let invalid = ApiError::invalid("", "Secret", "a", errors);
        let echo = ApiError::new(422, "", "admission webhook: hunter2").with_cause("FieldValueInvalid", "hunter2", "");
        let cases = [
            ("ann create secrets", invalid, "these fields are invalid: data.key"),
            ("ann create secrets", echo, WITHHELD),
            ("ann patch secrets", ApiError::bad_request("hunter2"), WITHHELD),
            ("ann create tokenreviews", ApiError::bad_request("hunter2"), WITHHELD),
            ("ann create serviceaccounts/token", ApiError::bad_request("hunter2"), WITHHELD),
            ("ann patch secrets", ApiError::new(404, "", r#"namespaces "shop" not found"#), "namespaces"),
        ];
        for (words, error, expected) in cases {
            let message = kept(words, Failure::Late(&error)).unwrap();
            assert!(message.starts_with(expected) && !message.contains("hunter"), "{words}: {message}");
        }
        assert_eq!(kept("ann get secrets", Failure::Early(&ApiError::new(403, "", "no"))).unwrap(), "no");
    }

    #[test]
    fn the_record_folds_repeats_and_stays_bounded() {
        let refusals = Refusals::default();
        let refuse = |user: &str, message: &str| {
            let error = ApiError::bad_request(message);
            refusals.record(Some(&asked(&format!("{user} create pods"))), Failure::Late(&error), NOW);
        };
        [("ann", "a"), ("system:x", "a"), ("system:x", "b"), ("ann", "a")].iter().for_each(|it| refuse(it.0, it.1));
        (0..1000).for_each(|number| refuse("flood", &format!("{number}{}", "é".repeat(5000))));
        let recent = refusals.recent(NOW);
        assert!(recent[0].message.starts_with("999") && recent[0].message.len() <= MAX_MESSAGE_BYTES + 3);
        let rest: Vec<_> = recent[MAX_ENTRIES_OF_USER..].iter().map(|it| (&*it.message, it.count)).collect();
        assert_eq!(rest, [("a", 2), ("b", 2)]);

        (0..1000).for_each(|number| refuse(&format!("user{number}"), "no"));
        assert_eq!(refusals.recent(NOW).len(), MAX_ENTRIES);
        assert!(refusals.recent(NOW + LIFETIME).is_empty());
    }
}
