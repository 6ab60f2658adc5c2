//! Between the two versions of an autoscaler. What v1 has no field for travels in annotations, as JSON.

use kelson_types::Json;
use kelson_types::autoscaling::{v1, v2};
use serde_json::{Map, Value, json};

use super::metrics::cpu_utilization;
use crate::Strategy;

const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
const CURRENT_METRICS: &str = "autoscaling.alpha.kubernetes.io/current-metrics";
const CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";
pub(super) const SPEC_ANNOTATIONS: [&str; 2] = [METRICS, BEHAVIOR];
pub(super) const STATUS_ANNOTATIONS: [&str; 2] = [CURRENT_METRICS, CONDITIONS];
pub(super) const ANNOTATIONS: [&str; 4] = [METRICS, BEHAVIOR, CURRENT_METRICS, CONDITIONS];

/// For each source of a metric: its fields in an annotation, and where v2 has them.
type Layout = [(&'static str, &'static [(&'static str, &'static str)]); 5];

const SPEC_LAYOUT: Layout = [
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

const STATUS_LAYOUT: Layout = [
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

pub(super) fn to_v1(tree: Value) -> Value {
    let v2::HorizontalPodAutoscaler { mut metadata, spec, status } = Json::from_value(tree);
    let cpu_target = |metric: &v2::MetricSpec| {
        metric.resource.as_ref().filter(|resource| resource.name == "cpu")?.target.average_utilization
    };
    let cpu_reading = |metric: &v2::MetricStatus| {
        metric.resource.as_ref().filter(|resource| resource.name == "cpu")?.current.average_utilization
    };
    let others = spec.metrics.iter().filter(|metric| cpu_target(metric).is_none());
    let carried = [
        (METRICS, others.map(|metric| flatten(&metric.to_value(), &SPEC_LAYOUT)).collect()),
        (CURRENT_METRICS, status.current_metrics.iter().map(|it| flatten(&it.to_value(), &STATUS_LAYOUT)).collect()),
        (CONDITIONS, status.conditions.iter().map(Json::to_value).collect()),
        (BEHAVIOR, spec.behavior.as_ref().map_or(json!([]), |it| recase(it.to_value(), str::make_ascii_uppercase))),
    ];
    for (key, value) in carried.into_iter().filter(|(_, value)| *value != json!([])) {
        metadata.annotations.insert(key.into(), value.to_string());
    }
    let spec = v1::HorizontalPodAutoscalerSpec {
        scale_target_ref: Json::from_value(spec.scale_target_ref.to_value()),
        min_replicas: spec.min_replicas,
        max_replicas: spec.max_replicas,
        target_cpu_utilization_percentage: spec.metrics.iter().find_map(cpu_target),
    };
    let status = v1::HorizontalPodAutoscalerStatus {
        observed_generation: status.observed_generation,
        last_scale_time: status.last_scale_time,
        current_replicas: status.current_replicas,
        desired_replicas: status.desired_replicas,
        current_cpu_utilization_percentage: status.current_metrics.iter().rev().find_map(cpu_reading),
    };
    v1::HorizontalPodAutoscaler { metadata, spec, status }.to_value()
}

/// An annotation that does not parse counts as absent, as in Kubernetes.
pub(super) fn to_v2(tree: Value) -> Value {
    let v1::HorizontalPodAutoscaler { metadata, spec, status } = Json::from_value(tree);
    let carried = |key| metadata.annotations.get(key).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let list = |key| match carried(key) {
        Some(Value::Array(items)) if items.iter().all(Value::is_object) => items,
        _ => Vec::new(),
    };
    let metrics = list(METRICS).into_iter().map(|metric| Json::from_value(nest(&metric, &SPEC_LAYOUT)));
    let behavior = carried(BEHAVIOR).map(|behavior| Json::from_value(recase(behavior, str::make_ascii_lowercase)));
    let mut readings: Vec<_> = list(CURRENT_METRICS).iter().map(|metric| nest(metric, &STATUS_LAYOUT)).collect();
    if let Some(percent) = status.current_cpu_utilization_percentage.filter(|_| readings.is_empty()) {
        readings
            .push(json!({"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": percent}}}));
    }
    let spec = v2::HorizontalPodAutoscalerSpec {
        scale_target_ref: Json::from_value(spec.scale_target_ref.to_value()),
        min_replicas: spec.min_replicas,
        max_replicas: spec.max_replicas,
        metrics: metrics.chain(spec.target_cpu_utilization_percentage.map(cpu_utilization)).collect(),
        behavior: behavior.filter(|behavior| *behavior != v2::HorizontalPodAutoscalerBehavior::default()).map(Box::new),
    };
    let status = v2::HorizontalPodAutoscalerStatus {
        observed_generation: status.observed_generation,
        last_scale_time: status.last_scale_time,
        current_replicas: status.current_replicas,
        desired_replicas: status.desired_replicas,
        current_metrics: readings.into_iter().map(Json::from_value).collect(),
        conditions: list(CONDITIONS).into_iter().map(Json::from_value).collect(),
    };
    let mut autoscaler = v2::HorizontalPodAutoscaler { metadata, spec, status };
    autoscaler.set_defaults();
    autoscaler.to_value()
}

