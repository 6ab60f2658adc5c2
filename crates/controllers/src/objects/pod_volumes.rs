//! The volumes of a pod that claims back.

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
pub struct ClaimVolumes(Vec<ClaimVolume>);

view! {
    struct Volume: core::v1::Volume {
        name: String,
        persistent_volume_claim: Option<Source>,
        ephemeral: Option<Ignored>,
    }

    struct Source: core::v1::PersistentVolumeClaimVolumeSource {
        claim_name: String,
    }
}

impl ClaimVolumes {
    pub fn claims(&self) -> std::slice::Iter<'_, ClaimVolume> {
        self.0.iter()
    }
}

impl From<Vec<Volume>> for ClaimVolumes {
    fn from(volumes: Vec<Volume>) -> Self {
        let claimed = volumes.into_iter().filter_map(|volume| match volume.persistent_volume_claim {
            Some(source) => Some(ClaimVolume::Claim(source.claim_name)),
            None => volume.ephemeral.map(|_| ClaimVolume::Ephemeral(volume.name)),
        });
        // Not collected in place, which would keep the room of all the volumes.
        Self(claimed.collect::<Box<[_]>>().into())
    }
}

impl Field for ClaimVolumes {}
impl Fits<Vec<kelson_types::core::v1::Volume>> for ClaimVolumes {}

impl Serialize for ClaimVolumes {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        const { panic!("a cache has only some of a pod's volumes, so they cannot be written back") }
    }
}
