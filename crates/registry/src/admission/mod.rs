//! Admission: the plugins that may change or refuse a write after it is authorized.

mod conditions;
mod default_classes;
mod limit_ranger;
mod lookup;
mod matching;
mod namespace_lifecycle;
mod node_taint;
mod optional;
mod owner_permissions;
mod pod_security;
mod policies;
mod priority;
mod resource_quota;
mod review;
mod runtime_class;
mod safeguards;
mod service_account;
mod settings;
mod tolerations;
mod volumes;
mod webhooks;

use async_trait::async_trait;
use kelson_kinds::Object;
use kelson_meta::ApiError;
use kelson_store::Store;
use kelson_types::meta::v1::DeleteOptions;
use serde_json::Value;

pub(crate) use lookup::Lookup;
pub(crate) use namespace_lifecycle::NamespaceLifecycle;
pub(crate) use resource_quota::{Charges, Quotas};
pub use settings::Settings;

use crate::{Call, Config, Registry, Result, access};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation<'a> {
    Create,
    Update,
    Delete(&'a DeleteOptions),
    /// A stream, such as exec.
    Connect,
}

/// A write that is being admitted. A patch or an apply shows as the create or update that it amounts to.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub registry: &'a Registry,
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

    /// Turns a tree that a webhook has changed back into an object: pruned, defaulted, and confined once more to what
    /// this write may change.
    pub fn readmit(&self, tree: Value) -> Result<Box<dyn Object>> {
        match self.operation {
            Operation::Connect => crate::streams::Options::patched(self.call, tree),
            _ => self.registry.redraft(self.call, tree, self.old),
        }
    }
}

fn typed<T: Object>(object: Option<&dyn Object>) -> Option<&T> {
    object?.downcast_ref()
}

fn typed_mut<T: Object>(object: Option<&mut Box<dyn Object>>) -> Option<&mut T> {
    object?.downcast_mut()
}

/// A write that loses a race is admitted again, so a plugin may be called several times for one request.
#[async_trait]
pub trait Plugin: Send + Sync {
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

    /// Whether it mutates by calling other programs, and so decides for itself when to do so again.
    fn calls_out(&self) -> bool {
        false
    }
}

/// The enabled plugins, in the order in which they run.
pub(crate) struct Chain {
    /// Kept apart because it also guards the commit.
    pub lifecycle: Option<NamespaceLifecycle>,
    /// Kept apart because its charges are part of the commit.
    pub quotas: Option<Quotas>,
    plugins: Vec<Box<dyn Plugin>>,
}

impl Chain {
    pub fn new(store: &Store, config: &Config) -> Self {
        let settings = &config.admission;
        let safeguards: [Box<dyn Plugin>; _] = [
            Box::new(access::EscalationGuard),
            Box::new(safeguards::SystemPriorities),
            Box::new(safeguards::DeviceAdminAccess),
        ];
        let enabled = settings.enabled().filter_map(|name| settings::build(name, store, config));
        Self {
            lifecycle: settings.is_enabled("NamespaceLifecycle").then(|| NamespaceLifecycle::new(store)),
            quotas: settings.is_enabled("ResourceQuota").then(|| Quotas::new(store)),
            plugins: safeguards.into_iter().chain(enabled).collect(),
        }
    }

    pub async fn mutate(&self, request: &Request<'_>, mut object: Option<&mut Box<dyn Object>>) -> Result<()> {
        if let Some(lifecycle) = self.lifecycle.as_ref().filter(|_| request.call.needs_admission) {
            lifecycle.admit(request).await?;
        }
        for plugin in self.interested_in(request) {
            plugin.mutate(request, object.as_deref_mut()).await?;
        }
        Ok(())
    }

    /// Runs the built-in mutations once more, over what a webhook has changed.
    async fn mutate_again(&self, request: &Request<'_>, object: &mut Box<dyn Object>) -> Result<()> {
        for plugin in self.interested_in(request).filter(|plugin| !plugin.calls_out()) {
            plugin.mutate(request, Some(object)).await?;
        }
        Ok(())
    }

    pub async fn validate(&self, request: &Request<'_>, object: Option<&dyn Object>) -> Result<()> {
        for plugin in self.interested_in(request) {
            plugin.validate(request, object).await?;
        }
        Ok(())
    }

    fn interested_in<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = &'a dyn Plugin> + Send {
        self.plugins.iter().map(Box::as_ref).filter(|plugin| request.call.needs_admission && plugin.handles(request))
    }
}
