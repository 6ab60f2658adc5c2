//! Keeps objects out of namespaces that are missing or on their way out, and keeps the system's namespaces.

use kelson_catalog::{Call, Result, Stored, api_error};
use kelson_meta::{ApiError, GroupResource};
use kelson_store::{Collection, Expect, Freshness, Key, Store, Write};
use kelson_verbs::Operation;

use crate::plugin::Request;

const PERMANENT: &[&str] = &["default", "kube-public", "kube-system"];

pub(crate) struct NamespaceLifecycle {
    namespaces: Collection,
}

impl NamespaceLifecycle {
    pub fn new(store: &Store) -> Self {
        Self { namespaces: kelson_catalog::collection(store, "", "namespaces") }
    }

    pub async fn admit(&self, request: &Request<'_>) -> Result<()> {
        let call = request.call;
        let is_delete = matches!(request.operation, Operation::Delete(_));
        if is_delete && request.is_for("", "namespaces") && PERMANENT.contains(&request.name) {
            return Err(ApiError::forbidden(&call.resource.name, request.name, "this namespace may not be deleted"));
        }
        // A review must not tell whether a namespace exists.
        if is_delete || !call.resource.namespaced || request.is_for("authorization.k8s.io", "localsubjectaccessreviews")
        {
            return Ok(());
        }
        let freshness = match self.find(call, Freshness::CACHED) {
            Ok(_) => Freshness::CACHED,
            // Another server may have created it a moment ago.
            Err(_) => request.cluster.store.catch_up().await.map_err(api_error)?,
        };
        match request.operation {
            Operation::Create => self.find_active(call, request.name, freshness).map(drop),
            _ => self.find(call, freshness).map(drop),
        }
    }

    /// Fails a create's commit if the namespace changed since it was last seen active, so that nothing can slip into
    /// a namespace that has already been emptied.
    pub fn guard(&self, call: &Call, name: &str) -> Result<Write> {
        let namespace = self.find_active(call, name, Freshness::CACHED)?;
        Ok(Write::check(&self.namespaces, namespace.key().clone(), Expect::At(namespace.revision())))
    }

    fn find(&self, call: &Call, freshness: Freshness) -> Result<Stored> {
        let missing = || ApiError::not_found(&GroupResource::new("", "namespaces"), &call.namespace);
        self.namespaces.read(freshness).get(&Key::new("", &call.namespace)).ok_or_else(missing)
    }

    fn find_active(&self, call: &Call, name: &str, freshness: Freshness) -> Result<Stored> {
        let namespace = self.find(call, freshness)?;
        if namespace.field("status.phase") != Some("Terminating") {
            return Ok(namespace);
        }
        let why =
            format!("unable to create new content in namespace {} because it is being terminated", call.namespace);
        let cause = format!("namespace {} is being terminated", call.namespace);
        Err(ApiError::forbidden(&call.resource.name, name, why).with_cause(
            "NamespaceTerminating",
            "metadata.namespace",
            cause,
        ))
    }
}
