//! Which CSI drivers a node has, and how many volumes of each it can have attached.

use std::collections::{HashMap, HashSet};

use kelson_table::Gate;

use crate::{
    objects::{Pod, Volume},
    scheduler::{objects::Objects, snapshot::NodeInfo},
};

#[derive(PartialEq, Eq, Hash)]
pub struct CsiVolume {
    driver: String,
    handle: String,
}

impl CsiVolume {
    fn of(volume: &Volume) -> Option<Self> {
        volume.spec.csi.as_ref().map(|csi| Self { driver: csi.driver.clone(), handle: csi.volume_handle.clone() })
    }

    /// A claim that has no volume yet stands for the one that its provisioner will make.
    pub fn all_of(pod: &Pod, objects: &Objects) -> impl Iterator<Item = Self> {
        pod.claims().filter_map(|name| {
            let claim = objects.claims.get(&pod.metadata.namespace, &name)?;
            match objects.volumes.get("", &claim.spec.volume_name) {
                Some(volume) => Self::of(&volume),
                None => {
                    let driver = objects.classes.get("", claim.class())?.provisioner.clone();
                    Some(Self { driver, handle: format!("claim {}", claim.metadata.key()) })
                }
            }
        })
    }
}

pub fn required_drivers<'a>(wanted: &HashSet<CsiVolume>, objects: &'a Objects) -> Vec<&'a str> {
    if wanted.is_empty() || !objects.profile.is_on(Gate::VolumeLimitScaling) {
        return Vec::new();
    }
    let strict = objects.csi_drivers.all().iter().filter(|driver| driver.spec.prevent_pod_scheduling_if_missing);
    strict.map(|it| it.metadata.name.as_str()).filter(|name| wanted.iter().any(|it| it.driver == *name)).collect()
}

pub fn has_driver(driver: &str, info: &NodeInfo, objects: &Objects) -> bool {
    objects.csi_nodes.get("", info.name()).is_some_and(|node| node.spec.drivers.iter().any(|it| it.name == driver))
}

pub fn would_exceed(wanted: &HashSet<CsiVolume>, info: &NodeInfo, objects: &Objects) -> bool {
    let Some(node) = objects.csi_nodes.get("", info.name()) else { return false };
    let limits = node.spec.drivers.iter().filter_map(|driver| Some((&driver.name, driver.allocatable.count?)));
    let limits: Vec<_> = limits.filter(|(driver, _)| wanted.iter().any(|it| it.driver == **driver)).collect();
    if limits.is_empty() {
        return false;
    }
    let by_node = objects.attachments_by_node.get_or_init(|| {
        let mut by_node = HashMap::<_, Vec<_>>::new();
        objects
            .attachments
            .all()
            .iter()
            .for_each(|it| by_node.entry(it.spec.node_name.clone()).or_default().push(it.clone()));
        by_node
    });
    // A volume stays attached for a while after its last pod has gone.
    let lingering = by_node.get(info.name()).into_iter().flatten();
    let lingering =
        lingering.filter_map(|it| CsiVolume::of(&*objects.volumes.get("", &it.spec.source.persistent_volume_name)?));
    let mounted = info.residents.iter().flat_map(|resident| CsiVolume::all_of(&resident.pod, objects));
    let attached: HashSet<_> = mounted.chain(lingering).collect();
    limits.into_iter().any(|(driver, limit)| {
        let new = wanted.difference(&attached).filter(|it| it.driver == *driver).count();
        new > 0 && new + attached.iter().filter(|it| it.driver == *driver).count() > limit.max(0) as usize
    })
}
