//! events.k8s.io: the core group's events under newer field names and stricter rules.

use jiff::Timestamp;
use kelson_meta::{FieldErrors, FieldPath};
use kelson_types::events::v1::Event;
use kelson_types::{Json, core};
use serde_json::Value;

use crate::checks::Checks;
use crate::core::event::validate_event;
use crate::{Column, Context, Conversion, Profile, Registration, Rules, Strategy};

pub const KINDS: &[Registration] = &[Registration::of::<Event>("events.k8s.io/v1", "Event").converted(Conversion {
    stored_as: "v1",
    to_stored: |tree, _| to_stored(tree),
    to_stored_without_defaults: to_stored,
    from_stored,
})];

/// Each field that has another name in the core group, and that name.
const RENAMED: [(&str, &str); 7] = [
    ("regarding", "involvedObject"),
    ("note", "message"),
    ("reportingController", "reportingComponent"),
    ("deprecatedSource", "source"),
    ("deprecatedFirstTimestamp", "firstTimestamp"),
    ("deprecatedLastTimestamp", "lastTimestamp"),
    ("deprecatedCount", "count"),
];

// Both conversions pass through the target's type, because the two forms omit different empty fields.
fn to_stored(tree: Value) -> Value {
    core::v1::Event::from_value(rename(tree, RENAMED)).to_value()
}

fn from_stored(tree: Value) -> Value {
    Event::from_value(rename(tree, RENAMED.map(|(served, stored)| (stored, served)))).to_value()
}

fn rename(mut tree: Value, names: [(&str, &str); 7]) -> Value {
    if let Some(fields) = tree.as_object_mut() {
        for (from, to) in names {
            if let Some(value) = fields.remove(from) {
                fields.insert(to.to_owned(), value);
            }
        }
    }
    tree
}

/// Errors name the core group's fields, as they do in Kubernetes.
fn stored(event: &Event) -> core::v1::Event {
    core::v1::Event::from_value(rename(event.to_value(), RENAMED))
}

impl Strategy for Event {
    const RULES: Rules = Rules {
        create_on_update: true,
        selectable_fields: &[
            ("regarding.kind", "involvedObject.kind", ""),
            ("regarding.namespace", "involvedObject.namespace", ""),
            ("regarding.name", "involvedObject.name", ""),
            ("regarding.uid", "involvedObject.uid", ""),
            ("regarding.apiVersion", "involvedObject.apiVersion", ""),
            ("regarding.resourceVersion", "involvedObject.resourceVersion", ""),
            ("regarding.fieldPath", "involvedObject.fieldPath", ""),
            ("reason", "reason", ""),
            ("reportingController", "reportingComponent", ""),
            ("type", "type", ""),
        ],
        ..Rules::DEFAULT
    };
    const COLUMNS: &'static [Column] = core::v1::Event::COLUMNS;

    fn validate(&self, _: &Context, errors: &mut FieldErrors) {
        let event = stored(self);
        validate_event(&event, "reportingController", errors);
        validate_series(self, errors);
        if event.event_time.is_zero() {
            errors.required(&FieldPath::new("eventTime"), "");
        }
        if !matches!(event.r#type.as_str(), "Normal" | "Warning") {
            errors.invalid(&FieldPath::new("type"), &event.r#type, "must be Normal or Warning");
        }
        let deprecated = [
            ("firstTimestamp", !event.first_timestamp.is_zero()),
            ("lastTimestamp", !event.last_timestamp.is_zero()),
            ("count", event.count != 0),
            ("source", event.source != Default::default()),
        ];
        for (field, _) in deprecated.into_iter().filter(|(_, is_set)| *is_set) {
            errors.invalid(&FieldPath::new(field), "", "is deprecated, and cannot be set through events.k8s.io");
        }
    }

    fn validate_update(&self, old: &Self, _: &Context, errors: &mut FieldErrors) {
        if self.series != old.series {
            validate_series(self, errors);
        }
        let (new, old, at) = (stored(self), stored(old), FieldPath::new);
        validate_event(&new, "reportingController", errors);
        errors.unchanged(&at("involvedObject"), &new.involved_object, &old.involved_object);
        errors.unchanged(&at("reason"), &new.reason, &old.reason);
        errors.unchanged(&at("message"), &new.message, &old.message);
        errors.unchanged(&at("source"), &new.source, &old.source);
        errors.unchanged(&at("firstTimestamp"), &new.first_timestamp, &old.first_timestamp);
        errors.unchanged(&at("lastTimestamp"), &new.last_timestamp, &old.last_timestamp);
        errors.unchanged(&at("count"), &new.count, &old.count);
        errors.unchanged(&at("type"), &new.r#type, &old.r#type);
        errors.unchanged(&at("eventTime"), &new.event_time, &old.event_time);
        errors.unchanged(&at("action"), &new.action, &old.action);
        errors.unchanged(&at("related"), &new.related, &old.related);
        errors.unchanged(&at("reportingController"), &new.reporting_component, &old.reporting_component);
        errors.unchanged(&at("reportingInstance"), &new.reporting_instance, &old.reporting_instance);
    }

    fn cells(&self, now: Timestamp, profile: Profile) -> Vec<Value> {
        stored(self).cells(now, profile)
    }
}

fn validate_series(event: &Event, errors: &mut FieldErrors) {
    let Some(series) = &event.series else { return };
    errors.at_least(&FieldPath::new("series.count"), series.count, 2);
    if series.last_observed_time.is_zero() {
        errors.required(&FieldPath::new("series.lastObservedTime"), "");
    }
}
