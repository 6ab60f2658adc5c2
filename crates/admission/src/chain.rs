//! The enabled plugins, in the order in which they run.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use kelson_access::Authorizers;
use kelson_catalog::{Call, Result, SharedCatalog};
use kelson_clock::Random;
use kelson_object::Object;
use kelson_outbound::Outbound;
use kelson_store::{Store, Write};
use kelson_table::{Gate, Profile};
use kelson_verbs::{Admission, Charges, Proposal, Verbs};

use crate::metrics::WebhookMetrics;
use crate::namespace_lifecycle::NamespaceLifecycle;
use crate::plugin::{Cluster, Plugin, Request};
use crate::reinvocation::{self, Dispatcher};
use crate::resource_quota::Quotas;
use crate::settings::Settings;
use crate::{
    certificates, default_classes, escalation, event_rate_limit, limit_ranger, namespaces, node_restriction,
    node_taint, optional, owner_permissions, pod_resize, pod_security, pod_topology, policies, priority, runtime_class,
    safeguards, service_account, tolerations, volumes, webhooks,
};

pub struct Chain {
    cluster: Cluster,
    /// Whether a missing namespace is made, which comes before all else.
    provides_namespaces: bool,
    /// Kept apart because it also guards the commit.
    lifecycle: Option<NamespaceLifecycle>,
    /// Kept apart because its charges are part of the commit.
    quotas: Option<Quotas>,
    plugins: Vec<Box<dyn Plugin>>,
    dispatchers: Vec<Box<dyn Dispatcher>>,
}

impl Chain {
    #[expect(clippy::too_many_arguments, reason = "each is a part of the cluster that some plugin reads")]
    pub fn new(
        profile: Profile,
        settings: &Settings,
        store: &Store,
        catalog: &SharedCatalog,
        authorizer: &Arc<Authorizers>,
        outbound: &Outbound,
        random: &Random,
        metrics: &mut prometheus_client::registry::Registry,
    ) -> Self {
        let safeguards: [Box<dyn Plugin>; _] = [
            Box::new(escalation::EscalationGuard),
            Box::new(safeguards::SystemPriorities),
            Box::new(safeguards::DeviceAdminAccess),
            Box::new(certificates::PodCertificateSigning),
        ];
        let enabled = settings.enabled(profile).filter_map(|name| build(name, profile, store, settings));
        Self {
            cluster: Cluster {
                profile,
                store: store.clone(),
                catalog: catalog.clone(),
                authorizer: authorizer.clone(),
                outbound: outbound.clone(),
                random: random.clone(),
                metrics: WebhookMetrics::register(metrics),
                configuration: settings.configuration.clone(),
                verbs: Weak::new(),
            },
            provides_namespaces: settings.is_enabled("NamespaceAutoProvision"),
            lifecycle: settings.is_enabled("NamespaceLifecycle").then(|| NamespaceLifecycle::new(store)),
            quotas: settings
                .is_enabled("ResourceQuota")
                .then(|| Quotas::new(store, profile, &settings.configuration.limited_resources)),
            plugins: safeguards.into_iter().chain(enabled).chain(crate::network_policies::warning(settings)).collect(),
            dispatchers: settings.enabled(profile).filter_map(|name| build_dispatcher(name, profile, store)).collect(),
        }
    }

    pub fn writing_through(mut self, verbs: Weak<Verbs>) -> Self {
        self.cluster.verbs = verbs;
        self
    }

    fn request<'a>(&'a self, proposal: &Proposal<'a>) -> Request<'a> {
        let Proposal { drafter, call, operation, name, old } = *proposal;
        Request { cluster: &self.cluster, plugins: &self.plugins, drafter, call, operation, name, old }
    }
}

#[async_trait]
impl Admission for Chain {
    async fn mutate(&self, proposal: &Proposal<'_>, object: Option<&mut Box<dyn Object>>) -> Result<()> {
        let request = self.request(proposal);
        if self.provides_namespaces && request.call.needs_admission {
            Box::pin(namespaces::provide(&request)).await?;
        }
        if let Some(lifecycle) = self.lifecycle.as_ref().filter(|_| request.call.needs_admission) {
            lifecycle.admit(&request).await?;
        }
        reinvocation::mutate(&request, &self.dispatchers, object).await
    }

    async fn validate(&self, proposal: &Proposal<'_>, object: Option<&dyn Object>) -> Result<()> {
        let request = self.request(proposal);
        for plugin in request.interested() {
            plugin.validate(&request, object).await?;
        }
        Ok(())
    }

