//! Taking the values out of Secrets, wherever one is found.

use serde_json::Value;

/// It is not base64, so a dump that someone applies cannot overwrite a Secret.
pub const HIDDEN: &str = "(hidden)";
/// Many tools keep a copy of a Secret in its annotations, each in its own encoding, so only these are shown.
const HARMLESS_ANNOTATIONS: [&str; 3] = ["helm.sh/", "meta.helm.sh/", "kubernetes.io/service-account."];

/// Also finds the Secrets that other objects embed, as fields or as a manifest in a string.
pub fn hide(value: &mut Value) {
    // With HELM_DRIVER=configmap, a ConfigMap holds every manifest of a release, compressed.
    let is_release = value["kind"] == "ConfigMap" && value["metadata"]["labels"]["owner"] == "helm";
    let is_secret = value["kind"] == "Secret" || is_release;
    match value {
        Value::Object(fields) => {
            if is_secret {
                fields.iter_mut().filter(|it| ["data", "stringData"].contains(&&**it.0)).for_each(|it| blank(it.1));
                let annotations = fields.get_mut("metadata").and_then(|it| it.get_mut("annotations")?.as_object_mut());
                for (key, value) in annotations.into_iter().flatten() {
                    if !HARMLESS_ANNOTATIONS.iter().any(|prefix| key.starts_with(prefix)) {
                        blank(value);
                    }
                }
            }
            fields.values_mut().for_each(hide);
        }
        Value::Array(items) => items.iter_mut().for_each(hide),
        Value::String(text) if is_secret_manifest(text) => blank(value),
        _ => {}
    }
}

/// Keeps the keys of a map.
fn blank(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|value| *value = HIDDEN.into()),
        _ => *value = HIDDEN.into(),
    }
}

/// Goes by the words, in JSON or YAML, since a template or JSON within JSON would not parse.
fn is_secret_manifest(text: &str) -> bool {
    if !text.contains("Secret") {
        return false;
    }
    let bare: String = text.replace("\\n", "\n").chars().filter(|c| !matches!(c, '"' | '\'' | '\\' | ' ')).collect();
    let names_kind = bare.split("kind:Secret").skip(1).any(|rest| !rest.starts_with(char::is_alphanumeric));
    let has_key = |key| bare.match_indices(key).any(|(at, _)| !bare[..at].ends_with(char::is_alphanumeric));
    names_kind && (has_key("data:") || has_key("stringData:"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_copy_of_a_value_is_left() {
        let secret = json!({"kind": "Secret", "metadata": {"name": "a"}, "stringData": {"key": "hunter2"}});
        let annotated = |kind: &str, copy: String| json!({"kind": kind, "metadata": {"annotations": {"copy": copy}}});
        let cases = [
            json!({"kind": "Secret", "data": {"key": "hunter2"}}),
            json!({"kind": "ConfigMap", "metadata": {"labels": {"owner": "helm"}}, "data": {"release": "hunter2"}}),
            annotated("Secret", "hunter2".into()),
            annotated("Bundle", secret.to_string()),
            annotated("Bundle", annotated("Bundle", format!("{secret:#}")).to_string()),
            json!({"kind": "Bundle", "spec": {"manifests": [secret]}}),
            json!({"kind": "ConfigMap", "data": {"a.yaml": "kind: 'Secret'\r\ndata:\r\n  key: hunter2 {{ x }}"}}),
        ];
        for mut object in cases {
            hide(&mut object);
            assert!(object.to_string().contains(HIDDEN) && !object.to_string().contains("hunter2"), "{object}");
        }
    }

    #[test]
    fn all_else_is_kept() {
        let reference = json!({"metadata": {}, "ref": {"kind": "Secret", "name": "a"}});
        let mut object = json!([
            {"kind": "Secret", "metadata": {"annotations": {"meta.helm.sh/release-name": "a"}}, "data": {"key": HIDDEN}},
            {"kind": "ConfigMap", "data": {"a": reference.to_string(), "b": "kind: SecretStore\ndata: {}"}},
            reference,
        ]);
        let before = object.clone();
        hide(&mut object);
        assert_eq!(object, before);
    }
}
