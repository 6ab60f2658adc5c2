//! An aggregated API's list of resources, in the form of aggregated discovery.

use serde_json::{Value, json};

use super::documents::with;
use crate::aggregation::State;

/// A version that is down is marked stale, which tells clients that their picture has a hole.
pub(super) fn aggregated_version(name: &str, state: &State) -> Value {
    let entries = state.resources.as_ref().and_then(|list| list["resources"].as_array()).map_or(&[][..], Vec::as_slice);
    let is_current = state.problem.is_none() && state.resources.is_some();
    let version = json!({"version": name, "freshness": if is_current { "Current" } else { "Stale" }});
    with(version, [("resources", resources(entries).into())])
}

fn resources(entries: &[Value]) -> Vec<Value> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let texts = |list: &Value| list.as_array().into_iter().flatten().map(text).collect::<Value>();
    let mut resources: Vec<Value> = Vec::new();
    let mut entries: Vec<&Value> = entries.iter().collect();
    entries.sort_by_key(|entry| text(&entry["name"]).contains('/'));
    for entry in entries {
        let name = text(&entry["name"]);
        let kind =
            json!({"group": text(&entry["group"]), "version": text(&entry["version"]), "kind": text(&entry["kind"])});
        let scope = if entry["namespaced"] == true { "Namespaced" } else { "Cluster" };
        let Some((parent, part)) = name.split_once('/') else {
            let resource = json!({
                "resource": name, "responseKind": kind, "scope": scope,
                "singularResource": text(&entry["singularName"]), "verbs": texts(&entry["verbs"]),
            });
            resources.push(with(
                resource,
                [("shortNames", texts(&entry["shortNames"])), ("categories", texts(&entry["categories"]))],
            ));
            continue;
        };
        // Some APIs, such as that of custom metrics, have subresources without a parent.
        if !resources.iter().any(|resource| resource["resource"] == parent) {
            resources.push(json!({"resource": parent, "scope": scope, "singularResource": "", "verbs": []}));
        }
        if let Some(resource) = resources.iter_mut().find(|resource| resource["resource"] == parent) {
            let mut parts = resource["subresources"].as_array().cloned().unwrap_or_default();
            parts.push(json!({"subresource": part, "responseKind": kind, "verbs": texts(&entry["verbs"])}));
            resource["subresources"] = parts.into();
        }
    }
    resources
}
