//! Tells extension servers, and components such as the scheduler, how this server recognises clients.

use std::collections::BTreeMap;

use kelson_catalog::{Call, Result};
use kelson_kinds::Object;
use kelson_types::core::v1::ConfigMap;
use serde_json::json;

use super::Bootstrap;

const NAMESPACE: &str = "kube-system";
const NAME: &str = "extension-apiserver-authentication";

impl Bootstrap {
    /// Replaces what was published before, so that an authority that was dropped is no longer trusted.
    /// On etcd it adds to it instead, as other servers have published theirs.
    pub async fn publish_authentication(&self, data: &BTreeMap<String, String>) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        let metadata = json!({"namespace": NAMESPACE, "name": NAME});
        self.verbs.seed(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})).await?;
        let replace = |object: &mut dyn Object| {
            let Some(map) = object.downcast_mut::<ConfigMap>() else { return Ok(()) };
            if !self.store.is_shared() {
                map.data.clear();
            }
            for (key, ours) in data {
                map.data.entry(key.clone()).and_modify(|theirs| *theirs = union(theirs, ours)).or_insert(ours.clone());
            }
            Ok(())
        };
        self.verbs
            .rewrite(&Call::internal(self.catalog.resource("v1", "configmaps")?, NAMESPACE, NAME), &replace)
            .await
            .map(drop)
    }
}

/// Joins two JSON lists, or two bundles of certificates.
fn union(theirs: &str, ours: &str) -> String {
    let list = |text| serde_json::from_str::<Vec<String>>(text).ok();
    if let Some((mut all, more)) = list(theirs).zip(list(ours)) {
        let missing: Vec<_> = more.into_iter().filter(|item| !all.contains(item)).collect();
        all.extend(missing);
        return json!(all).to_string();
    }
    let certificates = ours.split_inclusive("-----END CERTIFICATE-----\n");
    [theirs].into_iter().chain(certificates.filter(|pem| !theirs.contains(pem.trim()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_keeps_theirs_and_adds_ours_once() {
        let [a, b] = ["a", "b"].map(|name| format!("-----BEGIN CERTIFICATE-----\n{name}\n-----END CERTIFICATE-----\n"));
        assert_eq!(union(&a, &format!("{b}{a}")), format!("{a}{b}"));
        assert_eq!(union(r#"["a"]"#, r#"["b","a"]"#), r#"["a","b"]"#);
    }
}
