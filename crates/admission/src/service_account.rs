//! Gives each pod a service account, that account's token, and its image pull secrets.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use kelson_catalog::{Lookup, Result};
use kelson_clock::{Random, real};
use kelson_kinds::Object;
use kelson_kinds::core::pod::is_mirror;
use kelson_kinds::pod_spec::{Reference, all_containers, visit_references};
use kelson_store::{Freshness, Revision, Store};
use kelson_types::Json;
use kelson_types::core::v1::{Container, Pod, PodSpec, ServiceAccount, Volume, VolumeMount, VolumeSource};
use kelson_verbs::Operation;
use serde_json::json;

use crate::plugin::{Plugin, Request, typed, typed_mut};

const DEFAULT_ACCOUNT: &str = "default";
const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";
const TOKEN_DIRECTORY: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const ONLY_LISTED_SECRETS: &str = "kubernetes.io/enforce-mountable-secrets";
/// A controller makes the default account just after its namespace, and clients create pods just as quickly.
const DEFAULT_ACCOUNT_WAIT: Duration = Duration::from_secs(1);

static TOKEN_SOURCE: LazyLock<VolumeSource> = LazyLock::new(|| {
    let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    Json::from_value(json!({"projected": {"defaultMode": 0o644, "sources": [
        // The odd lifetime tells the token's issuer that it may be extended.
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]}}))
});

pub(super) struct ServiceAccounts {
    accounts: Lookup<ServiceAccount>,
}

impl ServiceAccounts {
    pub fn new(store: &Store) -> Self {
        Self { accounts: Lookup::new(store, "", "serviceaccounts") }
    }

    async fn account_of(&self, request: &Request<'_>, pod: &Pod) -> Result<Arc<ServiceAccount>> {
        let (namespace, name) = (&request.call.namespace, &pod.spec.service_account_name);
        let mut found = self.accounts.find(&request.cluster.store, namespace, name).await?;
        if found.is_none() && name == DEFAULT_ACCOUNT {
            let appearance = real::timeout(DEFAULT_ACCOUNT_WAIT, self.appearance(request, name));
            found = appearance.await.ok().transpose()?;
        }
        found.ok_or_else(|| {
            let why = format!("error looking up service account {namespace}/{name}: serviceaccount {name:?} not found");
            request.refusal(pod, why)
        })
    }

    async fn appearance(&self, request: &Request<'_>, name: &str) -> Result<Arc<ServiceAccount>> {
        let store = &request.cluster.store;
        loop {
            let Revision(seen) = store.revision();
            if let Some(account) = self.accounts.get(Freshness::CACHED, &request.call.namespace, name)? {
                return Ok(account);
            }
            store.wait_for(Revision(seen + 1)).await;
        }
    }
}

#[async_trait]
impl Plugin for ServiceAccounts {
    fn handles(&self, request: &Request) -> bool {
        request.creates("", "pods") || request.is_for_part("", "pods", "ephemeralcontainers")
    }

    async fn mutate(&self, request: &Request<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let Some(pod) = typed_mut::<Pod>(object) else { return Ok(()) };
        // The kubelet runs a mirror pod from its file, so nothing that is added here would take effect.
        if request.operation != Operation::Create || is_mirror(pod) {
            return Ok(());
        }
        if pod.spec.service_account_name.is_empty() {
            pod.spec.service_account_name = DEFAULT_ACCOUNT.into();
            pod.spec.service_account = DEFAULT_ACCOUNT.into();
        }
        let account = self.account_of(request, pod).await?;
        if pod.spec.automount_service_account_token.or(account.automount_service_account_token) != Some(false) {
            mount_token(&mut pod.spec, &request.cluster.random);
        }
        if pod.spec.image_pull_secrets.is_empty() {
            pod.spec.image_pull_secrets.clone_from(&account.image_pull_secrets);
        }
        Ok(())
    }

    async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        let Some(pod) = typed::<Pod>(object) else { return Ok(()) };
        let complaint = if is_mirror(pod) {
            mirror_complaint(&pod.spec)
        } else if pod.spec.service_account_name.is_empty() {
            Some("the pod has no service account".to_owned())
        } else {
            unlisted_secret(&pod.spec, &*self.account_of(request, pod).await?)
        };
        complaint.map_or(Ok(()), |why| Err(request.refusal(pod, why)))
    }
}

fn mount_token(spec: &mut PodSpec, random: &Random) {
    let lacks_token =
        |container: &&mut Container| container.volume_mounts.iter().all(|it| it.mount_path != TOKEN_DIRECTORY);
    let mut containers = spec.init_containers.iter_mut().chain(&mut spec.containers).filter(lacks_token).peekable();
    if containers.peek().is_none() {
        return;
    }
    let existing = spec.volumes.iter().find(|volume| volume.name.starts_with(TOKEN_VOLUME_PREFIX));
    let name = existing
        .map(|volume| volume.name.clone())
        .unwrap_or_else(|| kelson_meta::generate_name(TOKEN_VOLUME_PREFIX, &mut random.rng()));
    for container in containers {
        let mount = VolumeMount {
            name: name.clone(),
            mount_path: TOKEN_DIRECTORY.into(),
            read_only: true,
            ..Default::default()
        };
        container.volume_mounts.push(mount);
    }
    if existing.is_none() {
        spec.volumes.push(Volume { name, volume_source: TOKEN_SOURCE.clone() });
    }
}

/// A node writes its own mirror pods, so they must not be a way for it to reach credentials.
fn mirror_complaint(spec: &PodSpec) -> Option<String> {
    let projected = spec.volumes.iter().filter_map(|volume| volume.volume_source.projected.as_ref());
    let wants_token = projected.flat_map(|it| &it.sources).any(|source| source.service_account_token.is_some());
    let mut wants_secret = false;
    visit_references(spec, &mut |reference| wants_secret |= matches!(reference, Reference::Secret(_)));
    let wanted =
        [("service accounts", !spec.service_account_name.is_empty() || wants_token), ("secrets", wants_secret)];
    wanted.into_iter().find(|(_, wanted)| *wanted).map(|(what, _)| format!("a mirror pod may not reference {what}"))
}

/// An account can confine its pods to the secrets that it lists.
fn unlisted_secret(spec: &PodSpec, account: &ServiceAccount) -> Option<String> {
    let setting = account.metadata.annotations.get(ONLY_LISTED_SECRETS)?;
    if !matches!(setting.as_str(), "1" | "t" | "T" | "true" | "True" | "TRUE") {
        return None;
    }
    let containers: Vec<_> = all_containers(spec).map(|(_, _, container)| container).collect();
    let variables =
        containers.iter().flat_map(|it| &it.env).filter_map(|it| it.value_from.as_ref()?.secret_key_ref.as_ref());
    let whole = containers.iter().flat_map(|it| &it.env_from).filter_map(|it| it.secret_ref.as_ref());
    let mounted = spec.volumes.iter().filter_map(|volume| volume.volume_source.secret.as_ref());
    let mut used = (variables.map(|it| &it.local_object_reference.name))
        .chain(whole.map(|it| &it.local_object_reference.name))
        .chain(mounted.map(|it| &it.secret_name));
    let unlisted = used.find(|name| account.secrets.iter().all(|listed| listed.name != **name)).or_else(|| {
        spec.image_pull_secrets.iter().find(|it| !account.image_pull_secrets.contains(it)).map(|it| &it.name)
    })?;
    let account = &account.metadata.name;
    Some(format!("the secret {unlisted:?} is not allowed because service account {account} does not list it"))
}
