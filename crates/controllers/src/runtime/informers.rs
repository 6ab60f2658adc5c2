//! What the controllers of one cluster share: an informer for each kind, and the Event recorder.

use std::{
    any::TypeId,
    sync::{Arc, OnceLock, Weak},
};

use kelson_clock::{Clock, Random};
use kelson_table::Profile;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Api, Connect, Handover, Kind, Resource,
    events::Recorder,
    reflector::{Decode, Reflector, State},
    repeats::Repeats,
    store::Entry,
};
use crate::objects::Metadata;

/// The cluster that controllers run in.
#[derive(Clone)]
pub struct Environment {
    pub profile: Profile,
    pub connect: Connect,
    pub clock: Clock,
    pub random: Random,
    /// From the cluster that this one is a copy of.
    pub handover: Handover,
}

pub struct Informers {
    pub environment: Environment,
    reader_name: String,
    /// Made for the first watch, which a fork may never need.
    reader: OnceLock<Api>,
    manager: &'static str,
    served: Vec<&'static kelson_table::Resource>,
    running: Mutex<Vec<Weak<Informer>>>,
    pub(super) recorder: Recorder,
    pub(super) repeats: Repeats,
}

/// A running reflector. It stops when no cache uses it.
pub(super) struct Informer {
    pub reflector: Arc<Reflector>,
    pub cached_as: TypeId,
    /// Absent for a kind that is not served.
    _task: Option<AbortOnDropHandle<()>>,
}

impl Informers {
    /// Watches run as `reader`, and all writes carry the field manager `manager`.
    pub fn new(environment: Environment, reader: &str, manager: &'static str) -> Arc<Self> {
        let recorder = Recorder::start(environment.clock.clone());
        Arc::new(Self {
            served: kelson_table::served_resources(environment.profile).collect(),
            environment,
            reader_name: reader.to_owned(),
            reader: OnceLock::new(),
            manager,
            running: Mutex::default(),
            recorder,
            repeats: Repeats::default(),
        })
    }

    pub(crate) fn api(&self, user: &str) -> Api {
        Api::new((self.environment.connect)(user), self.manager)
    }

    /// Returns when each informer that runs now has listed, or has failed to.
    pub(super) async fn listed(&self) {
        let reflectors: Vec<_> =
            self.running.lock().iter().filter_map(|it| Some(it.upgrade()?.reflector.clone())).collect();
        for reflector in reflectors {
            let _ = reflector.state.subscribe().wait_for(|state| *state != State::Listing).await;
        }
    }

    pub(super) fn of_kind<T: Kind>(&self) -> Arc<Informer> {
        let decode: Decode = |text| Ok(Arc::new(serde_json::from_str::<T>(text)?));
        self.of_built_in(T::RESOURCE, T::FIELDS, TypeId::of::<T>(), decode)
    }

    fn of_built_in(
        &self,
        resource: &Resource,
        fields: &'static str,
        cached_as: TypeId,
        decode: Decode,
    ) -> Arc<Informer> {
        if self.served.iter().any(|it| it.plural == resource.plural && it.api_version == resource.api_version) {
            return self
                .find_or_start(resource, fields, cached_as, decode, &|informer| informer.cached_as == cached_as);
        }
        let reflector = Arc::new(Reflector::new(resource.clone(), fields, decode));
        reflector.state.send_replace(State::Current);
        Arc::new(Informer { reflector, cached_as, _task: None })
    }

    /// Shares an informer of the whole resource if there is one, whatever it caches.
    pub(super) fn of_metadata(&self, resource: &Resource) -> Arc<Informer> {
        let suits =
            |informer: &Informer| informer.reflector.resource == *resource && informer.reflector.fields.is_empty();
        self.find_or_start(resource, "", TypeId::of::<Metadata>(), decode_metadata, &suits)
    }

    fn find_or_start(
        &self,
        resource: &Resource,
        fields: &'static str,
        cached_as: TypeId,
        decode: Decode,
        suits: &dyn Fn(&Informer) -> bool,
    ) -> Arc<Informer> {
        let mut running = self.running.lock();
        running.retain(|informer| informer.strong_count() > 0);
        if let Some(shared) = running.iter().filter_map(Weak::upgrade).find(|informer| suits(informer)) {
            return shared;
        }
        let reflector = Arc::new(Reflector::new(resource.clone(), fields, decode));
        let (clock, reader) = (&self.environment.clock, self.reader.get_or_init(|| self.api(&self.reader_name)));
        let task = tokio::spawn(clock.track(reflector.clone().run(reader.clone(), clock.clone())));
        let informer = Arc::new(Informer { reflector, cached_as, _task: Some(AbortOnDropHandle::new(task)) });
        running.push(Arc::downgrade(&informer));
        informer
    }
}

fn decode_metadata(text: &str) -> serde_json::Result<Entry> {
    let mut object: Metadata = serde_json::from_str(text)?;
    // They can be as large as the object, and hold a Secret's last applied data.
    object.metadata.annotations = <_>::default();
    Ok(Arc::new(object))
}
