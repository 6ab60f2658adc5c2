//! The metrics that an autoscaler follows.

use kelson_meta::{FieldErrors, FieldPath, Quantity, names};
use kelson_types::autoscaling::v2::{
    CrossVersionObjectReference, MetricIdentifier, MetricSpec, MetricStatus, MetricTarget, MetricValueStatus,
    ResourceMetricSource,
};

use crate::checks::Checks;
use crate::pod_spec::validate_resource_name;

pub(super) fn cpu_utilization(percent: i32) -> MetricSpec {
    let target =
        MetricTarget { r#type: "Utilization".into(), average_utilization: Some(percent), ..Default::default() };
    let resource = Some(Box::new(ResourceMetricSource { name: "cpu".into(), target }));
    MetricSpec { r#type: "Resource".into(), resource, ..Default::default() }
}

/// Each type of metric, its field, and the target of that field if it is set.
fn sources(metric: &MetricSpec) -> [(&'static str, &'static str, Option<&MetricTarget>); 5] {
    [
        ("Object", "object", metric.object.as_ref().map(|it| &it.target)),
        ("External", "external", metric.external.as_ref().map(|it| &it.target)),
        ("Pods", "pods", metric.pods.as_ref().map(|it| &it.target)),
        ("Resource", "resource", metric.resource.as_ref().map(|it| &it.target)),
        ("ContainerResource", "containerResource", metric.container_resource.as_ref().map(|it| &it.target)),
    ]
}

pub(super) fn validate_reference(reference: &CrossVersionObjectReference, path: &FieldPath, errors: &mut FieldErrors) {
    errors.required_matching(&path.child("kind"), &reference.kind, names::path_segment);
    errors.required_matching(&path.child("name"), &reference.name, names::path_segment);
    if reference.api_version.matches('/').count() > 1 {
        errors.invalid(&path.child("apiVersion"), &reference.api_version, "must be a version, or group/version");
    }
}

pub(super) fn validate_metrics(metrics: &[MetricSpec], least: Option<i32>, path: &FieldPath, errors: &mut FieldErrors) {
    for (metric, path) in path.items(metrics) {
        validate_metric(metric, &path, errors);
    }
    if least == Some(0) && !metrics.iter().any(|metric| matches!(metric.r#type.as_str(), "Object" | "External")) {
        errors.forbidden(path, "scaling to zero needs an Object or External metric");
    }
}

fn validate_metric(metric: &MetricSpec, path: &FieldPath, errors: &mut FieldErrors) {
    let sources = sources(metric);
    errors.non_empty(&path.child("type"), &metric.r#type);
    errors.one_of(&path.child("type"), &metric.r#type, &sources.map(|(kind, ..)| kind));
    let count = sources.iter().filter(|(.., target)| target.is_some()).count();
    for (kind, field, target) in sources {
        match (kind == metric.r#type, target) {
            (true, None) => errors.required(&path.child(field), format_args!("a metric of type {kind} needs it")),
            (false, Some(_)) if count > 1 => {
                errors.forbidden(&path.child(field), "does not belong to the metric's type")
            }
            _ => {}
        }
    }
    let Some((field, target)) = sources.into_iter().find_map(|(_, field, target)| Some((field, target?))) else {
        return;
    };
    let path = path.child(field);
    validate_target(target, field, &path.child("target"), errors);
    let identifier = |metric: &MetricIdentifier, errors: &mut FieldErrors| {
        errors.required_matching(&path.child("metric.name"), &metric.name, names::path_segment);
    };
    match metric {
        MetricSpec { object: Some(object), .. } => {
            validate_reference(&object.described_object, &path.child("describedObject"), errors);
            identifier(&object.metric, errors);
        }
        MetricSpec { external: Some(external), .. } => identifier(&external.metric, errors),
        MetricSpec { pods: Some(pods), .. } => identifier(&pods.metric, errors),
        MetricSpec { resource: Some(resource), .. } => _ = errors.non_empty(&path.child("name"), &resource.name),
        MetricSpec { container_resource: Some(resource), .. } => {
            if errors.non_empty(&path.child("name"), &resource.name) {
                validate_resource_name(&resource.name, &path.child("name"), errors);
            }
            errors.required_matching(&path.child("container"), &resource.container, names::dns_label);
        }
        _ => {}
    }
}

fn validate_target(target: &MetricTarget, source: &str, path: &FieldPath, errors: &mut FieldErrors) {
    errors.non_empty(&path.child("type"), &target.r#type);
    if !matches!(target.r#type.as_str(), "Utilization" | "Value" | "AverageValue") {
        errors.invalid(&path.child("type"), &target.r#type, "must be Utilization, Value or AverageValue");
    }
    for (field, amount) in [("value", &target.value), ("averageValue", &target.average_value)] {
        if let Some(amount) = amount.as_ref().filter(|amount| !amount.is_positive()) {
            errors.invalid(&path.child(field), amount, "must be positive");
        }
    }
    errors.at_least(&path.child("averageUtilization"), target.average_utilization, 1);

    let (value, average) = (target.value.is_some(), target.average_value.is_some());
    let utilization = target.average_utilization.is_some();
    match source {
        "pods" if !average => errors.required(&path.child("averageValue"), ""),
        "object" | "external" if !value && !average => errors.required(&path.child("averageValue"), "or else value"),
        "external" if value && average => errors.forbidden(&path.child("value"), "may not be set with averageValue"),
        "resource" | "containerResource" if !utilization && !average => {
            errors.required(&path.child("averageUtilization"), "or else averageValue");
        }
        "resource" | "containerResource" if utilization && average => {
            errors.forbidden(&path.child("averageValue"), "may not be set with averageUtilization");
        }
        _ => {}
    }
}

/// The first two metrics, each as current value and target.
pub(super) fn targets_cell(metrics: &[MetricSpec], statuses: &[MetricStatus]) -> String {
    let shown = metrics.iter().take(2).enumerate().map(|(i, metric)| describe(metric, statuses.get(i)));
    let shown = shown.collect::<Vec<_>>().join(", ");
    match metrics.len() {
        0 => "<none>".to_owned(),
        1 | 2 => shown,
        count => format!("{shown} + {} more...", count - 2),
    }
}

fn describe(metric: &MetricSpec, status: Option<&MetricStatus>) -> String {
    let Some((kind, _, Some(target))) = sources(metric).into_iter().find(|(kind, ..)| *kind == metric.r#type) else {
        return "<unknown type>".to_owned();
    };
    let current: Option<&MetricValueStatus> = status.and_then(|status| match kind {
        "Object" => status.object.as_ref().map(|it| &it.current),
        "External" => status.external.as_ref().map(|it| &it.current),
        "Pods" => status.pods.as_ref().map(|it| &it.current),
        "Resource" => status.resource.as_ref().map(|it| &it.current),
        _ => status.container_resource.as_ref().map(|it| &it.current),
    });
    let resource =
        metric.resource.as_ref().map(|it| &it.name).or(metric.container_resource.as_ref().map(|it| &it.name));
    let amount = |amount: Option<&Quantity>| amount.map(Quantity::to_string);
    let percent = |percent: Option<i32>| percent.map(|percent| format!("{percent}%"));
    let (now, wanted) = if target.average_value.is_some() {
        (amount(current.and_then(|it| it.average_value.as_ref())), amount(target.average_value.as_ref()))
    } else if resource.is_some() {
        (percent(current.and_then(|it| it.average_utilization)), percent(target.average_utilization))
    } else {
        (amount(current.and_then(|it| it.value.as_ref())), amount(target.value.as_ref()))
    };
    let reading = format!("{}/{}", now.as_deref().unwrap_or("<unknown>"), wanted.as_deref().unwrap_or("<auto>"));
    match resource {
        Some(name) => format!("{name}: {reading}"),
        None if kind != "Pods" && target.average_value.is_some() => format!("{reading} (avg)"),
        None => reading,
    }
}
