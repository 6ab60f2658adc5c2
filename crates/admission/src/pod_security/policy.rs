//! The labels with which a namespace chooses its standards.

use std::fmt;

use kelson_meta::{FieldErrors, FieldPath};

const LATEST: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Privileged,
    Baseline,
    Restricted,
}

const LEVELS: [(&str, Level); 3] =
    [("privileged", Level::Privileged), ("baseline", Level::Baseline), ("restricted", Level::Restricted)];

/// A level as some release of Kubernetes defined it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Standard {
    pub level: Level,
    pub minor: u32,
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let level = LEVELS.iter().find(|(_, level)| *level == self.level).map_or("", |(name, _)| name);
        match self.minor {
            LATEST => write!(f, "{level}:latest"),
            minor => write!(f, "{level}:v1.{minor}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub enforce: Standard,
    pub warn: Standard,
    pub audit: Standard,
}

impl Policy {
    /// An enforced level that cannot be read counts as the strictest.
    pub fn from_labels<'a>(label: impl Fn(&str) -> Option<&'a str>) -> (Self, FieldErrors) {
        let mut errors = FieldErrors::default();
        let path = FieldPath::new("metadata.labels");
        let mut read = |level_key: &str, version_key: &str, unreadable: Level| {
            let level = label(level_key).map(|text| {
                LEVELS.iter().find(|(name, _)| *name == text).map(|(_, level)| *level).unwrap_or_else(|| {
                    errors.invalid(&path.key(level_key), text, "must be one of privileged, baseline, restricted");
                    unreadable
                })
            });
            let minor = label(version_key).map(|text| {
                parse_minor(text).unwrap_or_else(|| {
                    errors.invalid(&path.key(version_key), text, "must be latest, or a release such as v1.34");
                    LATEST
                })
            });
            (level, minor)
        };
        let enforce =
            read("pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/enforce-version", Level::Restricted);
        let warn =
            read("pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/warn-version", Level::Privileged);
        let audit =
            read("pod-security.kubernetes.io/audit", "pod-security.kubernetes.io/audit-version", Level::Privileged);

        let enforce = Standard { level: enforce.0.unwrap_or(Level::Privileged), minor: enforce.1.unwrap_or(LATEST) };
        // Without a level of its own, warn follows enforce, so that a workload is told before its pods are refused.
        let warn = match warn {
            (Some(level), minor) => Standard { level, minor: minor.unwrap_or(LATEST) },
            (None, minor) => Standard { minor: minor.unwrap_or(enforce.minor), ..enforce },
        };
        let audit = Standard { level: audit.0.unwrap_or(Level::Privileged), minor: audit.1.unwrap_or(LATEST) };
        (Self { enforce, warn, audit }, errors)
    }

    pub fn is_open(&self) -> bool {
        [self.enforce, self.warn, self.audit].iter().all(|standard| standard.level == Level::Privileged)
    }
}

fn parse_minor(version: &str) -> Option<u32> {
    if version == "latest" {
        return Some(LATEST);
    }
    let digits = version.strip_prefix("v1.")?;
    digits.parse().ok().filter(|minor: &u32| minor.to_string() == digits)
}
