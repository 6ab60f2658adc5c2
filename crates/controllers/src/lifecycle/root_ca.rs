//! Publishes the server's CA in each namespace, as the ConfigMap that pods mount.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Changing, Config,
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
    root_ca: Changing<String>,
    _follows_root_ca: AbortOnDropHandle<()>,
}

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (namespaces, bundles, queue) = (setup.watch::<Namespace>(), setup.watch::<Bundle>(), setup.queue());
    namespaces.wakes(&queue);
    let (root_ca, all, to_wake) = (config.root_ca_pem.clone(), namespaces.clone(), queue.clone());
    let follower = root_ca.on_change(move || all.all().iter().for_each(|it| to_wake.add(it.metadata.key())));
    bundles.on_change(move |change| queue.add(Key::cluster(change.key.namespace())));
    Box::new(Publisher { namespaces, bundles, root_ca, _follows_root_ca: follower })
}

#[async_trait]
impl Controller for Publisher {
    async fn reconcile(&self, namespace: &Key) -> Result {
        if self.namespaces.get(namespace).is_none_or(|namespace| namespace.metadata.is_deleting()) {
            return Ok(());
        }
        let data: Labels = [("ca.crt".into(), self.root_ca.get())].into();
        let metadata = json!({"name": NAME, "annotations": {DESCRIPTION_KEY: DESCRIPTION}});
        let mut wanted = json!({"metadata": metadata, "data": data});
        match self.bundles.get(&Key::new(namespace.name(), NAME)) {
            None => self.bundles.create(namespace.name(), wanted).await.map(drop),
            Some(bundle) if *bundle.data == data && bundle.metadata.annotation(DESCRIPTION_KEY).is_some() => Ok(()),
            Some(bundle) if bundle.immutable && *bundle.data != data => self.bundles.delete(&bundle).await,
            Some(bundle) => {
                wanted["data"] = replacing(&bundle.data, &data);
                self.bundles.patch(&bundle, Patch::merge(wanted)).await.map(drop)
            }
        }
    }
}
