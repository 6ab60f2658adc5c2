//! Takes manifests as Services, and refuses anything in them that would be ignored.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kelson_schema::builtin;
use serde_json::Value;

use crate::manifests::{self, Manifest};

/// A Service, and where it stands in the input.
pub struct Entry {
    pub place: String,
    pub service: Service,
}

pub fn read(path: &Path, only_services: bool) -> Result<Vec<Entry>> {
    entries(manifests::read(path)?, only_services)
}

fn entries(manifests: Vec<Manifest>, only_services: bool) -> Result<Vec<Entry>> {
    manifests.into_iter().filter(|manifest| !(only_services && is_other_kind(&manifest.object))).map(entry).collect()
}

/// Knative's Service is another kind, but `kind: Servce` or `apiVersion: core/v1` is a slip that must be told.
fn is_other_kind(object: &Value) -> bool {
    let [kind, api_version] = ["kind", "apiVersion"].map(|field| object[field].as_str().unwrap_or_default());
    match api_version.split_once('/') {
        Some((group, _)) => group.contains('.') || !kind.trim().eq_ignore_ascii_case("Service"),
        None => kind != "Service" && builtin::schema(builtin::Version::NEWEST, "v1", kind).is_some(),
    }
}

fn entry(manifest: Manifest) -> Result<Entry> {
    let place = manifest.source.clone();
    Ok(Entry { service: service(manifest).with_context(|| place.clone())?, place })
}

fn service(Manifest { mut object, duplicates, .. }: Manifest) -> Result<Service> {
    let hint = if is_other_kind(&object) { ". Pass --only-services to pass over other kinds" } else { "" };
    for (field, expected) in [("kind", "Service"), ("apiVersion", "v1")] {
        ensure!(object[field] == expected, "{field} is {}; it must be {expected}{hint}", object[field]);
    }
    ensure!(duplicates.is_empty(), "duplicate field {}", duplicates.join(", "));
    let schema = builtin::schema(builtin::Version::NEWEST, "v1", "Service").context("the type table has no Service")?;
    let unknown = kelson_schema::normalise(&mut object, schema)?;
    ensure!(unknown.is_empty(), "unknown field {}", unknown.join(", "));
    Ok(serde_json::from_value(object)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const YAML: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\nspec:\n  ports:\n  - port: 80\n";

    fn parse(text: &str) -> Result<Vec<Entry>> {
        entries(manifests::read_stream("f", text.as_bytes())?, false)
    }

    #[test]
    fn only_other_kinds_are_passed_over() {
        let count = |text: &str| entries(manifests::read_stream("f", text.as_bytes())?, true).map(|found| found.len());
        let others = [
            YAML.replace("Service", "ServiceAccount"),
            YAML.replace("v1", "serving.knative.dev/v1"),
            YAML.replace("v1", "policy/v1beta1").replace("Service", "PodSecurityPolicy"),
        ];
        assert_eq!(count(&format!("{}---\n{YAML}", others.join("---\n"))).unwrap(), 1);
        let repeating = "[{apiVersion: v1, kind: Pod}, {apiVersion: v1, kind: Service, spec: {type: A, type: B}}]";
        let cases = [
            (YAML.replace("Service", "service"), "kind is"),
            (YAML.replace("Service", "Servce"), "kind is"),
            (YAML.replace("Service", "'Service '"), "kind is"),
            (YAML.replace("v1", "v1."), "apiVersion is"),
            (YAML.replace("v1", "core/v1"), "apiVersion is"),
            (repeating.to_owned(), "item 2: duplicate field spec.type"),
        ];
        for (text, expected) in cases {
            let message = format!("{:#}", count(&text).unwrap_err());
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn an_annotation_without_a_value_is_empty() {
        let entries = parse(&YAML.replace("spec:", "  annotations:\n    note:\nspec:")).unwrap();
        assert_eq!(entries[0].service.metadata.annotations, Some([("note".to_owned(), String::new())].into()));
    }

    #[test]
    fn what_is_not_a_service_is_refused_with_its_place() {
        let cases = [
            (format!("{YAML}---\n{YAML}    nodeport:\n"), "f:9: unknown field spec.ports[0].nodeport"),
            (YAML.replace("Service", "Pod"), "f:1: kind is \"Pod\""),
            (YAML.replace("v1", "serving.knative.dev/v1"), "f:1: apiVersion is \"serving.knative.dev/v1\""),
            (YAML.replace("80", "http"), "into spec.ports[0].port: it must be"),
            (format!("{YAML}    port: 81"), "f:1: duplicate field spec.ports[0].port"),
        ];
        for (text, expected) in cases {
            let message = format!("{:#}", parse(&text).err().unwrap());
            assert!(message.contains(expected), "{message}");
        }
    }
}
