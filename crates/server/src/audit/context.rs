//! What is learnt about one audited request on its way through the server.

use std::sync::Arc;

use kelson_access::Impersonated;
use kelson_catalog::{Answer, AuditAnnotations, Call, Form, ServedObject, TypeMeta};
use kelson_clock::Clock;
use kelson_meta::ApiError;
use kelson_verbs::List;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::event::{Event, TRUNCATED, now, user_info};
use super::policy::{Level, Stage, Treatment};
use super::{Audit, Receipts};
use crate::blocking;
use crate::list_meta::{list_metadata, revision};

/// A longer list is left out of its event.
const MAX_LIST_BYTES: usize = 8 << 20;

/// It travels as an extension of the request. The default is for a request that is not audited, and does nothing.
#[derive(Clone, Default)]
pub(crate) struct AuditContext(Option<Arc<Record>>);

struct Record {
    audit: Arc<Audit>,
    treatment: Treatment,
    clock: Clock,
    annotations: AuditAnnotations,
    event: Mutex<Event>,
}

impl AuditContext {
    pub(super) fn new(audit: Arc<Audit>, treatment: Treatment, event: Event, clock: Clock) -> Self {
        Self(Some(Arc::new(Record {
            audit,
            treatment,
            clock,
            annotations: AuditAnnotations::wanted(),
            event: event.into(),
        })))
    }

    fn at(&self, level: Level) -> Option<&Record> {
        self.0.as_deref().filter(|record| record.treatment.level >= level)
    }

    pub fn annotations(&self) -> AuditAnnotations {
        self.0.as_ref().map(|record| record.annotations.clone()).unwrap_or_default()
    }

    pub fn impersonated(&self, Impersonated { user, constraint }: &Impersonated) {
        if let Some(record) = &self.0 {
            let mut event = record.event.lock();
            event.impersonated_user = Some(user_info(user));
            event.authentication_metadata = constraint.as_ref().map(|verb| json!({"impersonationConstraint": verb}));
        }
    }

    /// A whole object, which says more about the request's target than its path does.
    pub fn sent_object(&self, object: &Value) {
        let Some(record) = &self.0 else { return };
        for field in ["name", "uid", "resourceVersion"] {
            if let Some(value) = object["metadata"][field].as_str().filter(|value| !value.is_empty()) {
                record.event.lock().object_ref.entry(field).or_insert_with(|| value.into());
            }
        }
        self.sent(object);
    }

    pub fn sent(&self, body: &Value) {
        if let Some(record) = self.at(Level::Request) {
            record.event.lock().request_object = raw(record.text_of(body.clone()));
        }
    }

    pub fn answered(&self, form: &Form, answer: &Answer) {
        match answer {
            Answer::Ok(object) | Answer::Created(object) | Answer::Accepted(object) => self.returned(form, object),
            Answer::Status(_, status) => self.returned_status(|| status.clone()),
        }
    }

    fn returned(&self, form: &Form, object: &ServedObject) {
        if let Some(record) = self.at(Level::RequestResponse) {
            record.event.lock().response_object = raw(record.text_of_stored(form, object, true));
        }
    }

    pub fn listed(&self, call: &Call, list: &List) {
        let Some(record) = self.at(Level::RequestResponse) else { return };
        if list.items.iter().map(|item| item.text().len()).sum::<usize>() > MAX_LIST_BYTES {
            return record.annotations.add(TRUNCATED, "true");
        }
        let (form, kind, metadata) = (call.form(), json!(call.resource.list_kind), list_metadata(list));
        record.event.lock().response_object = blocking::run(|| {
            let items: Vec<_> = list.items.iter().map(|it| record.text_of_stored(form, it, form.is_custom)).collect();
            let (api_version, items) = (json!(&*form.api_version), items.join(","));
            raw(format!(r#"{{"kind":{kind},"apiVersion":{api_version},"metadata":{metadata},"items":[{items}]}}"#))
        });
    }

    pub fn failed(&self, error: &ApiError) {
        self.returned_status(|| error.to_status());
    }

    fn returned_status(&self, status: impl FnOnce() -> Value) {
        let Some(record) = &self.0 else { return };
        let (mut status, mut event) = (status(), record.event.lock());
        if record.treatment.level == Level::RequestResponse {
            event.response_object = raw(status.to_string());
        }
        if let Some(fields) = status.as_object_mut() {
            fields.retain(|field, _| field != "kind" && field != "apiVersion");
            event.response_status = Some(status);
        }
    }

    /// Fails if the request must not be carried out, because the event was not stored.
    pub async fn received(&self) -> Result<(), ApiError> {
        if self.write(Stage::RequestReceived, None).wait().await {
            return Ok(());
        }
        self.0.as_ref().inspect(|record| _ = record.audit.refusals.inc());
        Err(ApiError::internal("failed to store audit event, so the request was not carried out"))
    }

    pub fn started(&self, code: u16) -> Receipts {
        self.write(Stage::ResponseStarted, Some(code))
    }

    pub fn completed(&self, code: u16) -> Receipts {
        self.write(Stage::ResponseComplete, Some(code))
    }

    pub fn panicked(&self, code: u16) -> Receipts {
        self.write(Stage::Panic, Some(code))
    }

    fn write(&self, stage: Stage, code: Option<u16>) -> Receipts {
        let Some(record) = self.0.as_ref().filter(|it| !it.treatment.omit_stages.contains(&stage)) else {
            return Receipts::default();
        };
        let mut event = record.event.lock();
        (event.stage, event.stage_timestamp, event.annotations) =
            (stage, now(&record.clock), record.annotations.to_map());
        if let Some(code) = code {
            event.response_status.get_or_insert_with(|| json!({"metadata": {}}))["code"] = code.into();
        }
        record.audit.write(&mut event)
    }
}

impl Record {
    fn text_of(&self, mut object: Value) -> String {
        if self.treatment.omit_managed_fields
            && let Some(Value::Object(metadata)) = object.get_mut("metadata")
        {
            metadata.remove("managedFields");
        }
        object.to_string()
    }

    fn text_of_stored(&self, form: &Form, object: &ServedObject, with_type: bool) -> String {
        let (mut json, type_meta) = (Vec::new(), TypeMeta { api_version: &form.api_version, kind: &form.kind });
        object.text().write_json(&mut json, with_type.then_some(type_meta), revision(object));
        match self.treatment.omit_managed_fields.then(|| kelson_codec::json::parse(&json)) {
            Some(Ok(parsed)) => self.text_of(parsed.value),
            _ => String::from_utf8_lossy(&json).into_owned(),
        }
    }
}

fn raw(json: String) -> Option<Box<RawValue>> {
    RawValue::from_string(json).ok()
}
