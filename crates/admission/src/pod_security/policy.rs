//! The labels with which a namespace chooses its standards.

use std::fmt;
use std::str::FromStr;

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

impl Default for Standard {
    fn default() -> Self {
        Self { level: Level::Privileged, minor: LATEST }
    }
}

impl Standard {
    pub fn parse_minor(version: &str) -> Result<u32, &'static str> {
        let digits = version.strip_prefix("v1.").unwrap_or_default();
        let minor = digits.parse().ok().filter(|minor: &u32| minor.to_string() == digits);
        minor.or((version == "latest").then_some(LATEST)).ok_or("must be latest, or a release such as v1.34")
    }
}

impl FromStr for Level {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let level = LEVELS.iter().find(|(name, _)| *name == text).map(|(_, level)| *level);
        level.ok_or("must be one of privileged, baseline, restricted")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Policy {
    pub enforce: Standard,
    pub warn: Standard,
    pub audit: Standard,
}

impl Policy {
    /// This policy, as far as the labels do not override it. An enforced level that cannot be read counts as the
    /// strictest.
    pub fn with_labels<'a>(self, label: impl Fn(&str) -> Option<&'a str>) -> (Self, FieldErrors) {
        let mut errors = FieldErrors::default();
        let path = FieldPath::new("metadata.labels");
        let mut read = |level_key: &str, version_key: &str, unreadable: Level| {
            let level = label(level_key).map(|text| {
                text.parse().inspect_err(|why| errors.invalid(&path.key(level_key), text, why)).unwrap_or(unreadable)
            });
            let minor = label(version_key).map(|text| {
                let minor = Standard::parse_minor(text);
                minor.inspect_err(|why| errors.invalid(&path.key(version_key), text, why)).unwrap_or(LATEST)
            });
            (level, minor)
        };
        let enforce =
            read("pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/enforce-version", Level::Restricted);
        let warn =
            read("pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/warn-version", Level::Privileged);
        let audit =
            read("pod-security.kubernetes.io/audit", "pod-security.kubernetes.io/audit-version", Level::Privileged);

        let over = |(level, minor): (Option<_>, Option<_>), default: Standard| Standard {
            level: level.unwrap_or(default.level),
            minor: minor.unwrap_or(default.minor),
        };
        // Without a level of its own, warn follows enforce, so that a workload is told before its pods are refused.
        let follows = warn.0.is_none() && enforce.0.is_some_and(|level| level > self.warn.level);
        let enforce = over(enforce, self.enforce);
        let warn = over(warn, if follows { enforce } else { self.warn });
        (Self { enforce, warn, audit: over(audit, self.audit) }, errors)
    }

    pub fn is_open(&self) -> bool {
        [self.enforce, self.warn, self.audit].iter().all(|standard| standard.level == Level::Privileged)
    }
}
