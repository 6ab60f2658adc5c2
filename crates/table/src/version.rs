//! The minor versions of Kubernetes that the table describes.

use std::fmt;
use std::str::FromStr;

include!(concat!(env!("OUT_DIR"), "/versions.rs"));

/// A minor version, such as 1.37. To decide what to do, ask a [`Profile`](crate::Profile) about a gate instead.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(u8);

impl Version {
    pub const COUNT: usize = RELEASES.len();
    pub const OLDEST: Self = Self(0);
    pub const NEWEST: Self = Self(Self::COUNT as u8 - 1);
    /// The newest that was checked against a final release.
    pub const DEFAULT: Self = Self(DEFAULT);

    /// From the oldest to the newest.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..=Self::NEWEST.0).map(Self)
    }

    /// Its place among [`Version::all`].
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The release that it was checked against, such as `1.37.3` or `1.38.0-rc.0`.
    pub fn release(self) -> &'static str {
        RELEASES[self.index()]
    }

    /// Such as `1.37`.
    pub fn name(self) -> &'static str {
        NAMES[self.index()]
    }

    /// The 37 of 1.37.
    pub fn minor(self) -> u32 {
        self.name().trim_start_matches("1.").parse().unwrap_or_default()
    }
}

impl Default for Version {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Version {
    type Err = UnknownVersion;

    /// Takes `1.N`, `1.N.P` and the release itself, each with or without a `v`.
    fn from_str(text: &str) -> Result<Self, UnknownVersion> {
        let bare = text.strip_prefix('v').unwrap_or(text);
        let is_patch = |rest: &str| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit());
        let is_named = |version: &Self| match bare.strip_prefix(version.name()) {
            Some(rest) => rest.is_empty() || rest.strip_prefix('.').is_some_and(is_patch) || bare == version.release(),
            None => false,
        };
        Self::all().find(is_named).ok_or_else(|| UnknownVersion(text.to_owned()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownVersion(String);

impl fmt::Display for UnknownVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known: Vec<_> = Version::all().map(Version::name).collect();
        write!(f, "kelson does not have Kubernetes {:?}; it has {}", self.0, known.join(", "))
    }
}

impl std::error::Error for UnknownVersion {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_has_several_spellings() {
        for text in ["1.35", "v1.35", "1.35.0", "v1.35.27"] {
            assert_eq!(text.parse().map(Version::minor), Ok(35), "{text}");
        }
        for version in Version::all() {
            assert_eq!(version.release().parse(), Ok(version));
        }
        for text in ["", "1", "1.3", "1.350", "1.35.", "1.35.x", "1.35.1.2", "1.33", "35", "vv1.35"] {
            assert!(text.parse::<Version>().is_err_and(|error| error.to_string().contains("1.34, 1.35")), "{text}");
        }
    }
}
