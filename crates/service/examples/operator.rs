//! An operator that keeps one Service in line with each parent object.
//!
//! The parents are ConfigMaps labelled `example.kelson.dev/expose`, whose `spec` key holds a Service spec as JSON:
//!
//! ```sh
//! cargo run -p kelson-service --example operator &
//! kubectl create configmap web --from-literal=spec='{"type": "LoadBalancer", "ports": [{"port": 80}]}'
//! kubectl label configmap web example.kelson.dev/expose=true
//! ```
//!
//! A larger operator would call `sync` from `kube::runtime::Controller`.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kelson_service::{Options, Outcome, reconcile_with};
use kube::api::{ListParams, ObjectMeta, WatchParams};
use kube::{Api, Client, Resource, ResourceExt};

const LABEL: &str = "example.kelson.dev/expose";
const RETRY: Duration = Duration::from_secs(10);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let client = Client::try_default().await?;
    let parents = Api::<ConfigMap>::default_namespaced(client.clone());
    let services = Api::<Service>::default_namespaced(client.clone());
    let (labelled, changes) = (ListParams::default().labels(LABEL), WatchParams::default().labels(LABEL));
    let mut being_deleted = HashMap::new();
    loop {
        let services_version = services.list_metadata(&labelled).await?.metadata.resource_version.unwrap_or_default();
        let listed = parents.list(&labelled).await?;
        let mut earlier = std::mem::take(&mut being_deleted);
        for parent in &listed {
            let name = parent.name_any();
            match sync(&client, parent, earlier.remove(&name)).await {
                Ok(old) => being_deleted.extend(old.map(|old| (name, old))),
                Err(error) => eprintln!("{name}: {error}"),
            }
        }
        // The end of a slow deletion is a change to a Service, so it wakes the loop too.
        let mut parent_changes =
            parents.watch(&changes, &listed.metadata.resource_version.unwrap_or_default()).await?.boxed();
        let mut service_changes = services.watch(&changes, &services_version).await?.boxed();
        tokio::select! {
            _ = parent_changes.next() => {}
            _ = service_changes.next() => {}
            () = tokio::time::sleep(RETRY) => {}
        }
    }
}

/// Brings the parent's Service in line. While an old Service is being deleted, returns it for the next call.
async fn sync(client: &Client, parent: &ConfigMap, old: Option<Service>) -> Result<Option<Service>, Box<dyn Error>> {
    let name = parent.name_any();
    let spec = parent.data.as_ref().and_then(|data| data.get("spec")).ok_or("the ConfigMap has no key \"spec\"")?;
    let desired = Service {
        metadata: ObjectMeta {
            name: Some(name.clone()),
            labels: Some([(LABEL.to_owned(), "true".to_owned())].into()),
            owner_references: parent.controller_owner_ref(&()).map(|owner| vec![owner]),
            ..ObjectMeta::default()
        },
        spec: Some(serde_json::from_str(spec)?),
        status: None,
    };
    let mut options = Options::default().recreate(true);
    if let Some(old) = old {
        options = options.replacing(old);
    }
    match reconcile_with(client, &desired, &options).await? {
        Outcome::Created { .. } => println!("{name}: created"),
        Outcome::Updated { changes, .. } => changes.iter().for_each(|change| println!("{name}: {change}")),
        Outcome::Recreated { .. } => println!("{name}: recreated"),
        Outcome::WaitingForDeletion { finalizers, old, .. } => {
            println!("{name}: waiting for {}", finalizers.join(", "));
            return Ok(Some(*old));
        }
        _ => {}
    }
    Ok(None)
}
