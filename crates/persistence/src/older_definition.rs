//! kube-apiserver stores CustomResourceDefinitions as `v1beta1`, which it no longer serves.

use serde_json::{Map, Value, json};

pub(crate) const API_VERSION: &str = "apiextensions.k8s.io/v1beta1";

/// What `v1beta1` states once when all versions agree on it, and what a version calls it.
const SHARED_FIELDS: [(&str, &str); 4] = [
    ("validation", "schema"),
    ("subresources", "subresources"),
    ("additionalPrinterColumns", "additionalPrinterColumns"),
    ("selectableFields", "selectableFields"),
];

/// Rewrites a definition into the form of `v1`.
pub(crate) fn upgrade(definition: &mut Value) {
    let Some(spec) = definition.get_mut("spec").and_then(Value::as_object_mut) else { return };
    let first = spec.remove("version");
    let shared = SHARED_FIELDS.map(|(old, new)| (new, spec.remove(old)));
    spec.entry("preserveUnknownFields").or_insert(true.into());
    let versions = spec.entry("versions").or_insert_with(|| json!([{"name": first, "served": true, "storage": true}]));
    for version in objects(Some(versions)) {
        version.extend(shared.iter().filter_map(|(name, value)| Some(((*name).to_owned(), value.clone()?))));
        for column in objects(version.get_mut("additionalPrinterColumns")) {
            let path = column.remove("JSONPath");
            column.extend(path.map(|path| ("jsonPath".to_owned(), path)));
        }
    }
    if let Some(conversion) = spec.get_mut("conversion").and_then(Value::as_object_mut) {
        let moved = [("webhookClientConfig", "clientConfig"), ("conversionReviewVersions", "conversionReviewVersions")];
        let webhook: Map<_, _> =
            moved.into_iter().filter_map(|(old, new)| Some((new.to_owned(), conversion.remove(old)?))).collect();
        conversion.extend((!webhook.is_empty()).then(|| ("webhook".to_owned(), webhook.into())));
    }
}

fn objects(list: Option<&mut Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_versions_share_goes_to_each() {
        let mut definition = json!({"spec": {
            "version": "v1", "preserveUnknownFields": false, "validation": {"openAPIV3Schema": {}},
            "versions": [{"name": "v1", "additionalPrinterColumns": [{"JSONPath": ".a"}]}, {"name": "v2"}],
            "conversion": {"strategy": "Webhook", "webhookClientConfig": {"url": "u"}, "conversionReviewVersions": ["v1"]},
        }});
        upgrade(&mut definition);
        let schema = json!({"openAPIV3Schema": {}});
        let expected = json!({
            "preserveUnknownFields": false,
            "versions": [
                {"name": "v1", "schema": schema, "additionalPrinterColumns": [{"jsonPath": ".a"}]},
                {"name": "v2", "schema": schema},
            ],
            "conversion": {"strategy": "Webhook", "webhook": {"clientConfig": {"url": "u"}, "conversionReviewVersions": ["v1"]}},
        });
        assert_eq!(definition["spec"], expected);
    }
}
