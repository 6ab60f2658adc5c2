//! `componentstatuses`: the health of the store, under the name that clients know.

use async_trait::async_trait;
use serde_json::json;

use crate::{Call, Endpoint, Registry, Result, Stored};

const STORE: &str = "etcd-0";

pub(crate) struct ComponentStatuses;

#[async_trait]
impl Endpoint for ComponentStatuses {
    async fn get(&self, registry: &Registry, call: &Call) -> Result<Stored> {
        if call.name == STORE { Ok(store_status(registry, call).await) } else { Err(call.not_found()) }
    }

    async fn list(&self, registry: &Registry, call: &Call) -> Result<Vec<Stored>> {
        Ok(vec![store_status(registry, call).await])
    }
}

async fn store_status(registry: &Registry, call: &Call) -> Stored {
    let health = match registry.store.confirm_current().await {
        Ok(_) => json!({"type": "Healthy", "status": "True", "message": "ok"}),
        Err(error) => json!({"type": "Healthy", "status": "False", "message": error.to_string()}),
    };
    call.form().detach(&json!({"metadata": {"name": STORE}, "conditions": [health]}))
}
