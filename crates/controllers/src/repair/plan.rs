//! What puts one object right.

use std::collections::BTreeMap;

use serde::Serialize;

use super::desired::{Desired, difference};
use crate::{runtime::Kind, typed::Partial};

/// Each as a JSON pointer, and as an Event names it.
const IMMUTABLE: [(&str, &str); 2] = [("/spec/clusterIP", "spec.clusterIP"), ("/addressType", "addressType")];

pub enum Fix<S> {
    Create,
    /// A field that cannot be changed is wrong.
    Recreate(&'static str),
    Patch {
        patch: Partial<S>,
        fields: Vec<String>,
    },
}

impl<S: kelson_types::HasMetadata> Fix<S> {
    pub fn plan<T: Kind<Source = S> + Serialize>(live: Option<&T>, wanted: &Desired<S>) -> Option<Self> {
        let Some(live) = live else { return Some(Self::Create) };
        let mut content = serde_json::to_value(live).unwrap_or_default();
        content["metadata"].take();
        for (pointer, field) in IMMUTABLE {
            let present = content.pointer(pointer).filter(|value| !value.is_null());
            if present.is_some() && present != wanted.content.as_json().pointer(pointer) {
                return Some(Self::Recreate(field));
            }
        }
        let mut fields = Vec::new();
        let mut patch = Partial::unchecked(difference(&content, wanted.content.as_json(), "", &mut fields));
        let wrong = wanted.labels.iter().copied().filter(|(key, value)| live.meta().label(key) != Some(value));
        let labels = BTreeMap::from_iter(wrong);
        if !labels.is_empty() {
            patch = patch.with_metadata(fields!(meta::v1::ObjectMeta { labels: labels }));
            fields.extend(labels.keys().map(|key| format!("the label {key}")));
        }
        (!fields.is_empty()).then_some(Self::Patch { patch, fields })
    }

    pub fn describe(&self, kind: &str) -> String {
        match self {
            Self::Create => format!("Recreated the deleted {kind}, through which pods reach the API server"),
            Self::Recreate(field) => format!("Recreated the {kind} to put back {field}"),
            Self::Patch { fields, .. } => format!("Put back {} of the {kind}", fields.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        repair::{LiveService, desired},
        testing::object,
    };

    #[test]
    fn each_edit_to_the_service_is_undone() {
        let wanted = desired::service([10, 96, 0, 1].into(), &[]);
        let cases = [
            (json!({}), ""),
            (json!({"metadata": {"labels": {"own": "label"}}}), ""),
            (json!({"metadata": {"labels": {"provider": null}}}), "Put back the label provider of the Service"),
            (json!({"spec": {"selector": {"a": "b"}}}), "Put back spec.selector of the Service"),
            (json!({"spec": {"clusterIP": "10.96.0.2"}}), "Recreated the Service to put back spec.clusterIP"),
        ];
        for (edit, expected) in cases {
            let mut live = wanted.whole().into_json();
            json_patch::merge(&mut live, &edit);
            let fix = Fix::plan(Some(&object::<LiveService>(live)), &wanted);
            assert_eq!(fix.map(|fix| fix.describe("Service")).unwrap_or_default(), expected, "{edit}");
        }
        assert!(matches!(Fix::plan(None::<&LiveService>, &wanted), Some(Fix::Create)));
    }
}
