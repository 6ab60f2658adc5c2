//! The volumes of a pod that other objects or images back, and the disks that it names itself.

use serde::{Deserialize, Serialize, Serializer};

use super::Selector;
use crate::typed::{Field, Fits, Ignored};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ClaimVolume {
    Claim(String),
    /// The claim is named after the pod and this volume.
    Ephemeral(String),
}

/// Leaves out the other volumes, and the token's, so that replicas can share it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Vec<Volume>")]
pub struct PodVolumes {
    /// Each with the name of its volume.
    claims: Box<[(ClaimVolume, String)]>,
    projections: Box<[Projection]>,
    disks: Box<[Disk]>,
    /// Each after the name of its volume.
    images: Box<[(String, String)]>,
    credentials: Box<[(String, Credential)]>,
}

/// What a signer provides to a projected volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Credential {
    Bundle(BundleSource),
    Certificate(CertificateSource),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SourceKind {
    ConfigMap,
    Secret,
}

/// A ConfigMap or Secret whose keys a volume shows as files.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Projection {
    pub volume: String,
    pub kind: SourceKind,
    pub name: String,
    pub is_optional: bool,
    /// With none, every key is shown.
    pub items: Vec<Item>,
}

/// The volume that admission gives a pod for its ServiceAccount. Its name differs in every pod.
pub(super) fn is_token_volume(name: &str) -> bool {
    name.starts_with("kube-api-access-")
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
        config_map: Option<Named>,
        secret: Option<SecretSource>,
        projected: Projected,
        image: Option<ImageSource>,
        iscsi: Option<Iscsi>,
        rbd: Option<Rbd>,
        gce_persistent_disk: Option<GceDisk>,
        aws_elastic_block_store: Option<AwsDisk>,
    }

    struct Named: core::v1::ConfigMapVolumeSource {
        name: String,
        optional: bool,
        items: Vec<Item>,
    }

    struct SecretSource: core::v1::SecretVolumeSource {
        secret_name: String,
        optional: bool,
        items: Vec<Item>,
    }

    #[derive(Eq, Hash)]
    pub struct Item: core::v1::KeyToPath {
        pub key: String,
        pub path: String,
    }

    struct Projected: core::v1::ProjectedVolumeSource {
        sources: Vec<ProjectedSource>,
    }

    struct ProjectedSource: core::v1::VolumeProjection {
        config_map: Option<Named>,
        secret: Option<Named>,
        cluster_trust_bundle: Option<BundleSource>,
        pod_certificate: Option<CertificateSource>,
    }

    #[derive(Eq, Hash)]
    pub struct BundleSource: core::v1::ClusterTrustBundleProjection {
        pub name: Option<String>,
        pub signer_name: String,
        pub label_selector: Option<Selector>,
        pub optional: bool,
    }

    #[derive(Eq, Hash)]
    pub struct CertificateSource: core::v1::PodCertificateProjection {
        pub signer_name: String,
        pub key_type: String,
    }

    struct ImageSource: core::v1::ImageVolumeSource {
        reference: String,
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
fits!(Named: kelson_types::core::v1::ConfigMapProjection { name, optional, items });
fits!(Named: kelson_types::core::v1::SecretProjection { name, optional, items });

impl PodVolumes {
    pub fn claims(&self) -> impl ExactSizeIterator<Item = &ClaimVolume> {
        self.claims.iter().map(|(claim, _)| claim)
    }

    /// In the order of [`Self::claims`].
    pub fn claim_volume_names(&self) -> impl Iterator<Item = &String> {
        self.claims.iter().map(|(_, volume)| volume)
    }

    pub fn projections(&self) -> std::slice::Iter<'_, Projection> {
        self.projections.iter()
    }

    /// The name of each image volume, and its image.
    pub fn images(&self) -> &[(String, String)] {
        &self.images
    }

    /// Each with the name of its volume.
    pub fn credentials(&self) -> &[(String, Credential)] {
        &self.credentials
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
    fn projections(&self) -> impl Iterator<Item = Projection> {
        let secret =
            self.secret.clone().map(|it| Named { name: it.secret_name, optional: it.optional, items: it.items });
        let sources = [ProjectedSource { config_map: self.config_map.clone(), secret, ..<_>::default() }];
        let sources = sources.into_iter().chain(self.projected.sources.iter().cloned());
        let named = sources.flat_map(|it| [(SourceKind::ConfigMap, it.config_map), (SourceKind::Secret, it.secret)]);
        named.filter_map(|(kind, named)| {
            let Named { name, optional, items } = named?;
            Some(Projection { volume: self.name.clone(), kind, name, is_optional: optional, items })
        })
    }

    fn credentials(&self) -> impl Iterator<Item = (String, Credential)> {
        self.projected.sources.iter().filter_map(|source| {
            let bundle = source.cluster_trust_bundle.clone().map(Credential::Bundle);
            let credential = bundle.or_else(|| source.pod_certificate.clone().map(Credential::Certificate))?;
            Some((self.name.clone(), credential))
        })
    }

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

impl From<Vec<Volume>> for PodVolumes {
    fn from(volumes: Vec<Volume>) -> Self {
        let disks = volumes.iter().flat_map(Volume::disks).collect();
        let projections =
            volumes.iter().filter(|it| !is_token_volume(&it.name)).flat_map(Volume::projections).collect();
        let images = volumes
            .iter()
            .filter_map(|it| it.image.as_ref().map(|image| (it.name.clone(), image.reference.clone())))
            .collect();
        let credentials = volumes.iter().flat_map(Volume::credentials).collect();
        let claimed = volumes.into_iter().filter_map(|volume| match volume.persistent_volume_claim {
            Some(source) => Some((ClaimVolume::Claim(source.claim_name), volume.name)),
            None => volume.ephemeral.map(|_| (ClaimVolume::Ephemeral(volume.name.clone()), volume.name)),
        });
        Self { claims: claimed.collect(), projections, disks, images, credentials }
    }
}

impl Field for PodVolumes {}
impl Fits<Vec<kelson_types::core::v1::Volume>> for PodVolumes {}

impl Serialize for PodVolumes {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        const { panic!("a cache has only some of a pod's volumes, so they cannot be written back") }
    }
}
