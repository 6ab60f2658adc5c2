//! Publishes the server's CA as the only ClusterTrustBundle of its signer.

use std::{collections::HashSet, sync::Arc};

use crate::{
    Config,
    objects::Meta,
    runtime::{Controller, Key, Patch, Plan, Setup, kind},
};

pub const NAME: &str = "kube-apiserver-serving-clustertrustbundle-publisher";
const SIGNER: &str = "kubernetes.io/kube-apiserver-serving";
const HASH_BYTES: usize = 12;

view! {
    struct Bundle: certificates::v1::ClusterTrustBundle {
        metadata: Meta,
        spec: BundleSpec,
    }

    struct BundleSpec: certificates::v1::ClusterTrustBundleSpec {
        signer_name: String,
        trust_bundle: String,
    }
}
kind!(Bundle);

pub fn build(setup: &Setup, config: &Config) -> Box<dyn Controller> {
    let (bundles, root_ca, queue) = (setup.watch::<Bundle>(), config.root_ca_pem.clone(), setup.queue());
    let wake = move || queue.add(Key::cluster(SIGNER));
    wake();
    root_ca.on_change(setup, wake.clone());
    bundles.on_change(move |change| {
        if change.versions().any(|bundle| bundle.spec.signer_name == SIGNER) {
            wake();
        }
    });
    setup.planner(move |_, _| plan(&bundles.all(), &root_ca.get()))
}

fn plan(bundles: &[Arc<Bundle>], root_ca: &str) -> Plan {
    let Ok(certificates) = kelson_pki::pem::certificates(root_ca) else { return Plan::new() };
    // The API refuses a bundle that repeats a certificate.
    let mut seen = HashSet::new();
    let text: String = certificates.iter().map(String::as_str).filter(|it| seen.insert(*it)).collect();
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    let hash: String = digest.as_ref()[..HASH_BYTES].iter().map(|byte| format!("{byte:02x}")).collect();
    let name = format!("{}:{hash}", SIGNER.replace('/', ":"));

    let body = fields!(certificates::v1::ClusterTrustBundle {
        metadata.name: name,
        spec.signer_name: SIGNER,
        spec.trust_bundle: text,
    });
    let publish = match bundles.iter().find(|bundle| bundle.metadata.name == name) {
        None => Plan::new().create::<Bundle>("", body),
        Some(bundle) => Plan::new().patch(&**bundle, (bundle.spec.trust_bundle != text).then(|| Patch::merge(body))),
    };
    // Last, so that the signer is never without a bundle.
    let outdated = bundles.iter().filter(|it| it.spec.signer_name == SIGNER && it.metadata.name != name);
    outdated.filter(|it| !it.metadata.is_deleting()).fold(publish, |plan, bundle| plan.delete(&**bundle))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_plan, object};

    const CA: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    const CURRENT: &str = "kubernetes.io:kube-apiserver-serving:7cc358aa45100f42d57b76e9";

    #[test]
    fn the_signer_has_one_bundle_with_the_ca() {
        let bundle = |name: &str, signer: &str, text: &str| {
            object(json!({"metadata": {"name": name}, "spec": {"signerName": signer, "trustBundle": text}}))
        };
        let untidy = format!("# ours\n{CA}{CA}").replace('\n', "\r\n");
        let cases = [
            ("missing", vec![], CA, &*format!("create {CURRENT}")),
            ("right", vec![bundle(CURRENT, SIGNER, CA), bundle("other", "a.example/b", "")], CA, ""),
            ("from an untidy file", vec![bundle(CURRENT, SIGNER, CA)], &untidy, ""),
            ("edited", vec![bundle(CURRENT, SIGNER, "")], CA, "patch AAAA"),
            ("rotated", vec![bundle("old", SIGNER, "")], CA, "create; delete old"),
            ("no CA is known", vec![bundle("old", SIGNER, "")], "", ""),
        ];
        for (rule, bundles, root_ca, expected) in cases {
            assert_plan(plan(&bundles, root_ca), expected, rule);
        }
    }
}
