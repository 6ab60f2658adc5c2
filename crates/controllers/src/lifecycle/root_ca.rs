//! Publishes the server's CA in each namespace, as the ConfigMap that pods mount.

use crate::{
    Config,
    objects::{Labels, Meta, Namespace, Shared},
    runtime::{Controller, Key, Patch, Plan, Setup, kind},
    typed::Partial,
};

const NAME: &str = "kube-root-ca.crt";
const DESCRIPTION_KEY: &str = "kubernetes.io/description";
const DESCRIPTION: &str = "The CA certificates with which pods verify the API server at kubernetes.default.svc.";

view! {
    struct Bundle: core::v1::ConfigMap {
        metadata: Meta,
        data: Shared<Labels>,
        immutable: bool,
    }
}
kind!(Bundle, "metadata.name=kube-root-ca.crt");

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (namespaces, bundles, queue) = (setup.watch::<Namespace>(), setup.watch::<Bundle>(), setup.queue());
    namespaces.wakes(&queue);
    let (root_ca, all, to_wake) = (config.root_ca_pem.clone(), namespaces.clone(), queue.clone());
    root_ca.on_change(setup, move || all.wake_all(&to_wake));
    bundles.on_change(move |change| queue.add(Key::cluster(change.key.namespace())));
    setup.planner(move |key, _| {
        if namespaces.get(key).is_none_or(|namespace| namespace.metadata.is_deleting()) {
            return Plan::new();
        }
        plan(key.name(), bundles.get(&Key::new(key.name(), NAME)).as_deref(), root_ca.get())
    })
}

fn plan(namespace: &str, present: Option<&Bundle>, root_ca: String) -> Plan {
    let data: Labels = [("ca.crt".into(), root_ca)].into();
    let body = |present: &Labels| {
        fields!(core::v1::ConfigMap {
            metadata.name: NAME,
            metadata.annotations[DESCRIPTION_KEY]: DESCRIPTION,
            data: Partial::replacing(present, &data),
        })
    };
    match present {
        None => Plan::new().create::<Bundle>(namespace, body(&Labels::new())),
        Some(bundle) if *bundle.data == data && bundle.metadata.annotation(DESCRIPTION_KEY).is_some() => Plan::new(),
        Some(bundle) if bundle.immutable && *bundle.data != data => Plan::new().delete(bundle),
        Some(bundle) => Plan::new().patch(bundle, Patch::merge(body(&bundle.data))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    #[test]
    fn the_bundle_holds_the_ca_and_nothing_else() {
        let bundle = |data, immutable| {
            Some(json!({"metadata": {"annotations": {DESCRIPTION_KEY: "any"}}, "data": data, "immutable": immutable}))
        };
        let cases = [
            ("missing", None, "create name=kube-root-ca.crt ca.crt=new"),
            ("right", bundle(json!({"ca.crt": "new"}), true), ""),
            ("edited", bundle(json!({"ca.crt": "old", "more": ""}), false), "patch ca.crt=new more=null"),
            ("frozen", bundle(json!({"ca.crt": "old"}), true), "delete"),
        ];
        for (rule, present, expected) in cases {
            assert_plan(plan("ns", present.map(object).as_ref(), "new".into()), expected, rule);
        }
    }
}
