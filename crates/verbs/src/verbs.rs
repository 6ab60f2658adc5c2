//! What the verbs work with.

use std::sync::Arc;

use kelson_catalog::{Authorizer, REQUEST_BUCKETS, Recent, RetryQueues, SharedCatalog};
use kelson_clock::Random;
use kelson_store::Store;
use kelson_table::Profile;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::{Admission, Allowance, Drafter, StatusMetadata};

pub struct Settings {
    pub profile: Profile,
    pub random: Random,
    /// Whether containers may be privileged.
    pub allow_privileged: bool,
    pub status_metadata: StatusMetadata,
    pub status_metadata_allow: Vec<Allowance>,
}

/// Carries out calls on one cluster's resources.
pub struct Verbs {
    pub(crate) profile: Profile,
    pub(crate) store: Store,
    pub(crate) catalog: SharedCatalog,
    /// Asked where a request turns out to need more than its verb, as when an update is a create.
    pub(crate) authorizer: Arc<dyn Authorizer>,
    pub(crate) admission: Box<dyn Admission>,
    pub(crate) drafter: Drafter,
    pub(crate) retries: RetryQueues,
    pub(crate) commit_durations: Recent<Histogram>,
    pub(crate) random: Random,
    pub(crate) allow_privileged: bool,
}

impl Verbs {
    pub fn new(
        store: &Store,
        catalog: &SharedCatalog,
        authorizer: Arc<dyn Authorizer>,
        admission: Box<dyn Admission>,
        settings: Settings,
        metrics: &mut Registry,
    ) -> Self {
        let (name, help) = ("etcd_request_duration_seconds", "Time to commit to the store");
        Self {
            profile: settings.profile,
            store: store.clone(),
            catalog: catalog.clone(),
            authorizer,
            admission,
            drafter: Drafter::new(store.clock(), settings.status_metadata, &settings.status_metadata_allow, metrics),
            retries: RetryQueues::default(),
            commit_durations: Recent::register(metrics, name, help, || Histogram::new(REQUEST_BUCKETS)),
            random: settings.random,
            allow_privileged: settings.allow_privileged,
        }
    }

    pub fn profile(&self) -> Profile {
        self.profile
    }
}
