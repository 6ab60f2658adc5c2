//! Event in the core group: the stored form, with the lenient rules that old clients need.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_types::core::v1::Event;
use serde_json::Value;

use crate::checks::Checks;
use crate::common::table::{or, row};
use crate::{Column, Context, Profile, Rules, Strategy};

const MAX_WORD_BYTES: usize = 128;
const MAX_MESSAGE_BYTES: usize = 1024;

impl Strategy for Event {
    const RULES: Rules = Rules {
        name: names::path_segment,
        qualified_finalizers: false,
        create_on_update: true,
        selectable_fields: &[
            ("involvedObject.kind", "involvedObject.kind", ""),
            ("involvedObject.namespace", "involvedObject.namespace", ""),
            ("involvedObject.name", "involvedObject.name", ""),
            ("involvedObject.uid", "involvedObject.uid", ""),
            ("involvedObject.apiVersion", "involvedObject.apiVersion", ""),
            ("involvedObject.resourceVersion", "involvedObject.resourceVersion", ""),
            ("involvedObject.fieldPath", "involvedObject.fieldPath", ""),
            ("reason", "reason", ""),
            ("reportingComponent", "reportingComponent", ""),
            ("source", "source.component|reportingComponent", ""),
            ("type", "type", ""),
        ],
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] = &[
        Column::string("Last Seen"),
        Column::string("Type"),
        Column::string("Reason"),
        Column::string("Object"),
        Column::wide("Subobject"),
        Column::wide("Source"),
        Column::string("Message"),
        Column::wide("First Seen"),
        Column::wide("Count"),
        Column::of("Name", "string", "name", 1),
    ];

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        validate_event(self, "reportingComponent", errors);
    }

    fn cells(&self, now: Timestamp, _: Profile) -> Vec<Value> {
        let first_seen = self.first_timestamp.if_set().or(self.event_time.if_set());
        let (last_seen, count) = match &self.series {
            Some(series) => (series.last_observed_time.if_set(), series.count),
            None => (self.last_timestamp.if_set().or(first_seen), if self.count == 0 { 1 } else { self.count }),
        };
        let joined = |first: &str, separator: &str, second: &str| match second {
            "" => first.to_owned(),
            _ => format!("{first}{separator}{second}"),
        };
        let age = |seen: Option<Timestamp>| kelson_object::age(seen.map(Into::into).unwrap_or_default(), now);
        let (subject, source) = (&self.involved_object, &self.source);
        row![
            age(last_seen),
            self.r#type,
            self.reason,
            joined(&subject.kind.to_lowercase(), "/", &subject.name),
            subject.field_path,
            joined(or(&source.component, &self.reporting_component), ", ", or(&source.host, &self.reporting_instance)),
            self.message.trim(),
            age(first_seen),
            count,
            self.metadata.name,
        ]
    }
}

/// `component_field` is what the request's group calls `reportingComponent`.
pub(crate) fn validate_event(event: &Event, component_field: &str, errors: &mut FieldErrors) {
    let (home, subject) = (event.metadata.namespace.as_str(), event.involved_object.namespace.as_str());
    let is_modern = !event.event_time.is_zero();
    let belongs = match subject {
        "" => home == "default" || (is_modern && home == "kube-system"),
        _ => is_modern || subject == home,
    };
    if !belongs {
        errors.invalid(&FieldPath::new("involvedObject.namespace"), subject, "does not match event.namespace");
    }
    if is_modern {
        validate_report(event, component_field, errors);
    }
}

/// An event with an `eventTime` must say who did what, and why.
fn validate_report(event: &Event, component_field: &str, errors: &mut FieldErrors) {
    let component = FieldPath::new(component_field);
    errors.non_empty(&component, &event.reporting_component);
    errors.check(&component, &event.reporting_component, names::qualified_name);
    let words =
        [("reportingInstance", &event.reporting_instance), ("action", &event.action), ("reason", &event.reason)];
    for (field, text) in words {
        errors.non_empty(&FieldPath::new(field), text);
        validate_length(field, text, MAX_WORD_BYTES, errors);
    }
    validate_length("message", &event.message, MAX_MESSAGE_BYTES, errors);
}

fn validate_length(field: &str, text: &str, max: usize, errors: &mut FieldErrors) {
    if text.len() > max {
        errors.invalid(&FieldPath::new(field), "", format_args!("can have at most {max} characters"));
    }
}
