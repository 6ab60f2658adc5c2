//! Where objects live in the API, and the traits of the structs that they are cached as.

use std::{any::Any, borrow::Cow};

use kelson_types::{HasMetadata, Served, apps, core};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

use super::Key;
use crate::{objects::Meta, typed::View};

/// A collection that the server offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub api_version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    pub plural: Cow<'static, str>,
}

impl Resource {
    /// The built-in resources that have a scale.
    pub const SCALED: [Self; 4] = [
        Self::of::<apps::v1::Deployment>(),
        Self::of::<apps::v1::ReplicaSet>(),
        Self::of::<apps::v1::StatefulSet>(),
        Self::of::<core::v1::ReplicationController>(),
    ];

    /// The resource of a generated struct.
    pub const fn of<S: Served>() -> Self {
        Self {
            api_version: Cow::Borrowed(S::API_VERSION),
            kind: Cow::Borrowed(S::KIND),
            plural: Cow::Borrowed(S::PLURAL),
        }
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').unwrap_or_default().0
    }

    /// Whether it is neither a custom resource nor one of an aggregated API.
    pub fn is_built_in(&self) -> bool {
        kelson_table::is_built_in_group(self.group())
    }

    /// `pods` or `deployments.apps`: the same in every version.
    pub fn qualified_name(&self) -> String {
        match self.group() {
            "" => self.plural.to_string(),
            group => format!("{}.{group}", self.plural),
        }
    }

    /// The path of the objects in `namespace`, or of all of them if it is empty.
    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        match namespace {
            "" => format!("/{root}/{}/{}", self.api_version, self.plural),
            _ => format!("/{root}/{}/namespaces/{}/{}", self.api_version, escape(namespace), self.plural),
        }
    }

    pub fn path(&self, key: &Key) -> String {
        format!("{}/{}", self.collection(key.namespace()), escape(key.name()))
    }
}

/// Makes text safe as one path segment or query value. Owner references can name anything.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(text, RESERVED).into()
}

/// Anything in a cache.
pub trait Object: Any + Send + Sync {
    fn meta(&self) -> &Meta;
}

/// The view in which a kind is cached. Implement it with [`kind!`].
pub trait Kind: Object + View<Source: HasMetadata> + DeserializeOwned {
    const RESOURCE: &'static Resource;
    /// A field selector, to cache only some of the objects.
    const FIELDS: &'static str;
}

/// `kind!(Pod)`, for a view with a `metadata` field. A field selector may follow.
macro_rules! kind {
    ($type:ty) => {
        $crate::runtime::kind!($type, "");
    };
    ($type:ty, $fields:expr) => {
        impl $crate::runtime::Object for $type {
            fn meta(&self) -> &$crate::objects::Meta {
                &self.metadata
            }
        }

        impl $crate::runtime::Kind for $type {
            const RESOURCE: &'static $crate::runtime::Resource =
                &$crate::runtime::Resource::of::<<$type as $crate::typed::View>::Source>();
            const FIELDS: &'static str = $fields;
        }
    };
}
pub(crate) use kind;
