//! Takes manifests as Services, and refuses anything in them that would be ignored.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kelson_schema::builtin;

use crate::manifests::{self, Manifest};

/// A Service, and where it stands in the input.
pub struct Entry {
    pub place: String,
    pub service: Service,
}

pub fn read(path: &Path) -> Result<Vec<Entry>> {
    manifests::read(path)?.into_iter().map(entry).collect()
}

fn entry(manifest: Manifest) -> Result<Entry> {
    let place = manifest.source.clone();
    Ok(Entry { service: service(manifest).with_context(|| place.clone())?, place })
}

fn service(Manifest { mut object, duplicates, .. }: Manifest) -> Result<Service> {
    for (field, expected) in [("kind", "Service"), ("apiVersion", "v1")] {
        ensure!(object[field] == expected, "{field} is {}; it must be {expected}", object[field]);
    }
    ensure!(duplicates.is_empty(), "duplicate field {}", duplicates.join(", "));
    let schema = builtin::schema("v1", "Service").context("the type table has no Service")?;
    let unknown = kelson_schema::normalise(&mut object, schema)?;
    ensure!(unknown.is_empty(), "unknown field {}", unknown.join(", "));
    Ok(serde_json::from_value(object)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const YAML: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\nspec:\n  ports:\n  - port: 80\n";

    fn parse(text: &str) -> Result<Vec<Entry>> {
        manifests::read_stream("f", text.as_bytes())?.into_iter().map(entry).collect()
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
