//! An object without the parts that tell when, and by which path, it came to be as it is.

use std::str::FromStr;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex_automata::meta::Regex;
use serde_json::{Map, Value};

use super::Key;

pub(super) const TIME: &str = "<time>";

/// They record history, who is alive, or what the cluster allocated.
const UNCOMPARED: [&str; 5] =
    ["events", "events.events.k8s.io", "leases.coordination.k8s.io", "endpoints", "ipaddresses.networking.k8s.io"];
/// When Kubernetes' own controllers make these, they follow from their owners, which are compared.
const DERIVED: [&str; 5] =
    ["pods", "replicasets.apps", "controllerrevisions.apps", "jobs.batch", "endpointslices.discovery.k8s.io"];
/// Kubernetes writes their status.
const STATUS_IS_DERIVED: [&str; 11] = [
    "pods",
    "nodes",
    "services",
    "resourcequotas",
    "deployments.apps",
    "replicasets.apps",
    "statefulsets.apps",
    "daemonsets.apps",
    "jobs.batch",
    "cronjobs.batch",
    "horizontalpodautoscalers.autoscaling",
];
const BOOKKEEPING: [&str; 7] =
    ["name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];
const BOOKKEEPING_ANNOTATIONS: [&str; 4] = [
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/last-applied-configuration",
    "volume.kubernetes.io/selected-node",
];
/// The fields by which the items of a list are told apart, if each item has its own value.
const ITEM_KEYS: [&str; 2] = ["type", "name"];

/// A date with a time of day, a time of day alone, or the seconds since 1970 and their fractions.
static TIMES: LazyLock<Regex> = LazyLock::new(|| {
    let of_day = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?(?:Z|[+-][0-9]{2}:?[0-9]{2})?";
    let since_1970 = r"(?:1[789]|20)[0-9]{8}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?";
    Regex::new(&format!(r"(?:[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ])?{of_day}|(?-u:\b){since_1970}(?-u:\b)"))
        .expect("the pattern is a constant")
});

#[derive(Debug, PartialEq)]
pub struct Object {
    pub(super) uid: String,
    pub(super) generate_name: Option<String>,
    /// What the cluster allocated to it.
    pub(super) addresses: Vec<String>,
    /// Maps within maps. A list has become a map, whose keys are in brackets.
    pub(super) fields: Value,
}

impl Object {
    /// `None` for an object that is not compared at all.
    pub fn new(key: &Key, mut json: Value, ignored: &[Ignored]) -> Option<Self> {
        let resource = key.resource.as_str();
        let ignored = || ignored.iter().filter(|it| it.covers(resource));
        if UNCOMPARED.contains(&resource) || is_derived(resource, &json) || ignored().any(|it| it.path.is_empty()) {
            return None;
        }
        let text = |pointer| json.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let (uid, generate_name) = (text("/metadata/uid").unwrap_or_default(), text("/metadata/generateName"));
        let address = text("/spec/clusterIP").or_else(|| text("/status/podIP")).filter(|it| it != "None");
        let generation = json.pointer("/metadata/generation").cloned();

        remove(&mut json, "/metadata", &BOOKKEEPING);
        remove(&mut json, "/metadata/annotations", &BOOKKEEPING_ANNOTATIONS);
        if STATUS_IS_DERIVED.contains(&resource) {
            remove(&mut json, "", &["status"]);
        }
        match resource {
            "pods" => remove(&mut json, "/spec", &["nodeName"]),
            "secrets" => decode(&mut json),
            _ => {}
        }
        let mut fields = tidy(json, generation.as_ref());
        ignored().for_each(|it| remove_path(&mut fields, &it.path));
        Some(Self { uid, generate_name, addresses: address.into_iter().collect(), fields })
    }
}

fn is_derived(resource: &str, json: &Value) -> bool {
    let owners = json.pointer("/metadata/ownerReferences").and_then(Value::as_array).into_iter().flatten();
    let mut controllers = owners.filter(|owner| owner["controller"] == true);
    DERIVED.contains(&resource)
        && controllers.any(|owner| {
            matches!(owner["apiVersion"].as_str(), Some("apps/v1" | "batch/v1")) || owner["kind"] == "Service"
        })
}

fn remove(json: &mut Value, pointer: &str, names: &[&str]) {
    if let Some(Value::Object(fields)) = json.pointer_mut(pointer) {
        fields.retain(|name, _| !names.contains(&name.as_str()));
    }
}

/// So that a copy of a Secret's value elsewhere is seen to be one.
fn decode(secret: &mut Value) {
    for value in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut) {
        let bytes = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        if let Some(text) = bytes.and_then(|bytes| String::from_utf8(bytes).ok()) {
            *value = text.into();
        }
    }
}

