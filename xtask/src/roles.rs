//! Turns the default roles and bindings into `rbac.jsonl`.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{elements, get};

pub fn render() -> Result<String> {
    let mut lines = String::new();
    for resource in ["clusterroles", "clusterrolebindings", "roles", "rolebindings"] {
        let selector = "labelSelector=kubernetes.io/bootstrapping=rbac-defaults";
        let list = get(&format!("/apis/rbac.authorization.k8s.io/v1/{resource}?{selector}"))?;
        let kind = crate::text(&list["kind"]).trim_end_matches("List");
        lines.extend(elements(&list["items"]).iter().map(|object| format!("{}\n", essentials(kind, object.clone()))));
    }
    Ok(lines)
}

/// Drops what the server set, and the label and annotation that all of them have.
fn essentials(kind: &str, mut object: Value) -> Value {
    object["kind"] = kind.into();
    if let Some(labels) = object["metadata"]["labels"].as_object_mut() {
        labels.remove("kubernetes.io/bootstrapping");
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata
            .retain(|field, value| ["name", "namespace", "labels"].contains(&field.as_str()) && *value != json!({}));
    }
    if object.get("aggregationRule").is_some() {
        object["rules"] = Value::Null;
    }
    object
}
