//! One served resource in one version, and what stands behind it.

mod api;
mod call;
mod effects;
mod endpoint;
mod retry;
mod view;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use kelson_merge::Versions;
use kelson_meta::GroupResource;
use kelson_object::Part;
use kelson_store::{Collection, Key};
use tokio_util::sync::CancellationToken;

use crate::{Form, Verb};

pub use self::api::{Api, Edit};
pub use self::call::{Answer, Call, TELLS_REVISION, Warnings};
pub use self::effects::{Companions, Effects};
pub use self::endpoint::Endpoint;
pub use self::retry::{Attempts, Failure, RetryQueues};
pub use self::view::{Converted, View};

pub struct Resource {
    pub name: GroupResource,
    pub form: Arc<Form>,
    pub list_kind: String,
    pub singular: String,
    pub namespaced: bool,
    pub verbs: Cow<'static, [Verb]>,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub storage_version_hash: Option<String>,
    /// A warning for every request.
    pub deprecation: Option<String>,
    pub subresources: Vec<Arc<Subresource>>,
    pub backing: Backing,
}

impl Resource {
    pub fn subresource(&self, name: &str) -> Option<&Arc<Subresource>> {
        self.subresources.iter().find(|subresource| subresource.name == name)
    }

    pub fn storage(&self) -> Option<&Storage> {
        match &self.backing {
            Backing::Stored(storage) => Some(storage),
            Backing::Computed(_) => None,
        }
    }

    /// Whether this is the given built-in resource, in any version.
    pub fn is(&self, group: &str, plural: &str) -> bool {
        self.name.resource == plural && self.name.group == group
    }
}

pub enum Backing {
    Stored(Storage),
    Computed(Arc<dyn Endpoint>),
}

pub struct Storage {
    pub collection: Collection,
    /// The version in which objects are written to the store.
    pub api_version: Arc<str>,
    /// Absent where stored objects are served as they are.
    pub view: Option<Arc<dyn View>>,
    /// Absent where all versions have the same paths.
    pub versions: Option<Arc<dyn Versions>>,
    pub effects: Option<Arc<dyn Effects>>,
    /// How long an object lives after its last write.
    pub ttl: Option<Duration>,
    /// Cancelled when the resource is no longer served in this shape, which ends its watches.
    pub retired: CancellationToken,
}

impl Storage {
    /// The same for all versions of a resource, and for the two groups that serve Events.
    pub fn prefix(&self) -> &str {
        self.collection.prefix()
    }

    /// How many objects the cache has.
    pub fn count(&self) -> usize {
        self.collection.cached().len()
    }

    /// The bytes of an object's JSON in the cache.
    pub fn size_of(&self, namespace: &str, name: &str) -> Option<usize> {
        Some(self.collection.cached().get(&Key::new(namespace, name))?.text().len())
    }
}

pub struct Subresource {
    pub name: String,
    pub form: Arc<Form>,
    /// The kind that discovery shows. For a stream it is that of its options.
    pub kind: String,
    pub verbs: Cow<'static, [Verb]>,
    pub handler: Handler,
}

pub enum Handler {
    /// Reads the whole object and writes one part of it.
    Part(Part),
    Computed(Arc<dyn Endpoint>),
    /// A connection that the server passes on, such as logs or exec.
    Stream,
}
