//! Controllers for PersistentVolumes and their claims.

mod attacher;
mod attachment;
mod binder;
mod binding;
mod expansion;
mod matching;
mod protection;
mod usage;

pub use attacher::Driver;
pub use attachment::Attachment;
pub use binding::{BIND_COMPLETED, BOUND_BY_CONTROLLER};
use kelson_table::Gate;
pub use matching::{misfit, storage};

use crate::{Config, runtime::Spec};

pub const CONTROLLERS: &[Spec<Config>] = &[
    // One worker, so that two claims never choose the same volume.
    Spec {
        workers: 1,
        component: "persistentvolume-controller",
        ..Spec::new("persistentvolume-binder", "persistent-volume-binder", binder::build)
    },
    // One worker, so that two nodes never get a volume that only one may have.
    Spec { workers: 1, ..Spec::new("persistentvolume-attach-detach", "attachdetach-controller", attacher::build) },
    Spec {
        component: "volume_expand",
        ..Spec::new("persistentvolume-expander", "expand-controller", expansion::build)
    },
    Spec::new("pv-protection", "pv-protection-controller", protection::build_for_volumes),
    Spec::new("pvc-protection", "pvc-protection-controller", protection::build_for_claims),
    Spec::new(
        "volumeattributesclass-protection",
        "volumeattributesclass-protection-controller",
        protection::build_for_classes,
    )
    .behind(Gate::VolumeAttributesClass),
];
