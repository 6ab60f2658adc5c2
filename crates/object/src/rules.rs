//! The ways in which kinds differ that are data and not code.

use kelson_meta::names;
use kelson_types::meta::v1::ObjectMeta;

/// Written as `Rules { create_on_update: true, ..Rules::DEFAULT }`.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub name: names::Rule,
    /// Whether a finalizer without a domain is refused.
    pub qualified_finalizers: bool,
    pub generation: Generation,
    /// A PUT may create the object.
    pub create_on_update: bool,
    /// A PUT needs no resourceVersion.
    pub unconditional_update: bool,
    /// A create keeps the status that it was sent, even though the kind has a status subresource.
    pub status_on_create: bool,
    /// Any write to the object itself may set the status, even though the kind has a status subresource.
    pub status_on_every_write: bool,
    /// A DELETE answers with the object and not with a Status.
    pub delete_returns_object: bool,
    /// A DELETE that names no propagation policy orphans the dependents.
    pub orphans_by_default: bool,
    /// Field selectors besides name and namespace: the label, the dotted path in the stored JSON, and what an absent
    /// value counts as. In `a|b`, the path `b` stands in where `a` is absent.
    pub selectable_fields: &'static [(&'static str, &'static str, &'static str)],
    /// Whether an object claims to be the default. A table of a list marks the newest that does.
    pub claims_default: Option<fn(&ObjectMeta) -> bool>,
    /// What Kubernetes lets a write to `/status` change in the metadata.
    pub status_metadata: MetadataAccess,
    /// Subresources besides `status` that take the whole object and write a part of it.
    pub parts: &'static [Part],
}

impl Rules {
    pub const DEFAULT: Self = Self {
        name: names::dns_subdomain,
        qualified_finalizers: true,
        generation: Generation::Untracked,
        create_on_update: false,
        unconditional_update: true,
        status_on_create: false,
        status_on_every_write: false,
        delete_returns_object: false,
        orphans_by_default: false,
        selectable_fields: &[],
        claims_default: None,
        status_metadata: MetadataAccess::NONE,
        parts: &[],
    };
}

/// What raises `metadata.generation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// The write path leaves it alone.
    Untracked,
    /// Any change outside the metadata and a separately written status.
    Content,
    ContentAndAnnotations,
}

/// A subresource through which only some of an object's fields can be written.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub name: &'static str,
    /// The one field that it writes, such as `["spec", "finalizers"]`. All else keeps its old value.
    pub path: &'static [&'static str],
    pub metadata: MetadataAccess,
}

impl Part {
    pub const fn status(metadata: MetadataAccess) -> Self {
        Self { name: "status", path: &["status"], metadata }
    }
}

/// The metadata that a write to a subresource may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MetadataAccess {
    pub labels: bool,
    pub annotations: bool,
    pub finalizers: bool,
    pub owner_references: bool,
    pub generate_name: bool,
}

impl MetadataAccess {
    pub const NONE: Self =
        Self { labels: false, annotations: false, finalizers: false, owner_references: false, generate_name: false };
    pub const ALL: Self =
        Self { labels: true, annotations: true, finalizers: true, owner_references: true, generate_name: true };
}
