//! HorizontalPodAutoscalers, and the Scale of what they resize.

use jiff::Timestamp;
use kelson_types::autoscaling::v2;

use crate::{
    objects::{Condition, Meta, Selector},
    runtime::kind,
    typed::Partial,
};

view! {
    pub struct Autoscaler: autoscaling::v2::HorizontalPodAutoscaler {
        pub metadata: Meta,
        pub spec: AutoscalerSpec,
        pub status: AutoscalerStatus,
    }

    pub struct AutoscalerSpec: autoscaling::v2::HorizontalPodAutoscalerSpec {
        pub scale_target_ref: Reference,
        pub min_replicas: i32,
        pub max_replicas: i32,
        pub metrics: Vec<Metric>,
        pub behavior: Option<Behavior>,
    }

    pub struct AutoscalerStatus: autoscaling::v2::HorizontalPodAutoscalerStatus {
        pub observed_generation: Option<i64>,
        pub last_scale_time: Option<Timestamp>,
        pub current_replicas: i32,
        pub desired_replicas: i32,
        pub current_metrics: Vec<Partial<v2::MetricStatus>>,
        pub conditions: Vec<Condition>,
    }

    pub struct Reference: autoscaling::v2::CrossVersionObjectReference {
        pub api_version: String,
        pub kind: String,
        pub name: String,
    }

    pub struct Behavior: autoscaling::v2::HorizontalPodAutoscalerBehavior {
        pub scale_up: Rules,
        pub scale_down: Rules,
    }

    pub struct Rules: autoscaling::v2::HPAScalingRules {
        pub stabilization_window_seconds: Option<i32>,
        pub select_policy: String,
        pub policies: Vec<Policy>,
        pub tolerance: Option<String>,
    }

    pub struct Policy: autoscaling::v2::HPAScalingPolicy {
        pub r#type: String,
        pub value: i32,
        pub period_seconds: i32,
    }

    pub struct Scale: autoscaling::v1::Scale {
        pub spec: ScaleSpec,
        pub status: ScaleStatus,
    }

    pub struct ScaleSpec: autoscaling::v1::ScaleSpec {
        pub replicas: i32,
    }

    pub struct ScaleStatus: autoscaling::v1::ScaleStatus {
        pub replicas: i32,
        pub selector: String,
    }
}
kind!(Autoscaler);
fits!(Condition: v2::HorizontalPodAutoscalerCondition { r#type, status, reason, message, last_transition_time });

view! {
    pub struct Metric: autoscaling::v2::MetricSpec {
        pub r#type: String,
        resource: ResourceSource,
        container_resource: ContainerSource,
        pods: PodsSource,
        object: ObjectSource,
        external: ExternalSource,
    }

    struct ResourceSource: autoscaling::v2::ResourceMetricSource {
        name: String,
        target: Target,
    }

    struct ContainerSource: autoscaling::v2::ContainerResourceMetricSource {
        name: String,
        container: String,
        target: Target,
    }

    struct PodsSource: autoscaling::v2::PodsMetricSource {
        metric: Series,
        target: Target,
    }

    struct ObjectSource: autoscaling::v2::ObjectMetricSource {
        described_object: Reference,
        metric: Series,
        target: Target,
    }

    struct ExternalSource: autoscaling::v2::ExternalMetricSource {
        metric: Series,
        target: Target,
    }

    pub struct Series: autoscaling::v2::MetricIdentifier {
        pub name: String,
        pub selector: Option<Selector>,
    }

    pub struct Target: autoscaling::v2::MetricTarget {
        pub r#type: String,
        pub value: Option<String>,
        pub average_value: Option<String>,
        pub average_utilization: Option<i32>,
    }

    pub struct Current: autoscaling::v2::MetricValueStatus {
        pub value: Option<String>,
        pub average_value: Option<String>,
        pub average_utilization: Option<i32>,
    }
}

/// What a metric measures.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Resource { name: &'a str, container: Option<&'a str> },
    Pods(&'a Series),
    Object(&'a Series, &'a Reference),
    External(&'a Series),
}

impl Metric {
    /// The API admits only these five types.
    pub fn parts(&self) -> (Source<'_>, &Target) {
        let ContainerSource { name, container, target } = &self.container_resource;
        match self.r#type.as_str() {
            "ContainerResource" => (Source::Resource { name, container: Some(container) }, target),
            "Pods" => (Source::Pods(&self.pods.metric), &self.pods.target),
            "Object" => (Source::Object(&self.object.metric, &self.object.described_object), &self.object.target),
            "External" => (Source::External(&self.external.metric), &self.external.target),
            _ => (Source::Resource { name: &self.resource.name, container: None }, &self.resource.target),
        }
    }

    pub fn name(&self) -> &str {
        match self.parts().0 {
            Source::Resource { name, .. } => name,
            Source::Pods(series) | Source::Object(series, _) | Source::External(series) => &series.name,
        }
    }

    pub fn failure_reason(&self) -> &'static str {
        match self.parts().0 {
            Source::Resource { container: None, .. } => "FailedGetResourceMetric",
            Source::Resource { .. } => "FailedGetContainerResourceMetric",
            Source::Pods(_) => "FailedGetPodsMetric",
            Source::Object(..) => "FailedGetObjectMetric",
            Source::External(_) => "FailedGetExternalMetric",
        }
    }

    /// Its entry in the status. One that could not be read keeps its place, as clients pair the lists by position.
    pub fn status(&self, current: Option<&Current>) -> Partial<v2::MetricStatus> {
        let Some(current) = current else { return fields!(autoscaling::v2::MetricStatus { r#type: "" }) };
        let mut status = fields!(autoscaling::v2::MetricStatus { r#type: self.r#type });
        match self.parts().0 {
            Source::Resource { name, container: None } => set!(status, resource.name: name, resource.current: current),
            Source::Resource { name, container } => {
                set!(status, container_resource.name: name, container_resource.container: container);
                set!(status, container_resource.current: current);
            }
            Source::Pods(series) => set!(status, pods.metric: series, pods.current: current),
            Source::Object(series, object) => {
                set!(status, object.metric: series, object.described_object: object, object.current: current);
            }
            Source::External(series) => set!(status, external.metric: series, external.current: current),
        }
        status
    }
}
