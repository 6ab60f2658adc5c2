//! What an admission webhook's answer means.

use kelson_meta::ApiError;
use kelson_outbound::review::{Envelope, read_status};
use kelson_outbound::{Answer, Raw};
use kelson_types::Json;
use kelson_types::meta::v1::Status;
use serde_json::Value;

/// A patch becomes a tree, so it gets only as much room as a client's.
const MAX_PATCH_BYTES: usize = 3 << 20;
/// Of warnings, and of audit annotations. Far fewer are passed on.
const MAX_NOTES: usize = 1000;

/// What an answer must fit.
pub(super) struct Question<'a> {
    pub webhook: &'a str,
    pub version: &'a str,
    pub uid: &'a str,
    pub may_patch: bool,
}

pub(super) struct Response {
    /// The patch of an approval, or the denial.
    pub verdict: Result<Option<Value>, ApiError>,
    pub warnings: Vec<String>,
    pub audit_annotations: Vec<(String, String)>,
}

impl Response {
    pub fn read(answer: &Answer, question: &Question) -> Result<Self, String> {
        let mut fields = Fields::default();
        let envelope = Envelope::read(answer, |name, value| fields.read(name, value))?;
        envelope.check(question.version, "AdmissionReview", question.uid)?;
        if question.version == "admission.k8s.io/v1" {
            fields.check_patch_type(question.may_patch)?;
        } else {
            // The older version of the protocol has only JSON patches, whatever the answer calls them.
            fields.patch_type = Some("JSONPatch".into());
        }
        let verdict = match fields.allowed {
            true if question.may_patch => Ok(fields.operations()?),
            true => Ok(None),
            false => Err(denial(question.webhook, fields.status)),
        };
        Ok(Self { verdict, warnings: fields.warnings, audit_annotations: fields.audit_annotations })
    }
}

#[derive(Default)]
struct Fields {
    allowed: bool,
    status: Status,
    patch: Vec<u8>,
    patch_type: Option<String>,
    warnings: Vec<String>,
    audit_annotations: Vec<(String, String)>,
}

impl Fields {
    fn read(&mut self, name: &str, value: Raw) -> Result<(), String> {
        match name {
            "allowed" => value.read_bool(&mut self.allowed),
            "status" => read_status(value, &mut self.status),
            "patch" => value.bytes().map(|patch| self.patch = patch),
            "patchType" => value.text().map(|text| self.patch_type = (!value.is_null()).then(|| text.into())),
            "warnings" => {
                self.warnings.clear();
                value.items(|item| {
                    let warning = item.text()?;
                    if !warning.is_empty() && self.warnings.len() < MAX_NOTES {
                        self.warnings.push(warning.into());
                    }
                    Ok(())
                })
            }
            "auditAnnotations" => value.members(|key, value| {
                let value = value.text()?;
                if self.audit_annotations.len() < MAX_NOTES {
                    self.audit_annotations.push((key.into(), value.into()));
                }
                Ok(())
            }),
            _ => Ok(()),
        }
    }

    fn check_patch_type(&self, may_patch: bool) -> Result<(), &'static str> {
        match (self.patch.is_empty(), self.patch_type.as_deref()) {
            (true, None) => Ok(()),
            _ if !may_patch => Err("a validating webhook may not return a patch or a patchType"),
            (true, Some(_)) | (false, None | Some("")) => Err("patch and patchType must come together"),
            (false, Some(_)) => Ok(()),
        }
    }

    /// The patch, unless it has nothing to do.
    fn operations(&self) -> Result<Option<Value>, String> {
        if self.patch.is_empty() {
            return Ok(None);
        }
        if self.patch.len() > MAX_PATCH_BYTES {
            return Err(format!("its patch is larger than {} MiB", MAX_PATCH_BYTES >> 20));
        }
        let patch = kelson_codec::json::parse(&self.patch).map_err(|why| format!("its patch is not JSON: {why}"))?;
        match patch.value {
            Value::Null => Ok(None),
            Value::Array(operations) if operations.is_empty() => Ok(None),
            Value::Array(operations) if operations.iter().all(|it| it.is_object() || it.is_null()) => {
                let is_known = self.patch_type.as_deref() == Some("JSONPatch");
                if is_known { Ok(Some(operations.into())) } else { Err("its patchType is not JSONPatch".into()) }
            }
            _ => Err("its patch is not a list of operations".into()),
        }
    }
}

