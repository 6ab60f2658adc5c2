//! The volumes of a pod that claims back, and the disks that it names itself.

use serde::{Deserialize, Serialize, Serializer};

use crate::typed::{Field, Fits, Ignored};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ClaimVolume {
    Claim(String),
    /// The claim is named after the pod and this volume.
    Ephemeral(String),
}

/// Leaves out the other volumes, as the token volume's name differs in every pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Vec<Volume>")]
pub struct ClaimVolumes {
    claims: Box<[ClaimVolume]>,
    disks: Box<[Disk]>,
}

/// A disk that two pods of one node can share only if both just read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Disk {
    identity: String,
    is_read_only: bool,
}

view! {
    struct Volume: core::v1::Volume {
        name: String,
        persistent_volume_claim: Option<Source>,
        ephemeral: Option<Ignored>,
        iscsi: Option<Iscsi>,
        rbd: Option<Rbd>,
        gce_persistent_disk: Option<GceDisk>,
        aws_elastic_block_store: Option<AwsDisk>,
    }

    struct Iscsi: core::v1::ISCSIVolumeSource {
        iqn: String,
        read_only: bool,
    }

    struct Rbd: core::v1::RBDVolumeSource {
        monitors: Vec<String>,
        pool: String,
        image: String,
        read_only: bool,
    }

    struct GceDisk: core::v1::GCEPersistentDiskVolumeSource {
        pd_name: String,
        read_only: bool,
    }

    struct AwsDisk: core::v1::AWSElasticBlockStoreVolumeSource {
        volume_id: String,
    }

    struct Source: core::v1::PersistentVolumeClaimVolumeSource {
        claim_name: String,
    }
}

impl ClaimVolumes {
    pub fn claims(&self) -> std::slice::Iter<'_, ClaimVolume> {
        self.claims.iter()
    }

    pub fn has_disks(&self) -> bool {
        !self.disks.is_empty()
    }

    pub fn contends_with(&self, other: &Self) -> bool {
        let clash = |a: &Disk, b: &Disk| a.identity == b.identity && !(a.is_read_only && b.is_read_only);
        self.disks.iter().any(|ours| other.disks.iter().any(|theirs| clash(ours, theirs)))
    }
}

impl Volume {
    fn disks(&self) -> impl Iterator<Item = Disk> {
        let iscsi = self.iscsi.iter().map(|it| (format!("iscsi {}", it.iqn), it.read_only));
        let gce = self.gce_persistent_disk.iter().map(|it| (format!("gce {}", it.pd_name), it.read_only));
        let aws = self.aws_elastic_block_store.iter().map(|it| (format!("aws {}", it.volume_id), false));
        let rbd = self.rbd.iter().flat_map(|it| {
            it.monitors.iter().map(|monitor| (format!("rbd {monitor} {} {}", it.pool, it.image), it.read_only))
        });
        iscsi.chain(gce).chain(aws).chain(rbd).map(|(identity, is_read_only)| Disk { identity, is_read_only })
    }
}

impl From<Vec<Volume>> for ClaimVolumes {
    fn from(volumes: Vec<Volume>) -> Self {
        let disks = volumes.iter().flat_map(Volume::disks).collect();
        let claimed = volumes.into_iter().filter_map(|volume| match volume.persistent_volume_claim {
            Some(source) => Some(ClaimVolume::Claim(source.claim_name)),
            None => volume.ephemeral.map(|_| ClaimVolume::Ephemeral(volume.name)),
        });
        Self { claims: claimed.collect(), disks }
    }
}

impl Field for ClaimVolumes {}
impl Fits<Vec<kelson_types::core::v1::Volume>> for ClaimVolumes {}

impl Serialize for ClaimVolumes {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        const { panic!("a cache has only some of a pod's volumes, so they cannot be written back") }
    }
}