    fn namespace_guard(&self, call: &Call, name: &str) -> Result<Option<Write>> {
        self.lifecycle.as_ref().map(|lifecycle| lifecycle.guard(call, name)).transpose()
    }

    fn check_quotas(&self, call: &Call, object: &dyn Object, old: Option<&dyn Object>) -> Result<()> {
        self.quotas.as_ref().map_or(Ok(()), |quotas| quotas.check(call, object, old))
    }

    async fn charge<'a>(&'a self, call: &Call, object: &dyn Object, old: Option<&dyn Object>) -> Result<Charges<'a>> {
        match &self.quotas {
            Some(quotas) => quotas.charge(call, object, old).await,
            None => Ok(Charges::default()),
        }
    }
}

/// Gives nothing for the plugins that the chain holds apart, and for those whose feature is off.
fn build(name: &str, profile: Profile, store: &Store, settings: &Settings) -> Option<Box<dyn Plugin>> {
    let configuration = &*settings.configuration;
    Some(match name {
        "AlwaysDeny" => Box::new(optional::AlwaysDeny),
        "AlwaysPullImages" => Box::new(optional::AlwaysPullImages),
        "CertificateApproval" => Box::new(certificates::CertificateApproval),
        "CertificateSigning" => Box::new(certificates::CertificateSigning),
        "CertificateSubjectRestriction" => Box::new(certificates::CertificateSubjectRestriction),
        "ClusterTrustBundleAttest" => Box::new(certificates::ClusterTrustBundleAttest),
        "DefaultIngressClass" => Box::new(default_classes::DefaultIngressClass),
        "DefaultStorageClass" => Box::new(default_classes::DefaultStorageClass),
        "DefaultTolerationSeconds" => Box::new(tolerations::DefaultSeconds::new(settings)),
        "DenyServiceExternalIPs" => Box::new(optional::DenyExternalIps),
        "EventRateLimit" => Box::new(event_rate_limit::EventRateLimit::new(&configuration.event_limits)),
        "ExtendedResourceToleration" => Box::new(tolerations::ExtendedResources),
        "ImagePolicyWebhook" => Box::new(configuration.image_policy.clone()?),
        "LimitPodHardAntiAffinityTopology" => Box::new(optional::HostAntiAffinityOnly),
        "LimitRanger" => Box::new(limit_ranger::LimitRanger::new(store)),
        "NamespaceExists" => Box::new(namespaces::NamespaceExists),
        "NodeDeclaredFeatureValidator" if profile.is_on(Gate::NodeDeclaredFeatures) => {
            Box::new(pod_resize::NodeDeclaredFeatures)
        }
        "NodeRestriction" => Box::new(node_restriction::NodeRestriction),
        "OwnerReferencesPermissionEnforcement" => Box::new(owner_permissions::OwnerPermissions),
        "PersistentVolumeClaimResize" => Box::new(volumes::PersistentVolumeClaimResize),
        "PodNodeSelector" => Box::new(configuration.node_selectors.clone()),
        "PodResizeValidator" => Box::new(pod_resize::PodResize),
        "PodSecurity" => Box::new(pod_security::PodSecurity::new(store)),
        "PodTolerationRestriction" => Box::new(configuration.tolerations.clone()),
        "PodTopologyLabels" if profile.is_on(Gate::PodTopologyLabelsAdmission) => {
            Box::new(pod_topology::PodTopologyLabels::new(store))
        }
        "Priority" => Box::new(priority::Priority::new(store)),
        "RuntimeClass" => Box::new(runtime_class::RuntimeClasses::new(store)),
        "ServiceAccount" => Box::new(service_account::ServiceAccounts::new(store)),
        "StorageObjectInUseProtection" => Box::new(volumes::StorageObjectInUseProtection),
        "TaintNodesByCondition" => Box::new(node_taint::TaintNodesByCondition),
        "ValidatingAdmissionPolicy" => Box::new(policies::Validating::new(store)),
        "ValidatingAdmissionWebhook" => Box::new(webhooks::Validating::new(store)),
        _ => return None,
    })
}

fn build_dispatcher(name: &str, profile: Profile, store: &Store) -> Option<Box<dyn Dispatcher>> {
    Some(match name {
        "MutatingAdmissionPolicy" if profile.is_on(Gate::MutatingAdmissionPolicy) => {
            Box::new(policies::Mutating::new(store))
        }
        "MutatingAdmissionWebhook" => Box::new(webhooks::Mutating::new(store)),
        _ => return None,
    })
}
