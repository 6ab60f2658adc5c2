//! Which volume suits a claim.

use std::sync::Arc;

use kelson_meta::Quantity;

use crate::objects::{Claim, ResourceList, Volume};

pub fn storage(resources: &ResourceList) -> Option<Quantity> {
    resources.get("storage")?.parse().ok()
}

/// Why the volume cannot serve the claim, if it cannot. The class and the selector are left to the caller.
pub fn misfit(volume: &Volume, claim: &Claim) -> Option<&'static str> {
    let (offered, wanted) = (&volume.spec, &claim.spec);
    let misfits = [
        (volume.metadata.is_deleting(), "it is being deleted"),
        (storage(&offered.capacity) < storage(&wanted.resources.requests), "it is too small"),
        (offered.volume_mode != wanted.volume_mode, "its volume mode differs"),
        (!wanted.access_modes.iter().all(|mode| offered.access_modes.contains(mode)), "it lacks an access mode"),
        (offered.volume_attributes_class_name != wanted.volume_attributes_class_name, "its attributes class differs"),
    ];
    misfits.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

/// Of the free volumes that suit the claim, the one that wastes the fewest access modes, and then the least space.
pub fn best<'a>(free: &'a [Arc<Volume>], claim: &Claim) -> Option<&'a Arc<Volume>> {
    let suits = |volume: &&Arc<Volume>| {
        volume.class() == claim.class()
            && claim.spec.selector.as_ref().is_none_or(|selector| selector.matches(&volume.metadata.labels))
            && misfit(volume, claim).is_none()
    };
    free.iter().filter(suits).min_by_key(|volume| (volume.spec.access_modes.len(), storage(&volume.spec.capacity)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_least_wasteful_volume_that_suits_is_chosen() {
        let volume = |(name, size, modes, class): (&str, &str, &[&str], &str)| {
            let spec = json!({"capacity": {"storage": size}, "accessModes": modes, "storageClassName": class});
            let metadata = json!({"name": name, "labels": {"name": name}});
            Arc::new(serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap())
        };
        let free = [
            ("large", "10Gi", &["One"][..], ""),
            ("small", "1Gi", &["One"], ""),
            ("versatile", "2Gi", &["One", "Many"], ""),
            ("fast", "1Gi", &["One"], "fast"),
        ]
        .map(volume);
        let cases = [
            (json!({}), Some("small")),
            (json!({"resources": {"requests": {"storage": "1025Mi"}}}), Some("large")),
            (json!({"resources": {"requests": {"storage": "11Gi"}}}), None),
            (json!({"accessModes": ["Many"]}), Some("versatile")),
            (json!({"storageClassName": "fast"}), Some("fast")),
            (json!({"selector": {"matchLabels": {"name": "large"}}}), Some("large")),
            (json!({"volumeMode": "Block"}), None),
        ];
        for (spec, expected) in cases {
            let claim = serde_json::from_value(json!({"spec": spec})).unwrap();
            assert_eq!(best(&free, &claim).map(|volume| volume.metadata.name.as_str()), expected, "{spec}");
        }
    }
}
