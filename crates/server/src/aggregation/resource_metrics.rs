//! `metrics.k8s.io` for the pods and nodes that kelson simulates or runs, which `kubectl top` and autoscalers read.

use std::collections::{BTreeMap, HashMap};

use http::StatusCode;
use http::header::ACCEPT;
use jiff::Timestamp;
use kelson_catalog::{Attributes, Stored, Verb};
use kelson_meta::{ApiError, FieldSelector, GroupResource, LabelSelector, Quantity, QuantityFormat};
use kelson_outbound::{Measurements, Usage};
use kelson_registry::Registry;
use kelson_types::core::v1::PodCondition;
use kelson_types::meta::v1::APIResource;
use kelson_types::{Json, Time};
use serde_json::{Value, json};

use crate::attributes::PathTail;
use crate::media::{self, Encoding};
use crate::{Request, Response, blocking, response};

pub(super) const GROUP: &str = "metrics.k8s.io";
const WINDOW_SECONDS: i64 = 15;

/// One pod's or node's latest usage.
struct Sample {
    object: Stored,
    time: Timestamp,
    window_seconds: i64,
    total: Usage,
    /// A node has none.
    containers: Vec<(String, Usage)>,
}

pub(super) fn are_served(registry: &Registry) -> bool {
    registry.outbound().simulation().is_on() || registry.outbound().measurements().is_some()
}

pub(super) fn resources() -> Vec<APIResource> {
    let resource = |(name, kind, namespaced): (&str, &str, bool)| APIResource {
        name: name.into(),
        kind: kind.into(),
        namespaced,
        verbs: vec!["get".into(), "list".into()],
        ..APIResource::default()
    };
    [("nodes", "NodeMetrics", false), ("pods", "PodMetrics", true)].map(resource).into()
}

pub(super) fn respond(
    registry: &Registry,
    api_version: &str,
    attributes: &Attributes,
    request: &Request,
) -> Result<Response, ApiError> {
    let Attributes { verb, resource, subresource, namespace, name, .. } = attributes;
    let is_get = *verb == Verb::Get;
    let fits = |it: &APIResource| if it.namespaced { !is_get || !namespace.is_empty() } else { namespace.is_empty() };
    let served = resources().into_iter().find(|it| it.name == *resource && fits(it));
    let Some(served) = served.filter(|_| subresource.is_empty() && request.extensions().get::<PathTail>().is_none())
    else {
        return Err(ApiError::new(404, "NotFound", "the server could not find the requested resource"));
    };
    if !is_get && *verb != Verb::List {
        return Err(ApiError::method_not_allowed(format!(
            "{resource}.{GROUP} can be read with get and list, not {verb}"
        )));
    }
    let (encoding, as_table) = negotiate(request)?;
    let selection = Selection::new(attributes)?;
    let meter = Meter { registry, now: registry.clock().now() };
    blocking::run(|| {
        let samples = if served.namespaced { meter.pods(&selection) } else { meter.nodes(&selection) };
        if is_get && samples.is_empty() {
            return Err(ApiError::not_found(&GroupResource::new(GROUP, resource), name));
        }
        let mut items = samples.iter().map(|sample| sample.to_value(meter.now));
        let (mut answer, kind) = match (as_table, is_get) {
            (true, _) => (table(&samples, meter.now), "Table".to_owned()),
            (false, true) => (items.next().unwrap_or_default(), served.kind),
            (false, false) => (json!({"metadata": {}, "items": items.collect::<Value>()}), served.kind + "List"),
        };
        answer["kind"] = kind.into();
        answer["apiVersion"] = if as_table { "meta.k8s.io/v1" } else { api_version }.into();
        Ok(response::with_type(StatusCode::OK, encoding.media_type(), encoding.encode(&answer)?))
    })
}

/// The encoding, and whether a Table is wanted.
fn negotiate(request: &Request) -> Result<(Encoding, bool), ApiError> {
    let accept = request.headers().get(ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let chosen = media::choose(accept, |accepted| match (accepted.parameter("as"), accepted.parameter("v")) {
        _ if accepted.encoding == Encoding::Protobuf => None,
        (None, _) => Some((accepted.encoding, false)),
        (Some("Table"), Some("v1")) => Some((accepted.encoding, true)),
        _ => None,
    });
    chosen.ok_or_else(|| ApiError::not_acceptable("resource metrics are served as JSON or YAML, whole or as a Table"))
}

struct Selection<'a> {
    namespace: &'a str,
    /// The one object that the request was authorized for, if any.
    name: &'a str,
    labels: LabelSelector,
    fields: FieldSelector,
}

impl<'a> Selection<'a> {
    fn new(attributes: &'a Attributes) -> Result<Self, ApiError> {
        let labels = LabelSelector::parse(&attributes.label_selector).map_err(ApiError::bad_request)?;
        let fields = FieldSelector::parse(&attributes.field_selector).map_err(ApiError::bad_request)?;
        let mut named = fields.requirements().iter().map(|requirement| requirement.field.as_str());
        if let Some(field) = named.find(|field| !["metadata.name", "metadata.namespace"].contains(field)) {
            let why = format!("field label not supported: {field}; metrics have metadata.name and metadata.namespace");
            return Err(ApiError::bad_request(why));
        }
        Ok(Self { namespace: &attributes.namespace, name: &attributes.name, labels, fields })
    }

    fn matches(&self, object: &Stored) -> bool {
        (self.name.is_empty() || object.name() == self.name)
            && self.labels.matches(|key| object.label(key))
            && self.fields.matches(|path| object.field(path))
    }
}

struct Meter<'a> {
    registry: &'a Registry,
    now: Timestamp,
}

