//! What the kubelets of real nodes last said that their machines and pods use.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::RwLock;

use crate::Usage;

#[derive(Debug, Default)]
pub struct Measurements(RwLock<HashMap<String, Arc<NodeMeasurements>>>);

#[derive(Debug)]
pub struct NodeMeasurements {
    pub whole: Option<Measurement>,
    /// By the pod's UID, each container by its name.
    pub pods: HashMap<String, Vec<(String, Measurement)>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub time: Timestamp,
    pub usage: Usage,
}

impl Measurements {
    pub fn of(&self, node: &str) -> Option<Arc<NodeMeasurements>> {
        self.0.read().get(node).cloned()
    }

    pub fn replace(&self, node: &str, latest: Option<NodeMeasurements>) {
        match latest {
            Some(latest) => self.0.write().insert(node.to_owned(), Arc::new(latest)),
            None => self.0.write().remove(node),
        };
    }
}
