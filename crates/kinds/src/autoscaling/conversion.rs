//! Between the two versions of an autoscaler. What v1 has no field for travels in annotations, as JSON.

use kelson_types::Json;
use kelson_types::autoscaling::{v1, v2};
use serde_json::{Value, json};

use super::annotations::{SPEC_LAYOUT, STATUS_LAYOUT, flatten, nest, read_behavior, to_text, write_behavior};
use super::metrics::cpu_utilization;
use crate::{Profile, Strategy};

const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
const CURRENT_METRICS: &str = "autoscaling.alpha.kubernetes.io/current-metrics";
const CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";
pub(super) const SPEC_ANNOTATIONS: [&str; 2] = [METRICS, BEHAVIOR];
pub(super) const STATUS_ANNOTATIONS: [&str; 2] = [CURRENT_METRICS, CONDITIONS];
pub(super) const ANNOTATIONS: [&str; 4] = [METRICS, BEHAVIOR, CURRENT_METRICS, CONDITIONS];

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
        (BEHAVIOR, spec.behavior.as_ref().map_or(json!([]), |it| write_behavior(it.to_value()))),
    ];
    for (key, value) in carried.into_iter().filter(|(_, value)| *value != json!([])) {
        metadata.annotations.insert(key.into(), to_text(&value));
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

pub(super) fn to_v2(tree: Value, profile: Profile) -> Value {
    let mut autoscaler = read_v1(tree);
    autoscaler.set_defaults(profile);
    autoscaler.to_value()
}

pub(super) fn to_v2_without_defaults(tree: Value) -> Value {
    read_v1(tree).to_value()
}

/// An annotation that does not parse counts as absent, as in Kubernetes.
fn read_v1(tree: Value) -> v2::HorizontalPodAutoscaler {
    let v1::HorizontalPodAutoscaler { mut metadata, spec, status } = Json::from_value(tree);
    let carried = |key| metadata.annotations.get(key).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let list = |key| match carried(key) {
        Some(Value::Array(items)) if items.iter().all(Value::is_object) => items,
        _ => Vec::new(),
    };
    let metrics = list(METRICS).into_iter().map(|metric| Json::from_value(nest(&metric, &SPEC_LAYOUT)));
    let behavior = carried(BEHAVIOR).map(|behavior| Json::from_value(read_behavior(behavior)));
    let mut readings: Vec<_> = list(CURRENT_METRICS).iter().map(|metric| nest(metric, &STATUS_LAYOUT)).collect();
    if let Some(percent) = status.current_cpu_utilization_percentage.filter(|_| readings.is_empty()) {
        readings
            .push(json!({"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": percent}}}));
    }
    let mut spec = v2::HorizontalPodAutoscalerSpec {
        scale_target_ref: Json::from_value(spec.scale_target_ref.to_value()),
        min_replicas: spec.min_replicas,
        max_replicas: spec.max_replicas,
        metrics: metrics.chain(spec.target_cpu_utilization_percentage.map(cpu_utilization)).collect(),
        behavior: behavior.filter(|behavior| *behavior != v2::HorizontalPodAutoscalerBehavior::default()).map(Box::new),
    };
    // This is what no target means in v1, so it belongs to the conversion.
    if spec.metrics.is_empty() {
        spec.metrics.push(cpu_utilization(80));
    }
    let status = v2::HorizontalPodAutoscalerStatus {
        observed_generation: status.observed_generation,
        last_scale_time: status.last_scale_time,
        current_replicas: status.current_replicas,
        desired_replicas: status.desired_replicas,
        current_metrics: readings.into_iter().map(Json::from_value).collect(),
        conditions: list(CONDITIONS).into_iter().map(Json::from_value).collect(),
    };
    metadata.annotations.retain(|key, _| !ANNOTATIONS.contains(&key.as_str()));
    v2::HorizontalPodAutoscaler { metadata, spec, status }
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
        autoscaler.set_defaults(Profile::default());
        let older = to_v1(autoscaler.to_value());
        assert_eq!(older["spec"]["targetCPUUtilizationPercentage"], 70);
        assert_eq!(older["status"]["currentCPUUtilizationPercentage"], 9);
        assert_eq!(to_v2(older, Profile::default()), autoscaler.to_value());
    }

    #[test]
    fn damaged_annotations_do_not_stop_a_conversion() {
        for text in ["", "{", "7", "[7]", r#"[{"type": 7, "pods": {"metricName": [], "targetAverageValue": "x"}}]"#] {
            let annotations: serde_json::Map<_, _> =
                ANNOTATIONS.iter().map(|key| (key.to_string(), text.into())).collect();
            let newer = to_v2(
                json!({"metadata": {"annotations": annotations}, "spec": {"maxReplicas": 3}}),
                Profile::default(),
            );
            assert_eq!((&newer["spec"]["maxReplicas"], &newer["metadata"]["annotations"]), (&json!(3), &Value::Null));
        }
    }
}
