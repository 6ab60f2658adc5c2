//! What the answers of admission and conversion webhooks have in common.

use kelson_types::meta::v1::{Status, StatusCause};

use super::{Answer, Raw};

/// As many as a `Status` shows.
const MAX_CAUSES: usize = 1000;

/// What an answer says about the review that it belongs to.
#[derive(Default)]
pub struct Envelope {
    api_version: String,
    kind: String,
    uid: String,
    has_response: bool,
}

impl Envelope {
    /// Hands each member of `response`, but for its `uid`, to `visit`.
    pub fn read<'a>(
        answer: &'a Answer,
        mut visit: impl FnMut(&str, Raw<'a>) -> Result<(), String>,
    ) -> Result<Self, String> {
        let mut envelope = Self::default();
        answer.root().members(|name, value| match name {
            "apiVersion" => value.read_text(&mut envelope.api_version),
            "kind" => value.read_text(&mut envelope.kind),
            "request" => value.members(|_, _| Ok(())),
            "response" => {
                envelope.has_response = !value.is_null();
                value.members(|name, it| if name == "uid" { it.read_text(&mut envelope.uid) } else { visit(name, it) })
            }
            _ => Ok(()),
        })?;
        Ok(envelope)
    }

    /// Fails unless this answers the review that was sent.
    pub fn check(&self, api_version: &str, kind: &str, uid: &str) -> Result<(), String> {
        // The older version of the protocol does not ask webhooks to repeat anything.
        let must_repeat = api_version.ends_with("/v1");
        if !self.has_response {
            Err("it has no response".into())
        } else if must_repeat && (self.api_version != api_version || self.kind != kind) {
            Err(format!("it is not of the kind {kind} in {api_version}"))
        } else if must_repeat && self.uid != uid {
            Err("response.uid is not the request's".into())
        } else {
            Ok(())
        }
    }
}

pub fn read_status(json: Raw, status: &mut Status) -> Result<(), String> {
    json.members(|name, value| match name {
        "status" => value.read_text(&mut status.status),
        "message" => value.read_text(&mut status.message),
        "reason" => value.read_text(&mut status.reason),
        "code" => value.read_i32(&mut status.code),
        "details" => value.members(|name, value| {
            let details = status.details.get_or_insert_default();
            match name {
                "name" => value.read_text(&mut details.name),
                "group" => value.read_text(&mut details.group),
                "kind" => value.read_text(&mut details.kind),
                "uid" => value.read_text(&mut details.uid),
                "retryAfterSeconds" => value.read_i32(&mut details.retry_after_seconds),
                "causes" => read_causes(value).map(|causes| details.causes = causes),
                _ => Ok(()),
            }
        }),
        _ => Ok(()),
    })
}

fn read_causes(json: Raw) -> Result<Vec<StatusCause>, String> {
    let mut causes = Vec::new();
    json.items(|item| {
        let mut cause = StatusCause::default();
        item.members(|name, value| match name {
            "reason" => value.read_text(&mut cause.reason),
            "message" => value.read_text(&mut cause.message),
            "field" => value.read_text(&mut cause.field),
            _ => Ok(()),
        })?;
        causes.extend((causes.len() < MAX_CAUSES).then_some(cause));
        Ok(())
    })?;
    Ok(causes)
}