fn flatten(metric: &Value, layout: &Layout) -> Value {
    let mut flat = Map::from_iter([("type".to_owned(), metric["type"].clone())]);
    for (source, fields) in layout.iter().filter(|(source, _)| metric.get(source).is_some()) {
        let field =
            |(name, at): &(&str, &str)| Some((name.to_string(), metric[source].pointer(&format!("/{at}"))?.clone()));
        flat.insert(source.to_string(), fields.iter().filter_map(field).collect());
    }
    flat.into()
}

fn nest(flat: &Value, layout: &Layout) -> Value {
    let mut metric = json!({"type": flat["type"]});
    for (source, fields) in layout.iter().filter(|(source, _)| flat[source].is_object()) {
        let mut nested = json!({});
        for (name, at) in fields.iter().filter(|(name, _)| !flat[source][name].is_null()) {
            *at.split('/').fold(&mut nested, |parent, key| &mut parent[key]) = flat[source][name].clone();
        }
        if let Some(Value::Object(target)) = nested.get_mut("target") {
            complete_target(target);
        }
        metric[source] = nested;
    }
    metric
}

/// v1 has no type of target, and Kubernetes writes a zero where a value is not wanted.
fn complete_target(target: &mut Map<String, Value>) {
    if target.contains_key("averageValue") && target.get("value").is_some_and(|value| value == "0") {
        target.remove("value");
    }
    let types = [("averageUtilization", "Utilization"), ("averageValue", "AverageValue")];
    let kind = types.into_iter().find(|(field, _)| target.contains_key(*field)).map_or("Value", |(_, kind)| kind);
    target.insert("type".into(), kind.into());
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_v2_survives_a_trip_through_v1() {
        let metric = json!({"name": "hits", "selector": {"matchLabels": {"a": "b"}}});
        let object = json!({"apiVersion": "v1", "kind": "Service", "name": "web"});
        let average = json!({"type": "AverageValue", "averageValue": "5"});
        let mut autoscaler = v2::HorizontalPodAutoscaler::from_value(json!({
            "metadata": {"name": "a", "annotations": {"kept": "yes"}},
            "spec": {
                "scaleTargetRef": object, "maxReplicas": 3, "behavior": {"scaleDown": {"selectPolicy": "Min"}},
                "metrics": [
                    {"type": "Object", "object": {"describedObject": object, "metric": metric, "target": average}},
                    {"type": "Pods", "pods": {"metric": metric, "target": average}},
                    {"type": "External", "external": {"metric": metric, "target": {"type": "Value", "value": "2"}}},
                    {"type": "ContainerResource", "containerResource": {"name": "cpu", "container": "c", "target": average}},
                    cpu_utilization(70).to_value(),
                ],
            },
            "status": {
                "desiredReplicas": 2,
                "conditions": [{"type": "AbleToScale", "status": "True"}],
                "currentMetrics": [{"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": 9}}}],
            },
        }));
        autoscaler.set_defaults();
        let older = to_v1(autoscaler.to_value());
        assert_eq!(older["spec"]["targetCPUUtilizationPercentage"], 70);
        assert_eq!(older["status"]["currentCPUUtilizationPercentage"], 9);
        assert_eq!(to_v2(older), autoscaler.to_value());
    }

    #[test]
    fn damaged_annotations_do_not_stop_a_conversion() {
        for text in ["", "{", "7", "[7]", r#"[{"type": 7, "pods": {"metricName": [], "targetAverageValue": "x"}}]"#] {
            let annotations: Map<_, _> = ANNOTATIONS.iter().map(|key| (key.to_string(), text.into())).collect();
            let newer = to_v2(json!({"metadata": {"annotations": annotations}, "spec": {"maxReplicas": 3}}));
            assert_eq!((&newer["spec"]["maxReplicas"], &newer["metadata"]["annotations"]), (&json!(3), &Value::Null));
        }
    }
}
