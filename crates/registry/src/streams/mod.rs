//! Logs, exec, attach, port forwarding and proxies: whether a connection may be made, and where it leads.

mod kubelet;
mod options;
mod proxy;

use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_types::Json;

pub use self::kubelet::{ADDRESS_TYPES, IdentitySource, KubeletSettings};
pub(crate) use self::options::Options;
use crate::admission::{Operation, Request};
use crate::outbound::Client;
use crate::{Call, Registry, Result, catalog};

/// Where to send a request.
pub struct Destination {
    pub client: Client,
    /// Not yet percent-encoded.
    pub path: String,
    /// The parameters for a kubelet. A proxy passes on the caller's own.
    pub query: Vec<(&'static str, String)>,
}

impl Destination {
    pub fn has(&self, parameter: &str) -> bool {
        self.query.iter().any(|(name, _)| *name == parameter)
    }
}

impl Registry {
    /// Where a pod's log is. A pod that is on no node has none.
    pub async fn locate_log(&self, call: &Call, query: &str) -> Result<Option<Destination>> {
        let options = options::for_log(call, query)?;
        self.catch_up("").await?;
        self.log_on_kubelet(call, options)
    }

    /// Admits a connection and finds its far end. `path` is what follows `/proxy` in the URL.
    pub async fn connect(&self, call: &Call, query: &str, path: &str) -> Result<Destination> {
        let mut options: Box<dyn Object> = Box::new(Options::parse(call, query, path)?);
        let request = Request { registry: self, call, operation: Operation::Connect, name: &call.name, old: None };
        self.admission.mutate(&request, Some(&mut options)).await?;
        self.admission.validate(&request, Some(&*options)).await?;
        self.catch_up("").await?;
        let options = options.tree();
        match call.subresource_name() {
            "proxy" => self.proxy_to(call, options["path"].as_str().unwrap_or_default()).await,
            "portforward" => self.ports_on_kubelet(call, Json::from_value(options)),
            // The options of attach are those of exec, without a command.
            _ => self.process_on_kubelet(call, Json::from_value(options)),
        }
    }

    /// An object of the core group.
    fn core<T: Json>(&self, plural: &str, namespace: &str, name: &str) -> Result<T> {
        let stored = catalog::collection(&self.store, "", plural).get(&kelson_store::Key::new(namespace, name));
        let stored = stored.ok_or_else(|| ApiError::not_found(&kelson_meta::GroupResource::new("", plural), name))?;
        catalog::tree_of(&stored).map(T::from_value)
    }

    fn refuse_simulated(&self, node: &str) -> Result<()> {
        let stored = catalog::collection(&self.store, "", "nodes").get(&kelson_store::Key::new("", node));
        if stored.as_ref().is_some_and(crate::outbound::is_simulated) {
            let why = format!("the node {node} is simulated: nothing runs on it, so there is nothing to connect to");
            return Err(ApiError::bad_request(why));
        }
        Ok(())
    }
}