/// Gives null for what is empty, since clients differ in whether they write that.
fn tidy(value: Value, generation: Option<&Value>) -> Value {
    let fields = match value {
        Value::String(text) => return mask_times(&text).into(),
        Value::Number(number) if mask_times(&number.to_string()) == TIME => return TIME.into(),
        Value::Array(items) => keyed(items.into_iter().map(|item| tidy(item, generation)).collect()),
        Value::Object(fields) => {
            let is_condition = ["type", "status"].iter().all(|name| fields.get(*name).is_some_and(Value::is_string));
            // A condition that is false is as good as none, and its words tell how it got there.
            if is_condition && fields["status"] == "False" {
                return Value::Null;
            }
            let kept =
                fields.into_iter().filter(|(name, _)| !(is_condition && ["reason", "message"].contains(&&**name)));
            let tidied = kept.map(|(name, value)| match (name.as_str(), generation) {
                ("observedGeneration", Some(own)) => {
                    (name, if value == *own { "<current>" } else { "<another>" }.into())
                }
                ("nodePort" | "healthCheckNodePort", _) => (name, "<a port>".into()),
                _ => (name, tidy(value, generation)),
            });
            tidied.filter(|(_, value)| !value.is_null()).collect()
        }
        other => return other,
    };
    if fields.is_empty() { Value::Null } else { fields.into() }
}

/// The order of a list often tells only what happened first.
fn keyed(mut items: Vec<Value>) -> Map<String, Value> {
    items.retain(|item| !item.is_null());
    for key in ITEM_KEYS {
        let names: Option<Vec<_>> = items.iter().map(|item| Some(format!("[{}]", item.get(key)?.as_str()?))).collect();
        if let Some(names) =
            names.filter(|names| names.iter().collect::<std::collections::HashSet<_>>().len() == names.len())
        {
            return names.into_iter().zip(items).collect();
        }
    }
    items.sort_by_cached_key(Value::to_string);
    items.into_iter().enumerate().map(|(index, item)| (format!("[{index}]"), item)).collect()
}

pub(super) fn mask_times(text: &str) -> String {
    let (mut masked, mut copied) = (String::new(), 0);
    for found in TIMES.find_iter(text) {
        masked.extend([&text[copied..found.start()], TIME]);
        copied = found.end();
    }
    masked + &text[copied..]
}

/// The path of a field of `parent`, as reports show it.
pub(super) fn join(parent: &str, field: &str) -> String {
    let dot = if parent.is_empty() || field.starts_with('[') { "" } else { "." };
    format!("{parent}{dot}{field}")
}

fn remove_path(value: &mut Value, path: &str) {
    let Value::Object(fields) = value else { return };
    fields.retain(|name, value| match path.strip_prefix(name.as_str()) {
        Some("") => false,
        Some(rest) if rest.starts_with(['.', '[']) => {
            remove_path(value, rest.trim_start_matches('.'));
            value.as_object().is_none_or(|fields| !fields.is_empty())
        }
        _ => true,
    });
}

/// A resource, or one field of it, that the user does not want compared: `widgets` or `widgets:status.count`.
#[derive(Clone, Debug)]
pub struct Ignored {
    resource: String,
    path: String,
}

impl Ignored {
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The group may be left out.
    pub fn covers(&self, resource: &str) -> bool {
        resource == self.resource || resource.split('.').next() == Some(&self.resource)
    }
}

impl FromStr for Ignored {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (resource, path) = text.split_once(':').unwrap_or((text, ""));
        match resource.is_empty() || text.ends_with(':') {
            true => Err("must be a resource such as widgets, or one with a field, such as widgets:status.count"),
            false => Ok(Self { resource: resource.to_owned(), path: path.trim_start_matches('.').to_owned() }),
        }
    }
}
