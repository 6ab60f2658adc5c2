//! The plugins by name: their order, and which are on.

use std::collections::BTreeSet;

/// Every plugin, in the order in which they run, and whether Kubernetes has it on by default.
const PLUGINS: &[(&str, bool)] = &[
    ("AlwaysAdmit", false),
    ("NamespaceLifecycle", true),
    ("LimitPodHardAntiAffinityTopology", false),
    ("LimitRanger", true),
    ("ServiceAccount", true),
    ("NodeRestriction", false),
    ("TaintNodesByCondition", true),
    ("AlwaysPullImages", false),
    ("PodSecurity", true),
    ("Priority", true),
    ("DefaultTolerationSeconds", true),
    ("ExtendedResourceToleration", false),
    ("DefaultStorageClass", true),
    ("StorageObjectInUseProtection", true),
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
    ("MutatingAdmissionPolicy", true),
    ("MutatingAdmissionWebhook", true),
    ("ValidatingAdmissionPolicy", true),
    ("ValidatingAdmissionWebhook", true),
    ("ResourceQuota", true),
    ("AlwaysDeny", false),
];

/// Kubernetes has these too, all off by default.
const UNSUPPORTED: &[&str] = &[
    "EventRateLimit",
    "ImagePolicyWebhook",
    "NamespaceAutoProvision",
    "NamespaceExists",
    "PodNodeSelector",
    "PodTolerationRestriction",
];

#[derive(Clone, Debug)]
pub struct Settings {
    enabled: BTreeSet<&'static str>,
    /// How long a pod stays on a node that is not ready, unless it says otherwise.
    pub not_ready_toleration_seconds: i64,
    pub unreachable_toleration_seconds: i64,
}

impl Default for Settings {
    fn default() -> Self {
        let enabled = PLUGINS.iter().filter(|(_, on)| *on).map(|(name, _)| *name).collect();
        Self { enabled, not_ready_toleration_seconds: 300, unreachable_toleration_seconds: 300 }
    }
}

impl Settings {
    /// Turns a plugin on or off. The error says what is wrong with the name.
    pub fn switch(&mut self, name: &str, on: bool) -> Result<(), String> {
        match PLUGINS.iter().find(|(known, _)| *known == name) {
            Some((name, _)) if on => _ = self.enabled.insert(name),
            Some((name, _)) => _ = self.enabled.remove(name),
            None if UNSUPPORTED.contains(&name) && on => return Err(format!("kelson does not have the plugin {name}")),
            None if UNSUPPORTED.contains(&name) => {}
            None => {
                let known: Vec<_> = PLUGINS.iter().map(|(name, _)| *name).collect();
                return Err(format!("there is no plugin {name:?}; there are {}", known.join(", ")));
            }
        }
        Ok(())
    }

    pub fn is_enabled(&self, name: &str) -> bool {
        self.enabled.contains(name)
    }

    /// In the order in which they run.
    pub fn enabled(&self) -> impl Iterator<Item = &'static str> {
        PLUGINS.iter().map(|(name, _)| *name).filter(|name| self.is_enabled(name))
    }
}

#[cfg(test)]
mod tests {
    use super::Settings;

    #[test]
    fn only_a_plugin_that_exists_can_be_turned_on() {
        let mut settings = Settings::default();
        assert_eq!(settings.switch("AlwaysPullImages", true), Ok(()));
        assert_eq!(settings.switch("ServiceAccount", false), Ok(()));
        assert!(settings.is_enabled("AlwaysPullImages") && !settings.is_enabled("ServiceAccount"));
        assert_eq!(settings.switch("EventRateLimit", false), Ok(()));
        assert!(settings.switch("EventRateLimit", true).unwrap_err().contains("does not have"));
        assert!(settings.switch("serviceaccount", false).unwrap_err().contains("there is no plugin"));
    }
}
