//! The JSON in which v1 of an autoscaler carries metrics and behavior, byte for byte as Kubernetes writes it.

use serde_json::{Map, Value, json};

/// For each source of a metric: its fields in an annotation, and where v2 has them.
pub(super) type Layout = [(&'static str, &'static [(&'static str, &'static str)]); 5];

pub(super) const SPEC_LAYOUT: Layout = [
    (
        "object",
        &[
            ("target", "describedObject"),
            ("metricName", "metric/name"),
            ("targetValue", "target/value"),
            ("selector", "metric/selector"),
            ("averageValue", "target/averageValue"),
        ],
    ),
    (
        "pods",
        &[
            ("metricName", "metric/name"),
            ("targetAverageValue", "target/averageValue"),
            ("selector", "metric/selector"),
        ],
    ),
    (
        "resource",
        &[
            ("name", "name"),
            ("targetAverageUtilization", "target/averageUtilization"),
            ("targetAverageValue", "target/averageValue"),
        ],
    ),
    (
        "containerResource",
        &[
            ("name", "name"),
            ("targetAverageUtilization", "target/averageUtilization"),
            ("targetAverageValue", "target/averageValue"),
            ("container", "container"),
        ],
    ),
    (
        "external",
        &[
            ("metricName", "metric/name"),
            ("metricSelector", "metric/selector"),
            ("targetValue", "target/value"),
            ("targetAverageValue", "target/averageValue"),
        ],
    ),
];

pub(super) const STATUS_LAYOUT: Layout = [
    (
        "object",
        &[
            ("target", "describedObject"),
            ("metricName", "metric/name"),
            ("currentValue", "current/value"),
            ("selector", "metric/selector"),
            ("averageValue", "current/averageValue"),
        ],
    ),
    (
        "pods",
        &[
            ("metricName", "metric/name"),
            ("currentAverageValue", "current/averageValue"),
            ("selector", "metric/selector"),
        ],
    ),
    (
        "resource",
        &[
            ("name", "name"),
            ("currentAverageUtilization", "current/averageUtilization"),
            ("currentAverageValue", "current/averageValue"),
        ],
    ),
    (
        "containerResource",
        &[
            ("name", "name"),
            ("currentAverageUtilization", "current/averageUtilization"),
            ("currentAverageValue", "current/averageValue"),
            ("container", "container"),
        ],
    ),
    (
        "external",
        &[
            ("metricName", "metric/name"),
            ("metricSelector", "metric/selector"),
            ("currentValue", "current/value"),
            ("currentAverageValue", "current/averageValue"),
        ],
    ),
];

/// Amounts that are written as zero where there is none.
const ALWAYS_WRITTEN: &[(&str, &str)] = &[
    ("object", "targetValue"),
    ("object", "currentValue"),
    ("external", "currentValue"),
    ("pods", "currentAverageValue"),
    ("resource", "currentAverageValue"),
    ("containerResource", "currentAverageValue"),
];

/// One order that suits the fields of every struct in these annotations. Other keys follow, sorted.
const KEY_ORDER: &str = "type status lastTransitionTime reason message target kind name apiVersion metricName \
    metricSelector targetValue currentValue targetAverageUtilization currentAverageUtilization targetAverageValue \
    currentAverageValue container selector averageValue matchLabels \
    ScaleUp StabilizationWindowSeconds SelectPolicy Policies Type Value";

pub(super) fn to_text(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(to_text).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| KEY_ORDER.split(' ').position(|known| known == *key).unwrap_or(usize::MAX));
            let fields = fields.into_iter().map(|(key, value)| format!("{}:{}", json!(key), to_text(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
        }
        scalar => scalar.to_string(),
    }
}

pub(super) fn flatten(metric: &Value, layout: &Layout) -> Value {
    let mut flat = Map::from_iter([("type".to_owned(), metric["type"].clone())]);
    for (source, fields) in layout.iter().filter(|(source, _)| metric.get(source).is_some()) {
        let field =
            |(name, at): &(&str, &str)| Some((name.to_string(), metric[source].pointer(&format!("/{at}"))?.clone()));
        let mut written: Map<_, _> = fields.iter().filter_map(field).collect();
        for (name, _) in fields.iter().filter(|(name, _)| ALWAYS_WRITTEN.contains(&(source, name))) {
            written.entry(*name).or_insert_with(|| "0".into());
        }
        flat.insert(source.to_string(), written.into());
    }
    flat.into()
}

pub(super) fn nest(flat: &Value, layout: &Layout) -> Value {
    let mut metric = json!({"type": flat["type"]});
    for (source, fields) in layout.iter().filter(|(source, _)| flat[source].is_object()) {
        let mut nested = json!({});
        for (name, at) in fields.iter().filter(|(name, _)| !flat[source][name].is_null()) {
            *at.split('/').fold(&mut nested, |parent, key| &mut parent[key]) = flat[source][name].clone();
        }
        if let Some(Value::Object(current)) = nested.get_mut("current") {
            drop_placeholders(current);
        }
        if let Some(Value::Object(target)) = nested.get_mut("target") {
            drop_placeholders(target);
            target.insert("type".into(), target_type(target).into());
        }
        metric[source] = nested;
    }
    metric
}

/// A zero beside another amount is only there because the field is always written.
fn drop_placeholders(amounts: &mut Map<String, Value>) {
    for field in ["value", "averageValue"] {
        if amounts.len() > 1 && amounts.get(field).is_some_and(|amount| amount == "0") {
            amounts.remove(field);
        }
    }
}

fn target_type(target: &Map<String, Value>) -> &'static str {
    let types = [("averageUtilization", "Utilization"), ("averageValue", "AverageValue")];
    types.into_iter().find(|(field, _)| target.contains_key(*field)).map_or("Value", |(_, kind)| kind)
}

pub(super) fn write_behavior(behavior: Value) -> Value {
    let mut behavior = recase(behavior, str::make_ascii_uppercase);
    for rules in behavior.as_object_mut().into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut) {
        for optional in ["StabilizationWindowSeconds", "Tolerance"] {
            rules.entry(optional).or_insert(Value::Null);
        }
    }
    behavior
}

pub(super) fn read_behavior(behavior: Value) -> Value {
    recase(behavior, str::make_ascii_lowercase)
}

/// Changes the first letter of every key: the annotation spells the behavior's fields with capitals.
fn recase(value: Value, change: fn(&mut str)) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| recase(item, change)).collect(),
        Value::Object(fields) => {
            let field = |(mut key, value): (String, Value)| {
                key.get_mut(..1).map(change);
                (key, recase(value, change))
            };
            fields.into_iter().filter(|(_, value)| !value.is_null()).map(field).collect()
        }
        scalar => scalar,
    }
}
