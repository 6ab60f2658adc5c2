//! Puts the observer and the controller together.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use kelson_catalog::{Api, Call, Effects, Resource, SharedCatalog};
use kelson_clock::{Random, real};
use kelson_outbound::Outbound;
use kelson_store::{Change, Store};
use kelson_table::Profile;
use kelson_verbs::Verbs;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::controller;
use crate::definition::Environment;
use crate::state::{Definitions, Shared, State};
use crate::summary::{GROUP, PLURAL};

/// Keeps a catalog current for as long as it lives.
pub struct CustomResources(Arc<Shared>);

impl CustomResources {
    /// `builtin` makes the resources that are always served. It is given the effects of writing a definition.
    pub fn new(
        profile: Profile,
        store: &Store,
        catalog: &SharedCatalog,
        outbound: &Outbound,
        random: &Random,
        inherited: Definitions,
        builtin: impl FnOnce(Arc<dyn Effects>) -> Vec<Arc<Resource>>,
    ) -> Self {
        let shared = Arc::new_cyclic(|shared| Shared {
            environment: Environment {
                profile,
                store: store.clone(),
                outbound: outbound.clone(),
                random: random.clone(),
                builtin: builtin(Arc::new(AnswerWhenServed(shared.clone()))),
            },
            catalog: catalog.clone(),
            state: Mutex::new(State::inheriting(inherited)),
            work: Notify::new(),
            progress: watch::Sender::new(()),
        });
        let observer = Arc::downgrade(&shared);
        kelson_catalog::collection(store, GROUP, PLURAL).observe(move |old, new| {
            if let Some((shared, object)) = observer.upgrade().zip(new.or(old)) {
                shared.observe(object.name(), new);
            }
        });
        shared.start_publishing();
        Self(shared)
    }

    /// For a copy of this cluster to inherit.
    pub fn definitions(&self) -> Definitions {
        self.0.state.lock().settled()
    }

    /// Writes the definitions' status, and empties those that are deleted. Dropping the future ends all of its work.
    pub fn controller(&self, verbs: Arc<Verbs>) -> impl Future<Output = ()> + Send + use<> {
        controller::run(self.0.clone(), verbs)
    }
}

/// The write itself has succeeded by then, so it is answered even if its status cannot be written.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Holds back the answer to a definition's write until its status is settled, so that the next request can use it.
struct AnswerWhenServed(Weak<Shared>);

#[async_trait]
impl Effects for AnswerWhenServed {
    async fn committed(&self, _: &dyn Api, call: &Call, change: &Change) {
        // The controller would be waiting for itself.
        if !call.needs_admission {
            return;
        }
        let Some(shared) = self.0.upgrade() else { return };
        let mut progress = shared.progress.subscribe();
        let settled = async {
            while shared.state.lock().unsettled.contains_key(change.object.name()) {
                progress.changed().await.ok()?;
            }
            Some(())
        };
        if real::timeout(LONGEST_WAIT, settled).await.is_err() {
            tracing::warn!(name = change.object.name(), "a definition's status is taking long to write");
        }
    }
}
