//! How objects and their versions are identified.

use std::{fmt, num::ParseIntError, str::FromStr, sync::Arc};

/// A point in the store's one order of changes. Clients see it as a `resourceVersion`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(pub u64);

impl Revision {
    /// The revision of a store that was never written to. Zero means "any version" to clients.
    pub(crate) const FIRST: Self = Self(1);

    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Revision {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// An object's place in its collection. Keys are ordered as etcd orders `namespace/name`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    path: Arc<str>,
    name_start: usize,
}

impl Key {
    /// The namespace is empty for a cluster-scoped object.
    pub fn new(namespace: &str, name: &str) -> Self {
        if namespace.is_empty() {
            return Self { path: name.into(), name_start: 0 };
        }
        Self { path: [namespace, name].join("/").into(), name_start: namespace.len() + 1 }
    }

    /// The reverse of [`Key::as_str`].
    pub fn from_path(path: &str) -> Self {
        Self { path: path.into(), name_start: path.find('/').map_or(0, |slash| slash + 1) }
    }

    pub fn namespace(&self) -> &str {
        &self.path[..self.name_start.saturating_sub(1)]
    }

    pub fn name(&self) -> &str {
        &self.path[self.name_start..]
    }

    /// `namespace/name`, or the name alone.
    pub fn as_str(&self) -> &str {
        &self.path
    }

    /// Whether [`Key::from_path`] gives this key back. A slash in either part would alias another key.
    pub(crate) fn is_storable(&self) -> bool {
        !self.name().is_empty() && !self.name().contains('/') && !self.namespace().contains('/')
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}
