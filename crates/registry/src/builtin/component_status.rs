//! `componentstatuses`: the health of the store, under the name that clients know.

use async_trait::async_trait;
use kelson_catalog::{Api, Call, Endpoint, Result, Stored};
use kelson_store::Store;
use serde_json::json;

const STORE: &str = "etcd-0";

pub(super) struct ComponentStatuses(pub Store);

#[async_trait]
impl Endpoint for ComponentStatuses {
    async fn get(&self, _: &dyn Api, call: &Call) -> Result<Stored> {
        if call.name == STORE { Ok(store_status(&self.0, call).await) } else { Err(call.not_found()) }
    }

    async fn list(&self, _: &dyn Api, call: &Call) -> Result<Vec<Stored>> {
        Ok(vec![store_status(&self.0, call).await])
    }
}

async fn store_status(store: &Store, call: &Call) -> Stored {
    let health = match store.catch_up().await {
        Ok(_) => json!({"type": "Healthy", "status": "True", "message": "ok"}),
        Err(error) => json!({"type": "Healthy", "status": "False", "message": error.to_string()}),
    };
    call.form().detach(&json!({"metadata": {"name": STORE}, "conditions": [health]}))
}
