//! Publishes the server's CA in each namespace, as the ConfigMap that pods mount.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Config,
    objects::{Labels, Meta, Namespace, Shared},
    runtime::{Cache, Controller, Key, Patch, Result, Setup, kind, replacing},
};

const NAME: &str = "kube-root-ca.crt";
const DESCRIPTION_KEY: &str = "kubernetes.io/description";
const DESCRIPTION: &str = "The CA certificates with which pods verify the API server at kubernetes.default.svc.";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Bundle {
    metadata: Meta,
    data: Shared<Labels>,
    immutable: bool,
}
kind!(Bundle, "v1", "ConfigMap", "configmaps", "metadata.name=kube-root-ca.crt");

struct Publisher {
    namespaces: Cache<Namespace>,
    bundles: Cache<Bundle>,
    data: Labels,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (namespaces, bundles, queue) = (setup.watch(), setup.watch::<Bundle>(), setup.queue());
    namespaces.wakes(&queue);
    bundles.on_change(move |change| queue.add(Key::cluster(change.key.namespace())));
    Box::new(Publisher { namespaces, bundles, data: [("ca.crt".into(), config.root_ca_pem.clone())].into() })
}

#[async_trait]
impl Controller for Publisher {
    async fn reconcile(&self, namespace: &Key) -> Result {
        if self.namespaces.get(namespace).is_none_or(|namespace| namespace.metadata.is_deleting()) {
            return Ok(());
        }
        let metadata = json!({"name": NAME, "annotations": {DESCRIPTION_KEY: DESCRIPTION}});
        let mut wanted = json!({"metadata": metadata, "data": self.data});
        match self.bundles.get(&Key::new(namespace.name(), NAME)) {
            None => self.bundles.create(namespace.name(), wanted).await.map(drop),
            Some(bundle) if *bundle.data == self.data && bundle.metadata.annotation(DESCRIPTION_KEY).is_some() => {
                Ok(())
            }
            Some(bundle) if bundle.immutable && *bundle.data != self.data => self.bundles.delete(&bundle).await,
            Some(bundle) => {
                wanted["data"] = replacing(&bundle.data, &self.data);
                self.bundles.patch(&bundle, Patch::merge(wanted)).await.map(drop)
            }
        }
    }
}
