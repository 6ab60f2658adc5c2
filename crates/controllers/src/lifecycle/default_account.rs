//! Gives each namespace a `default` ServiceAccount.

use async_trait::async_trait;
use serde_json::json;

use crate::{
    Config,
    objects::{Namespace, ServiceAccount},
    runtime::{Cache, Controller, Key, Result, Setup},
};

const NAME: &str = "default";

struct DefaultAccounts {
    namespaces: Cache<Namespace>,
    accounts: Cache<ServiceAccount>,
}

pub fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (namespaces, accounts, queue) = (setup.watch(), setup.watch::<ServiceAccount>(), setup.queue());
    namespaces.wakes(&queue);
    accounts.on_change(move |change| {
        if change.new.is_none() && change.key.name() == NAME {
            queue.add(Key::cluster(change.key.namespace()));
        }
    });
    Box::new(DefaultAccounts { namespaces, accounts })
}

#[async_trait]
impl Controller for DefaultAccounts {
    async fn reconcile(&self, namespace: &Key) -> Result {
        let open = self.namespaces.get(namespace).is_some_and(|namespace| !namespace.metadata.is_deleting());
        if open && self.accounts.get(&Key::new(namespace.name(), NAME)).is_none() {
            self.accounts.create(namespace.name(), json!({"metadata": {"name": NAME}})).await?;
        }
        Ok(())
    }
}
