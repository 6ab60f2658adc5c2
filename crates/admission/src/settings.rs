//! The plugins by name: their order, and which are on.

use std::collections::BTreeMap;
use std::sync::Arc;

use kelson_config::admission::Document;
use kelson_table::{Change, Profile};

use crate::configuration::Configuration;

/// Every plugin, in the order in which they run, and whether Kubernetes has it on by default.
const PLUGINS: &[(&str, bool)] = &[
    ("AlwaysAdmit", false),
    ("NamespaceAutoProvision", false),
    ("NamespaceLifecycle", true),
    ("NamespaceExists", false),
    ("LimitPodHardAntiAffinityTopology", false),
    ("LimitRanger", true),
    ("ServiceAccount", true),
    ("NodeRestriction", false),
    ("TaintNodesByCondition", true),
    ("AlwaysPullImages", false),
    ("ImagePolicyWebhook", false),
    ("PodSecurity", true),
    ("PodNodeSelector", false),
    ("Priority", true),
    ("DefaultTolerationSeconds", true),
    ("PodTolerationRestriction", false),
    ("EventRateLimit", false),
    ("ExtendedResourceToleration", false),
    ("DefaultStorageClass", true),
    ("StorageObjectInUseProtection", true),
    ("PodGroupProtection", true),
    ("OwnerReferencesPermissionEnforcement", false),
    ("PersistentVolumeClaimResize", true),
    ("RuntimeClass", true),
    ("CertificateApproval", true),
    ("CertificateSigning", true),
    ("ClusterTrustBundleAttest", true),
    ("CertificateSubjectRestriction", true),
    ("DefaultIngressClass", true),
    ("DenyServiceExternalIPs", false),
    ("PodTopologyLabels", true),
    ("PodGroupWorkloadExists", true),
    ("NodeDeclaredFeatureValidator", true),
    ("JobValidation", true),
    ("PodResizeValidator", true),
    ("MutatingAdmissionPolicy", true),
    ("MutatingAdmissionWebhook", true),
    ("ValidatingAdmissionPolicy", true),
    ("AuthorizationConditionsEnforcer", true),
    ("ValidatingAdmissionWebhook", true),
    ("ResourceQuota", true),
    ("AlwaysDeny", false),
];

/// The plugins that only some versions have: what brought each, and what removed it.
const LIFETIMES: &[(&str, Change, Option<Change>)] = &[
    ("NodeDeclaredFeatureValidator", Change::since("1.35"), None),
    ("JobValidation", Change::since("1.36"), Some(Change::since("1.37"))),
    ("PodGroupProtection", Change::since("1.36"), None),
    ("PodGroupWorkloadExists", Change::since("1.36"), Some(Change::since("1.37"))),
    ("PodResizeValidator", Change::since("1.36"), None),
    ("AuthorizationConditionsEnforcer", Change::since("1.38"), None),
];

#[derive(Clone, Debug)]
pub struct Settings {
    switched: BTreeMap<&'static str, bool>,
    pub(crate) configuration: Arc<Configuration>,
    /// How long a pod stays on a node that is not ready, unless it says otherwise.
    pub not_ready_toleration_seconds: i64,
    pub unreachable_toleration_seconds: i64,
    /// The pod network is known to enforce none.
    pub warns_of_network_policies: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            switched: BTreeMap::new(),
            configuration: Arc::default(),
            not_ready_toleration_seconds: 300,
            unreachable_toleration_seconds: 300,
            warns_of_network_policies: false,
        }
    }
}

impl Settings {
    /// Turns a plugin on or off. The error says what is wrong with the name.
    pub fn switch(&mut self, name: &str, on: bool) -> Result<(), String> {
        match PLUGINS.iter().find(|(known, _)| *known == name) {
            Some((name, _)) => _ = self.switched.insert(name, on),
            None => {
                let known: Vec<_> = PLUGINS.iter().map(|(name, _)| *name).collect();
                return Err(format!("there is no plugin {name:?}; there are {}", known.join(", ")));
            }
        }
        Ok(())
    }

    /// Call it once the plugins are switched. Returns the names of those whose document has no effect.
    pub fn configure(&mut self, documents: Vec<Document>) -> Result<Vec<String>, String> {
        let (mut configuration, mut unused) = (Configuration::default(), Vec::new());
        for (index, document) in documents.into_iter().enumerate() {
            let name = document.plugin.clone();
            if PLUGINS.iter().all(|(known, _)| *known != name) {
                return Err(format!("plugins[{index}].name: there is no plugin {name:?}"));
            }
            if !self.is_enabled(&name) || !configuration.add(document)? {
                unused.push(name);
            }
        }
        let lacking = [
            ("EventRateLimit", configuration.event_limits.is_empty()),
            ("ImagePolicyWebhook", configuration.image_policy.is_none()),
        ];
        if let Some((name, _)) = lacking.iter().find(|(name, is_lacking)| *is_lacking && self.is_enabled(name)) {
            return Err(format!("the plugin {name} is enabled, and needs a configuration"));
        }
        self.configuration = Arc::new(configuration);
        Ok(unused)
    }

    /// Refuses a plugin that was switched, but that the cluster's version does not have.
    pub fn check(&self, profile: Profile) -> Result<(), String> {
        let absent = self.switched.keys().find(|name| !exists(name, profile));
        absent.map_or(Ok(()), |name| Err(format!("Kubernetes {} has no admission plugin {name}", profile.version())))
    }

    pub fn is_enabled(&self, name: &str) -> bool {
        self.switched.get(name).copied().unwrap_or_else(|| PLUGINS.contains(&(name, true)))
    }

    /// In the order in which they run.
    pub fn enabled(&self, profile: Profile) -> impl Iterator<Item = &'static str> {
        PLUGINS.iter().map(|(name, _)| *name).filter(move |name| self.is_enabled(name) && exists(name, profile))
    }
}

fn exists(name: &str, profile: Profile) -> bool {
    let lifetime = LIFETIMES.iter().find(|(known, ..)| *known == name);
    lifetime.is_none_or(|(_, added, removed)| profile.has(*added) && !removed.is_some_and(|it| profile.has(it)))
}

#[cfg(test)]
mod tests {
    use super::{Profile, Settings};

    #[test]
    fn a_plugin_can_be_named_only_in_the_versions_that_have_it() {
        let mut settings = Settings::default();
        settings.switch("JobValidation", false).unwrap();
        let accepts = |version: &str| settings.check(Profile::of(version.parse().unwrap())).is_ok();
        assert_eq!(["1.35", "1.36", "1.37"].map(accepts), [false, true, false]);
    }

    #[test]
    fn only_a_plugin_that_exists_can_be_turned_on() {
        let mut settings = Settings::default();
        assert_eq!(settings.switch("AlwaysPullImages", true), Ok(()));
        assert_eq!(settings.switch("ServiceAccount", false), Ok(()));
        assert!(settings.is_enabled("AlwaysPullImages") && !settings.is_enabled("ServiceAccount"));
        assert_eq!(settings.switch("EventRateLimit", true), Ok(()));
        assert!(settings.configure(Vec::new()).unwrap_err().contains("needs a configuration"));
        assert!(settings.switch("serviceaccount", false).unwrap_err().contains("there is no plugin"));
    }
}