impl Meter<'_> {
    fn pods(&self, selection: &Selection) -> Vec<Sample> {
        let pods = self.registry.cached("", "pods", selection.namespace);
        pods.into_iter().filter(|pod| selection.matches(pod)).filter_map(|pod| self.pod(pod)).collect()
    }

    /// Nothing unless some container runs.
    fn pod(&self, object: Stored) -> Option<Sample> {
        if let Some(measurements) = self.registry.outbound().measurements() {
            return measured_pod(measurements, object);
        }
        let containers = self.registry.outbound().simulation().simulator_of(&object)?.usage(object.body().json());
        let total = containers.iter().map(|(_, usage)| *usage).reduce(sum)?;
        // An autoscaler distrusts a sample whose window began before the pod was ready.
        let window_seconds =
            (self.now.as_second() - readiness_changed_at(&object).as_second()).clamp(0, WINDOW_SECONDS);
        Some(Sample { object, time: self.now, window_seconds, total, containers })
    }

    /// A simulated node uses what its pods use.
    fn nodes(&self, selection: &Selection) -> Vec<Sample> {
        let registry = self.registry;
        let mut nodes = registry.cached("", "nodes", "");
        nodes.retain(|node| selection.matches(node));
        if let Some(measurements) = registry.outbound().measurements() {
            return nodes.into_iter().filter_map(|node| measured_node(measurements, node)).collect();
        }
        nodes.retain(|node| registry.outbound().simulation().is_simulated(node));
        let mut totals: HashMap<&str, Usage> = nodes.iter().map(|node| (node.name(), Usage::default())).collect();
        for pod in registry.cached("", "pods", "") {
            if let Some(total) = pod.field("spec.nodeName").and_then(|node| totals.get_mut(node))
                && let Some(sample) = self.pod(pod)
            {
                *total = sum(*total, sample.total);
            }
        }
        let sample = |node: &Stored| Sample {
            object: node.clone(),
            time: self.now,
            window_seconds: WINDOW_SECONDS,
            total: totals.get(node.name()).copied().unwrap_or_default(),
            containers: Vec::new(),
        };
        nodes.iter().map(sample).collect()
    }
}

/// Only the pod's own node is believed about it.
fn measured_pod(measurements: &Measurements, object: Stored) -> Option<Sample> {
    let node = measurements.of(object.field("spec.nodeName")?)?;
    let measured = node.pods.get(&kelson_catalog::part::<String>(&object, "metadata.uid"))?;
    let time = measured.iter().map(|(_, it)| it.time).min()?;
    let containers: Vec<_> = measured.iter().map(|(name, it)| (name.clone(), it.usage)).collect();
    let total = containers.iter().map(|(_, usage)| *usage).reduce(sum)?;
    Some(Sample { object, time, window_seconds: WINDOW_SECONDS, total, containers })
}

fn measured_node(measurements: &Measurements, object: Stored) -> Option<Sample> {
    let whole = measurements.of(object.name())?.whole?;
    Some(Sample {
        object,
        time: whole.time,
        window_seconds: WINDOW_SECONDS,
        total: whole.usage,
        containers: Vec::new(),
    })
}

fn readiness_changed_at(pod: &Stored) -> Timestamp {
    let conditions = pod.body().raw("status.conditions").and_then(|json| serde_json::from_slice(json).ok());
    let conditions: Vec<Value> = conditions.unwrap_or_default();
    let ready = conditions.into_iter().map(PodCondition::from_value).find(|condition| condition.r#type == "Ready");
    ready.and_then(|ready| ready.last_transition_time.if_set()).unwrap_or_default()
}

fn sum(a: Usage, b: Usage) -> Usage {
    Usage { millicores: a.millicores.saturating_add(b.millicores), bytes: a.bytes.saturating_add(b.bytes) }
}

fn quantities(usage: Usage) -> Value {
    let cpu = Quantity::from_milli(usage.millicores, QuantityFormat::DecimalSi);
    json!({"cpu": cpu.to_string(), "memory": Quantity::new(usage.bytes, QuantityFormat::BinarySi).to_string()})
}

impl Sample {
    fn metadata(&self, now: Timestamp) -> Value {
        let labels: BTreeMap<_, _> = self.object.labels().collect();
        let mut metadata = json!({"name": self.object.name(), "creationTimestamp": Time::from(now).to_value()});
        if !self.object.namespace().is_empty() {
            metadata["namespace"] = self.object.namespace().into();
        }
        if !labels.is_empty() {
            metadata["labels"] = json!(labels);
        }
        metadata
    }

    fn window(&self) -> String {
        format!("{}s", self.window_seconds)
    }

    fn to_value(&self, now: Timestamp) -> Value {
        let mut value = json!({"metadata": self.metadata(now), "timestamp": Time::from(self.time).to_value(), "window": self.window()});
        let container = |(name, usage): &(String, Usage)| json!({"name": name, "usage": quantities(*usage)});
        match &self.containers[..] {
            [] => value["usage"] = quantities(self.total),
            containers => value["containers"] = containers.iter().map(container).collect(),
        }
        value
    }
}

fn table(samples: &[Sample], now: Timestamp) -> Value {
    let column =
        |(name, format)| json!({"name": name, "type": "string", "format": format, "description": "", "priority": 0});
    let columns = [("Name", "name"), ("cpu", "quantity"), ("memory", "quantity"), ("Window", "duration")].map(column);
    let row = |sample: &Sample| {
        let usage = quantities(sample.total);
        let object =
            json!({"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": sample.metadata(now)});
        json!({"cells": [sample.object.name(), usage["cpu"], usage["memory"], sample.window()], "object": object})
    };
    json!({"metadata": {}, "columnDefinitions": columns, "rows": samples.iter().map(row).collect::<Value>()})
}