/// The webhook's own Status, with a code that is a failure and a message that names the webhook.
fn denial(webhook: &str, mut status: Status) -> ApiError {
    let said = [&status.message, &status.reason].into_iter().find(|text| !text.is_empty());
    status.message = match said {
        Some(said) => format!("admission webhook {webhook:?} denied the request: {said}"),
        None => format!("admission webhook {webhook:?} denied the request without explanation"),
    };
    if !(400..600).contains(&status.code) {
        status.code = 400;
    }
    ApiError::from_status(&status.to_value())
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    fn read(members: &str, may_patch: bool) -> Result<Response, String> {
        let version = "admission.k8s.io/v1";
        let body =
            format!(r#"{{"apiVersion":"{version}","kind":"AdmissionReview","response":{{"uid":"1",{members}}}}}"#);
        Response::read(&Answer::new(body.into())?, &Question { webhook: "w", version, uid: "1", may_patch })
    }

    fn outcome(members: &str, may_patch: bool) -> &'static str {
        match read(members, may_patch).map(|response| response.verdict) {
            Ok(Ok(None)) => "allowed",
            Ok(Ok(Some(_))) => "patched",
            Ok(Err(_)) => "denied",
            Err(_) => "failed",
        }
    }

    #[test]
    fn an_answer_means_what_it_means_to_kubernetes() {
        let cases = [
            (r#""allowed":true"#, "allowed"),
            (r#""Allowed":true"#, "denied"),
            (r#""allowed":null"#, "denied"),
            (r#""allowed":"true""#, "failed"),
            (r#""allowed":false,"allowed":true,"allowed":null"#, "allowed"),
            (r#""allowed":true,"uid":"2""#, "failed"),
            (r#""allowed":true,"warnings":[null,"a"],"auditAnnotations":{"a":null},"status":null"#, "allowed"),
            (r#""allowed":true,"warnings":[1]"#, "failed"),
            (r#""allowed":true,"auditAnnotations":{"a":1}"#, "failed"),
            (r#""allowed":true,"status":"ok""#, "failed"),
            (r#""status":{"code":403.0}"#, "failed"),
            (r#""allowed":true,"patch":null,"patchType":null"#, "allowed"),
            (r#""allowed":true,"patchType":"""#, "failed"),
            (r#""allowed":true,"patch":"W10=""#, "failed"),
            (r#""allowed":true},"response":null,"x":{"y":1"#, "failed"),
            (r#""x":1},"response":{"allowed":true"#, "allowed"),
        ];
        for (members, expected) in cases {
            assert_eq!(outcome(members, true), expected, "{members}");
        }
    }

    #[test]
    fn a_patch_is_looked_at_only_if_it_is_to_be_applied() {
        let remove = r#"[{"op":"remove","path":"/a"}]"#;
        let large = format!("{remove}{}", " ".repeat(MAX_PATCH_BYTES));
        let cases = [
            (true, "JSONPatch", remove, true, "patched"),
            (true, "JSONPatch", remove, false, "failed"),
            (true, "JSONPatch", "null", true, "allowed"),
            (true, "JSONPatch", "{}", true, "failed"),
            (true, "JSONPatch", "junk", true, "failed"),
            (true, "JSONPatch", &large, true, "failed"),
            (false, "JSONPatch", "junk", true, "denied"),
            (true, "Other", remove, true, "failed"),
            (true, "Other", "[]", true, "allowed"),
        ];
        for (row, (allowed, patch_type, patch, may_patch, expected)) in cases.into_iter().enumerate() {
            let patch = BASE64_STANDARD.encode(patch);
            let members = format!(r#""allowed":{allowed},"patchType":"{patch_type}","patch":"{patch}""#);
            assert_eq!(outcome(&members, may_patch), expected, "row {row}");
        }
    }

    #[test]
    fn a_long_list_of_warnings_is_not_kept() {
        let members = format!(r#""warnings":[{}null]"#, r#""a","#.repeat(10 * MAX_NOTES));
        assert_eq!(read(&members, true).unwrap().warnings.len(), MAX_NOTES);
    }

    #[test]
    fn a_denial_is_always_a_failure_that_names_the_webhook() {
        let cases = [
            (r#"{"code":403,"message":"no"}"#, 403, "admission webhook \"w\" denied the request: no"),
            (r#"{"code":200,"reason":"Nope"}"#, 400, "admission webhook \"w\" denied the request: Nope"),
            ("null", 400, "admission webhook \"w\" denied the request without explanation"),
        ];
        for (status, code, message) in cases {
            let error = read(&format!(r#""status":{status}"#), true).unwrap().verdict.unwrap_err();
            assert_eq!((error.code(), error.message()), (code, message));
        }
    }
}
