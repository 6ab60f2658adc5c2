//! What `--admission-control-config-file` tells the plugins.

use std::path::PathBuf;

use kelson_config::admission::Document;
use kelson_config::file::{self, at, require};
use kelson_config::kubeconfig::Keyring;
use serde::Deserialize;
use serde_json::Value;

use crate::event_rate_limit::{self, Limit};
use crate::image_policy::ImagePolicy;
use crate::limited_resources::{self, LimitedResource};
use crate::pod_node_selector::PodNodeSelector;
use crate::pod_security;
use crate::toleration_restriction::TolerationRestriction;

#[derive(Debug, Default)]
pub(crate) struct Configuration {
    pub event_limits: Vec<Limit>,
    pub image_policy: Option<ImagePolicy>,
    pub limited_resources: Vec<LimitedResource>,
    pub node_selectors: PodNodeSelector,
    pub pod_security: pod_security::Configuration,
    pub tolerations: TolerationRestriction,
    pub for_mutating_webhooks: Keyring,
    pub for_validating_webhooks: Keyring,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Extension {
    kube_config_file: Option<PathBuf>,
    static_manifests_dir: String,
}

impl Configuration {
    /// Whether the plugin has any use for its document.
    pub fn add(&mut self, Document { plugin, origin, tree }: Document) -> Result<bool, String> {
        let read = || {
            match plugin.as_str() {
                _ if tree.is_null() => {}
                "EventRateLimit" => self.event_limits = event_rate_limit::read_limits(tree)?,
                "ImagePolicyWebhook" => self.image_policy = Some(ImagePolicy::read(tree)?),
                "MutatingAdmissionWebhook" => self.for_mutating_webhooks = keyring(tree)?,
                "MutatingAdmissionPolicy" | "ValidatingAdmissionPolicy" => {
                    _ = extension(tree, &format!("{plugin}Configuration"))?
                }
                "PodNodeSelector" => self.node_selectors = PodNodeSelector::read(tree)?,
                "PodSecurity" => self.pod_security = pod_security::Configuration::read(tree)?,
                "PodTolerationRestriction" => self.tolerations = TolerationRestriction::read(tree)?,
                "ResourceQuota" => self.limited_resources = limited_resources::read(tree)?,
                "ValidatingAdmissionWebhook" => self.for_validating_webhooks = keyring(tree)?,
                _ => return Ok(false),
            }
            Ok::<_, String>(true)
        };
        read().map_err(at(origin))
    }
}

fn extension(tree: Value, kind: &str) -> Result<Extension, String> {
    let tree = match tree["kind"] == "WebhookAdmission" {
        true => file::of_kind(tree, "WebhookAdmission", &["apiserver.config.k8s.io/v1alpha1"]),
        false => file::of_kind(tree, kind, &["apiserver.config.k8s.io/v1"]),
    };
    let given: Extension = file::decode(tree?)?;
    let why = "kelson loads no policies or webhooks from files; create them through the API";
    require(given.static_manifests_dir.is_empty(), "staticManifestsDir", why).map(|()| given)
}

fn keyring(tree: Value) -> Result<Keyring, String> {
    let path =
        extension(tree, "WebhookAdmissionConfiguration")?.kube_config_file.filter(|it| !it.as_os_str().is_empty());
    let Some(path) = path else { return Ok(Keyring::default()) };
    require(path.is_absolute(), "kubeConfigFile", "must be an absolute path")?;
    Keyring::load(&path).map_err(at("kubeConfigFile"))
}
