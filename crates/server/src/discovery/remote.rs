//! An aggregated API's list of resources, in the form of aggregated discovery.

use std::collections::HashMap;

use kelson_types::meta::v1::APIResource;
use serde_json::{Value, json};

use super::documents::with;
use crate::aggregation::State;

/// A version that is down is marked stale, which tells clients that their picture has a hole.
pub(super) fn aggregated_version(name: &str, state: &State) -> Value {
    let entries = state.resources.as_deref().unwrap_or_default();
    let is_current = state.problem.is_none() && state.resources.is_some();
    let version = json!({"version": name, "freshness": if is_current { "Current" } else { "Stale" }});
    with(version, [("resources", resources(entries).into())])
}

fn resources(entries: &[APIResource]) -> Vec<Value> {
    let kind = |entry: &APIResource| json!({"group": entry.group, "version": entry.version, "kind": entry.kind});
    let scope = |entry: &APIResource| if entry.namespaced { "Namespaced" } else { "Cluster" };
    let (mut resources, mut positions) = (Vec::new(), HashMap::new());
    for entry in entries.iter().filter(|entry| !entry.name.contains('/')) {
        let resource = json!({
            "resource": entry.name, "responseKind": kind(entry), "scope": scope(entry),
            "singularResource": entry.singular_name, "verbs": entry.verbs,
        });
        let aliases = [("shortNames", json!(entry.short_names)), ("categories", json!(entry.categories))];
        positions.entry(entry.name.as_str()).or_insert(resources.len());
        resources.push((with(resource, aliases), Vec::new()));
    }
    for entry in entries {
        let Some((parent, part)) = entry.name.split_once('/') else { continue };
        // Some APIs, such as that of custom metrics, have subresources without a parent.
        let position = *positions.entry(parent).or_insert_with(|| {
            let resource = json!({"resource": parent, "scope": scope(entry), "singularResource": "", "verbs": []});
            resources.push((resource, Vec::new()));
            resources.len() - 1
        });
        resources[position].1.push(json!({"subresource": part, "responseKind": kind(entry), "verbs": entry.verbs}));
    }
    resources.into_iter().map(|(resource, parts)| with(resource, [("subresources", Value::Array(parts))])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subresources_go_below_their_parent_which_need_not_be_listed() {
        let entries = ["a/x", "b/y", "a", "a/z"].map(|name| APIResource { name: name.into(), ..Default::default() });
        let outline = |it: &Value| json!([it["resource"], it["subresources"].as_array().map(Vec::len)]);
        assert_eq!(resources(&entries).iter().map(outline).collect::<Value>(), json!([["a", 2], ["b", 1]]));
    }
}
