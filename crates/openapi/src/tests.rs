use std::sync::Arc;

use kelson_table::{Profile, Version};
use serde_json::{Value, json};

use crate::{Kind, Resource, protobuf, v2, v3};

fn builtin() -> Vec<Resource> {
    kelson_table::resources(Version::DEFAULT).iter().map(Resource::from).collect()
}

fn widgets(group: &str, kind: &str, spec: Value) -> Resource {
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    let deployments = builtin().into_iter().find(|resource| resource.plural == "deployments").unwrap();
    Resource {
        kind: Kind::new(group, "v1", kind),
        list_kind: format!("{kind}List"),
        plural: "widgets".to_owned(),
        subresources: Vec::new(),
        custom_schema: Some(crate::CustomSchema { edition: String::new(), load: Arc::new(move || schema.clone()) }),
        ..deployments
    }
}

fn assert_references_resolve(value: &Value, document: &Value) {
    match value {
        Value::Object(members) => {
            if let Some(Value::String(target)) = members.get("$ref") {
                assert!(document.pointer(&target[1..]).is_some_and(Value::is_object), "{target}");
            }
            members.values().for_each(|member| assert_references_resolve(member, document));
        }
        Value::Array(elements) => elements.iter().for_each(|element| assert_references_resolve(element, document)),
        _ => {}
    }
}

#[test]
fn every_reference_resolves() {
    let mut resources = builtin();
    resources.push(widgets("example.com", "Widget", json!({"type": "object"})));
    for document in [v2(&resources, Profile::default()), v3(&resources, None, Profile::default())] {
        assert_references_resolve(&document, &document);
    }
}

#[test]
fn builtin_fields_carry_what_kubectl_reads() {
    let resources: Vec<_> = builtin().into_iter().filter(|resource| resource.plural == "deployments").collect();
    let document = v3(&resources, None, Profile::default());
    let ports = &document["components"]["schemas"]["io.k8s.api.core.v1.Container"]["properties"]["ports"];
    assert_eq!(ports["x-kubernetes-patch-merge-key"], "containerPort");
    assert!(ports["description"].is_string());

    let patch = &document["paths"]["/apis/apps/v1/namespaces/{namespace}/deployments/{name}"]["patch"];
    assert_eq!(patch["operationId"], "patchAppsV1NamespacedDeployment");
    assert!(patch["parameters"].as_array().unwrap().iter().any(|parameter| parameter["name"] == "fieldValidation"));
    assert!(patch["requestBody"]["content"]["application/strategic-merge-patch+json"].is_object());
}

#[test]
fn v2_never_refuses_what_a_custom_schema_allows() {
    let cases = [
        (json!({"type": "string", "nullable": true, "default": "a"}), json!({})),
        (json!({"type": "integer", "minimum": 1, "anyOf": [{"maximum": 2}]}), json!({"type": "integer", "minimum": 1})),
        (
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"a": {}}}),
            json!({"x-kubernetes-preserve-unknown-fields": true}),
        ),
        (
            json!({"type": "object", "required": ["a", "b"], "properties": {"a": {"nullable": true}, "b": {}}}),
            json!({"type": "object", "required": ["b"], "properties": {"a": {}, "b": {}}}),
        ),
    ];
    for (spec, expected) in cases {
        let resources = [widgets("example.com", "Widget", spec.clone())];
        let path = "com.example.v1.Widget";
        assert_eq!(v2(&resources, Profile::default())["definitions"][path]["properties"]["spec"], expected);
        assert_eq!(v3(&resources, None, Profile::default())["components"]["schemas"][path]["properties"]["spec"], spec);
    }
}

#[test]
fn a_custom_kind_cannot_replace_a_builtin_definition() {
    let document = v2(&[widgets("meta.apis.pkg.apimachinery.k8s.io", "ObjectMeta", json!({}))], Profile::default());
    let object_meta = &document["definitions"]["io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"];
    assert!(object_meta["properties"]["labels"].is_object());
}

#[test]
fn a_definition_is_a_named_schema_in_protobuf() {
    let document = json!({"definitions": {"A": {"type": "b", "x-c": 1}}});
    let expected = b"\x4a\x1b\x0a\x19\x0a\x01A\x12\x14\xb2\x01\x03\x0a\x01b\xfa\x01\x0b\x0a\x03x-c\x12\x04\x12\x021\n";
    assert_eq!(protobuf::v2(&document), expected);
}

#[test]
fn a_path_lists_the_parameters_that_all_its_operations_have() {
    let document = v2(&builtin(), Profile::default());
    let names = |item: &Value| -> Vec<Value> {
        item["parameters"].as_array().into_iter().flatten().map(|parameter| parameter["name"].clone()).collect()
    };
    let eviction = &document["paths"]["/api/v1/namespaces/{namespace}/pods/{name}/eviction"];
    assert_eq!(names(eviction), ["dryRun", "fieldManager", "fieldValidation", "name", "namespace", "pretty"]);
    assert_eq!(names(&eviction["post"]), ["body"]);
    assert_eq!(names(&document["paths"]["/api/v1/nodes"]), ["pretty"]);
    assert_eq!(document["paths"]["/apis/apps/"]["get"]["operationId"], "getAppsAPIGroup");
}

#[test]
fn defaults_of_elements_and_kinds_of_options_follow_the_version() {
    let resources: Vec<_> = builtin().into_iter().filter(|resource| resource.plural == "deployments").collect();
    for (version, has_default, names_only_own) in [("1.35", true, false), ("1.36", true, true), ("1.37", false, true)] {
        let document = v3(&resources, None, Profile::of(version.parse().unwrap()));
        let schemas = &document["components"]["schemas"];
        let argument = &schemas["io.k8s.api.core.v1.Container"]["properties"]["args"]["items"];
        let kinds = &schemas["io.k8s.apimachinery.pkg.apis.meta.v1.DeleteOptions"]["x-kubernetes-group-version-kind"];
        let found = (argument.get("default").is_some(), kinds.as_array().unwrap().len() == 2);
        assert_eq!(found, (has_default, names_only_own), "{version}");
    }
}
