//! The cluster with the manifests, and its fork for each run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ServiceAccount;
use kelson_clock::Clock;
use kelson_explore::{EndState, Ignored, Key, Object, promised_retry};
use kelson_server::Server;
use kelson_store::{Body, Revision};
use kube::api::{Api, ObjectMeta, Patch};
use serde_json::json;

use crate::cli::reader::{Reader, Scope};
use crate::fork::Fork;
use crate::host::Host;
use crate::instance::Instance;
use crate::manifests::Manifests;
use crate::options::{Options, Storage};

const OPERATOR: &str = "kelson-operator";

/// A ServiceAccount's namespace and name.
pub(super) type Account = (String, String);

pub(super) struct Original {
    instance: Instance,
    start: Mirror,
    pub user: String,
    groups: Vec<String>,
}

/// Dropping it ends the fork.
pub(super) struct Copy {
    fork: Arc<Fork>,
    pub server: Server,
    client: kube::Client,
    pub admin_kubeconfig: String,
    pub operator_kubeconfig: String,
}

/// Follows a cluster's objects in the form in which they are compared.
pub(super) struct Mirror {
    pub state: EndState,
    ignored: Arc<[Ignored]>,
    /// The resources by their prefixes in the store. One that has been deleted stays.
    resources: HashMap<String, String>,
    revision: u64,
    /// The wait for a retry that the latest changes announce.
    pub promise: Option<Duration>,
}

impl Original {
    pub async fn start(
        host: &Host,
        options: &Options,
        manifests: Manifests,
        account: Option<&Account>,
        ignored: &[Ignored],
    ) -> Result<Self> {
        let instance = Instance::start(host, options, &Storage::default()).await?.ready().await?;
        let (connector, client) = (instance.connector(), instance.connector().admin());
        manifests.apply(&client).await?;
        Reader { client: client.clone(), scope: Scope::Cluster }.let_controllers_settle().await;
        let (user, groups) = match account {
            None => (OPERATOR.to_owned(), vec!["system:masters".to_owned()]),
            Some((namespace, name)) => {
                let found = Api::<ServiceAccount>::namespaced(client, namespace).get_opt(name).await?;
                ensure!(found.is_some(), "there is no ServiceAccount {namespace}/{name}: load it with --apply");
                let groups = vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")];
                (format!("system:serviceaccount:{namespace}:{name}"), groups)
            }
        };
        Ok(Self { start: Mirror::of(connector.server(), ignored), instance, user, groups })
    }

    pub fn serves(&self, ignored: &Ignored) -> bool {
        let catalog = self.instance.connector().server().registry().catalog();
        catalog.resources().iter().any(|resource| ignored.covers(&resource.name.to_string()))
    }

    pub async fn fork(&self) -> Result<(Copy, Mirror)> {
        let origin = self.instance.origin().upgrade().context("the cluster cannot be forked")?;
        let fork = origin.make_fork().await?;
        let connector = fork.connect().await?.0;
        let groups: Vec<_> = self.groups.iter().map(String::as_str).collect();
        let copy = Copy {
            server: connector.server().clone(),
            client: connector.admin(),
            admin_kubeconfig: fork.kubeconfig().to_text()?,
            operator_kubeconfig: fork.kubeconfig_for(&self.user, &groups)?.to_text()?,
            fork,
        };
        let Mirror { state, ignored, resources, .. } = &self.start;
        let state = Arc::new(state.clone()).fork();
        Ok((copy, Mirror { state, ignored: ignored.clone(), resources: resources.clone(), revision: 0, promise: None }))
    }
}

impl Copy {
    /// Like runs would else have like revisions, and an operator's note of one would pass for a constant.
    pub async fn skip_revisions(&self, pairs: usize) -> Result<()> {
        let leases = Api::<Lease>::namespaced(self.client.clone(), "kube-system");
        let lease = Lease { metadata: ObjectMeta { name: Some(OPERATOR.into()), ..Default::default() }, spec: None };
        for _ in 0..pairs {
            leases.create(&Default::default(), &lease).await?;
            leases.delete(OPERATOR, &Default::default()).await?;
        }
        Ok(())
    }

    /// Spares the next leader the wait for a dead one's Lease to run out.
    pub async fn expire_lease(&self, namespace: &str, name: &str) {
        let expired = json!({"spec": {"holderIdentity": "", "renewTime": "2000-01-01T00:00:00.000000Z"}});
        let leases = Api::<Lease>::namespaced(self.client.clone(), namespace);
        // Without this, the operator only waits longer.
        let _ = leases.patch(name, &Default::default(), &Patch::Merge(expired)).await;
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        let fork = self.fork.clone();
        tokio::spawn(async move { fork.end().await });
    }
}

impl Mirror {
    fn of(server: &Server, ignored: &[Ignored]) -> Self {
        let mut mirror = Self {
            state: EndState::default(),
            ignored: ignored.into(),
            resources: HashMap::new(),
            revision: 0,
            promise: None,
        };
        for storage in server.registry().catalog().resources().iter().filter_map(|resource| resource.storage()) {
            for object in storage.collection.cached().all(None) {
                mirror.put(server, storage.prefix(), object.key(), Some(&object.body()));
            }
        }
        mirror
    }

    /// Returns the revisions that changed anything that is compared.
    pub fn catch_up(&mut self, server: &Server) -> Vec<u64> {
        let versions = server.lab().map(|lab| lab.recording.changes_after(Revision(self.revision)));
        let changes = versions.into_iter().flatten().filter_map(|(Revision(revision), prefix, key, body)| {
            self.revision = revision;
            self.promise =
                self.promise.max(body.as_ref().and_then(|it| promised_retry(it.json(), Clock::real().now())));
            self.put(server, &prefix, &key, body.as_ref()).filter(|&matters| matters).map(|_| revision)
        });
        changes.collect()
    }

    pub fn ignores(&self, resource: &str) -> bool {
        self.ignored.iter().any(|ignored| ignored.covers(resource))
    }

    /// `None` for what the store holds beside the API's objects.
    fn put(&mut self, server: &Server, prefix: &str, key: &kelson_store::Key, body: Option<&Body>) -> Option<bool> {
        if !self.resources.contains_key(prefix) {
            let catalog = server.registry().catalog();
            let resource =
                catalog.resources().iter().find(|it| it.storage().is_some_and(|it| it.prefix() == prefix))?;
            self.resources.insert(prefix.to_owned(), resource.name.to_string());
        }
        let (resource, namespace, name) = (self.resources[prefix].clone(), key.namespace().into(), key.name().into());
        let key = Key { resource, namespace, name };
        let object = body.and_then(|body| Object::new(&key, body.parse().ok()?, &self.ignored));
        Some(self.state.put(key, object))
    }
}
