//! Controllers for PersistentVolumes and their claims.

mod binder;
mod binding;
mod matching;
mod protection;

use crate::{Config, runtime::Spec};

pub const CONTROLLERS: &[Spec<Config>] = &[
    // One worker, so that two claims never choose the same volume.
    Spec {
        workers: 1,
        component: "persistentvolume-controller",
        ..Spec::new("persistentvolume-binder", "persistent-volume-binder", binder::build)
    },
    Spec::new("pv-protection", "pv-protection-controller", protection::build_for_volumes),
    Spec::new("pvc-protection", "pvc-protection-controller", protection::build_for_claims),
];
