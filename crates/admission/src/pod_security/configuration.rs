//! The standards of a namespace that has no labels, and who is held to none.

use kelson_config::file::{self, at, require};
use kelson_meta::names;
use serde::Deserialize;
use serde_json::Value;

use super::policy::{Policy, Standard};

const VERSIONS: &[&str] = &[
    "pod-security.admission.config.k8s.io/v1",
    "pod-security.admission.config.k8s.io/v1beta1",
    "pod-security.admission.config.k8s.io/v1alpha1",
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Configuration {
    pub(super) defaults: Policy,
    pub(super) exemptions: Exemptions,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Exemptions {
    pub usernames: Vec<String>,
    pub namespaces: Vec<String>,
    pub runtime_classes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    defaults: Defaults,
    exemptions: Exemptions,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Defaults {
    enforce: String,
    enforce_version: String,
    audit: String,
    audit_version: String,
    warn: String,
    warn_version: String,
}

impl Configuration {
    pub fn read(tree: Value) -> Result<Self, String> {
        let File { defaults: given, exemptions } =
            file::decode(file::of_kind(tree, "PodSecurityConfiguration", VERSIONS)?)?;
        let standard = |mode: &str, level: &str, version: &str| {
            let mut standard = Standard::default();
            if !level.is_empty() {
                standard.level = level.parse().map_err(at(format_args!("defaults.{mode}")))?;
            }
            if !version.is_empty() {
                standard.minor = Standard::parse_minor(version).map_err(at(format_args!("defaults.{mode}-version")))?;
            }
            Ok::<_, String>(standard)
        };
        let defaults = Policy {
            enforce: standard("enforce", &given.enforce, &given.enforce_version)?,
            audit: standard("audit", &given.audit, &given.audit_version)?,
            warn: standard("warn", &given.warn, &given.warn_version)?,
        };
        let lists: [(_, _, names::Rule); 3] = [
            (
                "usernames",
                &exemptions.usernames,
                |name| if name.is_empty() { Err("must not be empty") } else { Ok(()) },
            ),
            ("namespaces", &exemptions.namespaces, names::dns_label),
            ("runtimeClasses", &exemptions.runtime_classes, names::dns_subdomain),
        ];
        for (field, list, rule) in lists {
            for (index, name) in list.iter().enumerate() {
                let field = format!("exemptions.{field}[{index}]");
                rule(name).map_err(at(&field))?;
                require(!list[..index].contains(name), field, "an earlier entry is the same")?;
            }
        }
        Ok(Self { defaults, exemptions })
    }
}
