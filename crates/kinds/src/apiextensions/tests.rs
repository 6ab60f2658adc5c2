use jiff::Timestamp;
use kelson_meta::FieldErrors;
use kelson_types::Json;
use kelson_types::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::{CustomKind, status};
use crate::{Context, Kind, Strategy, User};

fn with_context<T>(subresource: &str, run: impl FnOnce(&Context) -> T) -> T {
    run(&Context {
        profile: Default::default(),
        now: Timestamp::UNIX_EPOCH,
        user: &User::default(),
        subresource,
        allow_privileged: false,
    })
}

/// A valid definition, with one member of the object at `pointer` replaced.
fn definition(pointer: &str, member: &str, value: Value) -> CustomResourceDefinition {
    let spec = json!({"type": "object", "properties": {"size": {"type": "integer", "maximum": 5}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let mut tree = json!({
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    tree.pointer_mut(pointer).unwrap()[member] = value;
    let mut definition = CustomResourceDefinition::from_value(tree);
    definition.set_defaults(Default::default());
    definition
}

fn fields(errors: &FieldErrors) -> String {
    errors.iter().map(|error| error.field.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_definitions_mistakes_are_reported_on_their_fields() {
    let version = "/spec/versions/0";
    let cases = [
        ("/spec", "scope", json!("Namespaced"), ""),
        ("/spec", "group", json!("plain"), "metadata.name spec.group"),
        ("/spec", "group", json!("k8s.io"), "metadata.name metadata.annotations[api-approved.kubernetes.io]"),
        ("/spec/names", "listKind", json!("Widget"), "spec.names.listKind"),
        ("/spec", "conversion", json!({"strategy": "Webhook"}), {
            "spec.conversion.webhookClientConfig spec.conversion.conversionReviewVersions"
        }),
        (version, "storage", json!(false), "spec.versions status.storedVersions"),
        (version, "schema", json!({"openAPIV3Schema": {}}), "spec.validation.openAPIV3Schema.type"),
        (version, "deprecationWarning", json!("gone"), "spec.versions[0].deprecationWarning"),
        (version, "selectableFields", json!([{"jsonPath": ".spec.size"}, {"jsonPath": ".spec"}]), {
            "spec.selectableFields[1].jsonPath"
        }),
        (
            version,
            "subresources",
            json!({"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".size"}}),
            { "spec.subresources.scale.statusReplicasPath" },
        ),
    ];
    for (pointer, member, value, expected) in cases {
        let mut errors = FieldErrors::default();
        with_context("", |context| definition(pointer, member, value).validate(context, &mut errors));
        assert_eq!(fields(&errors), expected, "{member}");
    }
}

#[test]
fn a_definition_is_established_once_its_names_are_free() {
    let reasons = |definition: &CustomResourceDefinition| {
        definition.status.conditions.iter().map(|condition| condition.reason.clone()).collect::<Vec<_>>().join(" ")
    };
    let mut widgets = definition("/spec/names", "shortNames", json!(["gadget"]));
    let mut gadgets = widgets.spec.names.clone();
    (gadgets.plural, gadgets.singular, gadgets.kind, gadgets.list_kind) = Default::default();
    for (taken, expected) in
        [(Some(&gadgets), "ShortNamesConflict NotAccepted"), (None, "NoConflicts InitialNamesAccepted")]
    {
        widgets.status = status::settled(&widgets, taken.into_iter(), Timestamp::UNIX_EPOCH);
        assert_eq!(reasons(&widgets), expected);
    }
    assert_eq!(widgets.status.accepted_names, widgets.spec.names);
    assert_eq!(status::settled(&widgets, [&gadgets].into_iter(), Timestamp::MAX), widgets.status, "granted names stay");
}

#[test]
fn a_status_write_answers_only_for_the_status() {
    let scale = json!({"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}});
    let version = definition("/spec/versions/0", "subresources", scale).spec.versions.remove(0);
    let schema = version.to_value()["schema"]["openAPIV3Schema"].take();
    let kind = CustomKind::new("example.com/v1", "Widget", version, Box::new(move || schema.clone()));
    let object = kind.decode(json!({"spec": {"size": 9}, "status": {"size": -1}}));
    for (subresource, expected) in [("", "spec.size .status.size"), ("status", ".status.size")] {
        let mut errors = FieldErrors::default();
        with_context(subresource, |context| kind.validate(&*object, None, context, &mut errors));
        assert_eq!(fields(&errors), expected);
    }
}

#[test]
fn an_object_that_breaks_its_schema_as_a_whole_can_still_be_deleted() {
    let version = definition("/spec", "scope", "Cluster".into()).spec.versions.remove(0);
    let schema = json!({
        "type": "object",
        "properties": {"a": {"type": "string"}},
        "allOf": [{"properties": {"a": {"pattern": "a++"}}}],
        "x-kubernetes-validations": [{"rule": "self.a.matches('a++')"}],
    });
    let kind = CustomKind::new("example.com/v1", "Widget", version, Box::new(move || schema.clone()));
    let object = |a: &str, finalizers: &[&str]| {
        kind.decode(
            json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z", "finalizers": finalizers}, "a": a}),
        )
    };
    for (a, is_accepted) in [("a", true), ("aa", false)] {
        let (new, old, mut errors) = (object(a, &[]), object("a", &["f"]), FieldErrors::default());
        with_context("", |context| kind.validate(&*new, Some(&*old), context, &mut errors));
        assert_eq!(errors.is_empty(), is_accepted, "{a}");
    }
}
