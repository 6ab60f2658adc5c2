//! Makes the folders of this node's volumes, deletes those that are waste, and reports the deletions.

use std::sync::Arc;

use async_trait::async_trait;
use kelson_meta::ApiError;

use super::{Machine, Settings};
use crate::{
    objects::{Node, Volume},
    real_nodes::provisioning::{BY_NODE, DELETED, is_waste, node_of},
    runtime::{Cache, Controller, Key, Result, Setup},
};

struct Keeper {
    node: Key,
    nodes: Cache<Node>,
    volumes: Cache<Volume>,
    machine: Arc<dyn Machine>,
}

/// Making has a key for each volume, so that it does not wait for a long deletion. The empty name stands for those.
fn deletions() -> Key {
    Key::cluster("")
}

pub fn build(setup: &Setup, settings: &Settings) -> Box<dyn Controller> {
    let (volumes, queue, own) = (setup.watch::<Volume>(), setup.queue(), settings.node.clone());
    let (nodes, node, for_node) = (setup.watch::<Node>(), Key::cluster(&settings.node), setup.queue());
    let reporter = node.clone();
    nodes.on_change(move |change| {
        if *change.key == reporter && change.alters(|node| node.metadata.annotation(DELETED)) {
            for_node.add(deletions());
        }
    });
    volumes.on_change(move |change| {
        for volume in change.versions().filter(|volume| node_of(volume) == Some(&own)) {
            queue.add(if is_waste(volume) { deletions() } else { change.key.clone() });
        }
    });
    Box::new(Keeper { node, nodes, volumes, machine: settings.machine.clone() })
}

#[async_trait]
impl Controller for Keeper {
    async fn reconcile(&self, key: &Key) -> Result {
        if *key == deletions() {
            return self.delete_waste().await;
        }
        let is_needed = |volume: &Arc<Volume>| {
            let is_ending = volume.status.phase == "Released" || is_waste(volume);
            node_of(volume) == Some(self.node.name()) && !is_ending
        };
        let Some(volume) = self.volumes.get(key).filter(is_needed) else { return Ok(()) };
        let made = self.machine.make_volume(key.name(), &volume.metadata.uid).await;
        made.map_err(|why| self.failure(&volume, "VolumeFailedCreate", why))
    }
}

impl Keeper {
    async fn delete_waste(&self) -> Result {
        let (mut deleted, mut outcome) = (Vec::new(), Ok(()));
        for volume in self.volumes.lookup(&BY_NODE, self.node.name()).iter().filter(|volume| is_waste(volume)) {
            // The policy may have been changed a moment ago, and data cannot be brought back.
            let Some(volume) = self.volumes.fetch(&volume.metadata.key()).await?.filter(|it| is_waste(it)) else {
                continue;
            };
            match self.machine.delete_volume(&volume.metadata.name, &volume.metadata.uid).await {
                Ok(()) => deleted.push(volume.metadata.uid.clone()),
                Err(why) => outcome = Err(self.failure(&volume, "VolumeFailedDelete", why)),
            }
        }
        let report = Some(deleted.join(",")).filter(|list| !list.is_empty());
        if self.nodes.get(&self.node).is_some_and(|node| node.metadata.annotation(DELETED) != report.as_deref()) {
            self.machine.annotate(DELETED, report.as_deref()).await.map_err(ApiError::unavailable)?;
        }
        outcome
    }

    fn failure(&self, volume: &Volume, reason: &'static str, why: String) -> ApiError {
        self.volumes.warn(volume, reason, why.clone());
        ApiError::unavailable(why)
    }
}
