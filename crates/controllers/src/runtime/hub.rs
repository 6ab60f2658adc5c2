//! What the controllers of one server share: a watch for each kind, and the Event recorder.

use std::{
    any::TypeId,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Api, Connect, Kind, Resource,
    events::Recorder,
    feed::{Decode, Feed},
    store::Entry,
};
use crate::objects::Metadata;

pub struct Hub {
    connect: Connect,
    reader: Api,
    manager: &'static str,
    watches: Mutex<Vec<Weak<Watch>>>,
    pub(super) recorder: Recorder,
}

/// A running feed. It stops when no cache uses it.
pub(super) struct Watch {
    pub feed: Arc<Feed>,
    cached_as: TypeId,
    _task: AbortOnDropHandle<()>,
}

impl Hub {
    /// Watches run as `reader`, and all writes carry the field manager `manager`.
    pub fn new(connect: Connect, reader: &str, manager: &'static str) -> Arc<Self> {
        let reader = Api::new(connect(reader), manager);
        Arc::new(Self { connect, reader, manager, watches: Mutex::default(), recorder: Recorder::start() })
    }

    pub(crate) fn api(&self, user: &str) -> Api {
        Api::new((self.connect)(user), self.manager)
    }

    pub(super) fn watch<T: Kind>(&self) -> Arc<Watch> {
        let decode: Decode = |text| Ok(Arc::new(serde_json::from_str::<T>(text)?));
        let cached_as = TypeId::of::<T>();
        self.find_or_start(T::RESOURCE, T::FIELDS, cached_as, decode, &|watch| watch.cached_as == cached_as)
    }

    /// Shares a watch of the whole resource if there is one, whatever it caches.
    pub(super) fn watch_metadata(&self, resource: &Resource) -> Arc<Watch> {
        let suits = |watch: &Watch| watch.feed.resource == *resource && watch.feed.fields.is_empty();
        self.find_or_start(resource, "", TypeId::of::<Metadata>(), decode_metadata, &suits)
    }

    fn find_or_start(
        &self,
        resource: &Resource,
        fields: &'static str,
        cached_as: TypeId,
        decode: Decode,
        suits: &dyn Fn(&Watch) -> bool,
    ) -> Arc<Watch> {
        let mut watches = self.watches.lock();
        watches.retain(|watch| watch.strong_count() > 0);
        if let Some(running) = watches.iter().filter_map(Weak::upgrade).find(|watch| suits(watch)) {
            return running;
        }
        let feed = Arc::new(Feed::new(resource.clone(), fields, decode));
        let task = tokio::spawn(feed.clone().run(self.reader.clone()));
        let watch = Arc::new(Watch { feed, cached_as, _task: AbortOnDropHandle::new(task) });
        watches.push(Arc::downgrade(&watch));
        watch
    }
}

fn decode_metadata(text: &str) -> serde_json::Result<Entry> {
    let mut object: Metadata = serde_json::from_str(text)?;
    // They can be as large as the object, and hold a Secret's last applied data.
    object.metadata.annotations = <_>::default();
    Ok(Arc::new(object))
}
