//! What a plugin is, and what it is shown.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use kelson_access::Authorizers;
use kelson_catalog::{Call, Result, SharedCatalog};
use kelson_clock::Random;
use kelson_meta::ApiError;
use kelson_object::Object;
use kelson_outbound::Outbound;
use kelson_store::Store;
use kelson_verbs::{Drafter, Operation, Verbs};

use crate::configuration::Configuration;
use crate::metrics::WebhookMetrics;

/// What plugins may consult. They read the store's cache.
pub(crate) struct Cluster {
    pub profile: kelson_table::Profile,
    pub store: Store,
    pub catalog: SharedCatalog,
    pub authorizer: Arc<Authorizers>,
    pub outbound: Outbound,
    pub random: Random,
    pub metrics: WebhookMetrics,
    pub configuration: Arc<Configuration>,
    /// For the one plugin that writes.
    pub verbs: Weak<Verbs>,
}

/// A write that is being admitted. A patch or an apply shows as the create or update that it amounts to.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub cluster: &'a Cluster,
    pub plugins: &'a [Box<dyn Plugin>],
    pub drafter: &'a Drafter,
    pub call: &'a Call,
    pub operation: Operation<'a>,
    /// Empty while a name is still to be generated.
    pub name: &'a str,
    /// The live object, for an update or a delete.
    pub old: Option<&'a dyn Object>,
}

impl Request<'_> {
    /// Whether this is about the given built-in resource itself, and not one of its subresources.
    pub fn is_for(&self, group: &str, plural: &str) -> bool {
        self.call.subresource.is_none() && self.call.resource.is(group, plural)
    }

    pub fn is_for_part(&self, group: &str, plural: &str, subresource: &str) -> bool {
        self.call.subresource_name() == subresource && self.call.resource.is(group, plural)
    }

    pub fn creates(&self, group: &str, plural: &str) -> bool {
        self.operation == Operation::Create && self.is_for(group, plural)
    }

    /// The 403 for an object, under its prefix if its name is still to be generated.
    pub fn refusal(&self, object: &dyn Object, why: impl std::fmt::Display) -> ApiError {
        let name = if self.name.is_empty() { &object.meta().generate_name } else { self.name };
        ApiError::forbidden(&self.call.resource.name, name, why)
    }

    /// The plugins that have a say, in their order.
    pub fn interested(&self) -> impl Iterator<Item = &dyn Plugin> + Send {
        self.plugins.iter().map(Box::as_ref).filter(|plugin| self.call.needs_admission && plugin.handles(self))
    }
}

pub(crate) fn typed<T: Object>(object: Option<&dyn Object>) -> Option<&T> {
    object?.downcast_ref()
}

pub(crate) fn typed_mut<T: Object>(object: Option<&mut Box<dyn Object>>) -> Option<&mut T> {
    object?.downcast_mut()
}

/// A write that loses a race is admitted again, so a plugin may be called several times for one request.
#[async_trait]
pub(crate) trait Plugin: Send + Sync {
    /// A quick test, so that the many requests that a plugin has no interest in cost nothing more.
    fn handles(&self, request: &Request) -> bool;

    /// The object is absent for a delete.
    async fn mutate(&self, _request: &Request<'_>, _object: Option<&mut Box<dyn Object>>) -> Result<()> {
        Ok(())
    }

    /// Runs when the object is final and valid. The object is absent for a delete.
    async fn validate(&self, _request: &Request<'_>, _object: Option<&dyn Object>) -> Result<()> {
        Ok(())
    }
}
