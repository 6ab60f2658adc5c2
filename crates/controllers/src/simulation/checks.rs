//! What keeps a kubelet from mounting a pod's volumes, or from creating one of its containers.

use std::collections::BTreeSet;

use super::{
    rights::Verb,
    sources::{Part, Sources, env_references},
    sub_path,
};
use crate::{
    objects::{Container, Credential, Pod, Projection, SourceKind},
    runtime::Key,
    volumes::BIND_COMPLETED,
};

/// For each missing thing that is taken to exist, a sentence that says why.
pub type Assumptions = BTreeSet<String>;

enum Lack {
    Object,
    Key,
}

struct Inspection<'a> {
    pod: &'a Pod,
    sources: &'a dyn Sources,
    assumptions: Assumptions,
}

/// An error has a message for each volume that cannot be mounted.
pub fn volumes(pod: &Pod, sources: &dyn Sources) -> Result<Assumptions, Vec<String>> {
    let containers = || pod.spec.containers.iter().chain(&*pod.spec.init_containers);
    let mounts = containers().flat_map(|it| it.volume_mounts.iter()).map(|mount| &mount.name);
    let used = BTreeSet::from_iter(mounts.chain(containers().flat_map(|it| &it.volume_devices).map(|it| &it.name)));
    let (mut inspection, mut faults) = (Inspection { pod, sources, assumptions: Assumptions::new() }, Vec::new());
    for projection in pod.spec.volumes.projections().filter(|it| used.contains(&it.volume) && !it.is_optional) {
        if let Err(why) = inspection.project(projection) {
            faults.push(format!("MountVolume.SetUp failed for volume {:?} : {why}", projection.volume));
        }
    }
    for (volume, credential) in pod.spec.volumes.credentials().iter().filter(|(volume, _)| used.contains(volume)) {
        let missing = match credential {
            Credential::Bundle(it) if it.optional || sources.has_trust_bundle(it) => continue,
            Credential::Bundle(_) => "No ClusterTrustBundle matches".into(),
            Credential::Certificate(it) => format!("No certificate is requested from {}", it.signer_name),
        };
        inspection.assumptions.insert(format!(
            "{missing} for the volume {volume}. The simulation starts the pod anyway, because a signer's code does not \
             run here."
        ));
    }
    for (name, _) in pod.claims().zip(pod.spec.volumes.claim_volume_names()).filter(|(_, volume)| used.contains(volume))
    {
        let key = Key::new(&pod.metadata.namespace, &name);
        let why = match sources.claim(&key) {
            None => format!("persistentvolumeclaims {name:?} not found"),
            // The scheduler goes by the annotation, which is written before the phase.
            Some(claim) if claim.is_bound() || claim.metadata.annotation(BIND_COMPLETED).is_some() => continue,
            Some(_) => "PVC is not bound".into(),
        };
        faults.push(format!("Unable to attach or mount volumes: error processing PVC {key}: {why}"));
    }
    if faults.is_empty() { Ok(inspection.assumptions) } else { Err(faults) }
}

/// An error is the message of a `CreateContainerConfigError`.
pub fn configuration(pod: &Pod, container: &Container, sources: &dyn Sources) -> Result<Assumptions, String> {
    let mut inspection = Inspection { pod, sources, assumptions: Assumptions::new() };
    for reference in env_references(container).filter(|it| !it.is_optional) {
        let (kind, name) = (reference.kind, reference.name);
        let key = if let Part::Key(key) = reference.part { Some(key) } else { None };
        inspection.find(kind, name, key, false).map_err(|lack| match lack {
            Lack::Object => not_found(kind, name),
            Lack::Key => {
                format!("couldn't find key {} in {kind:?} {}/{name}", key.unwrap_or_default(), pod.metadata.namespace)
            }
        })?;
    }
    // The file is in an emptyDir, where only another container can have put it.
    for file in container.env.iter().filter_map(|it| it.value_from.as_ref()?.file_key_ref.as_ref()) {
        if !file.optional && !pod.all_containers().any(|it| it.name != container.name && it.mounts(&file.volume_name)) {
            let (path, volume) = (&file.path, &file.volume_name);
            return Err(format!("couldn't parse env file {path:?}: no other container mounts the volume {volume:?}"));
        }
    }
    sub_path::check(pod, container, sources)?;
    let (own, usual) = (&container.security_context, pod.spec.security_context.as_deref());
    let user = own.run_as_user.or(usual.and_then(|it| it.run_as_user));
    if user == Some(0) && own.run_as_non_root.or(usual.and_then(|it| it.run_as_non_root)) == Some(true) {
        return Err(format!("container's runAsUser breaks non-root policy (container: {})", container.name));
    }
    Ok(inspection.assumptions)
}

fn not_found(kind: SourceKind, name: &str) -> String {
    format!("{} {name:?} not found", format!("{kind:?}").to_lowercase())
}

impl Inspection<'_> {
    fn project(&mut self, Projection { kind, name, items, .. }: &Projection) -> Result<(), String> {
        let keys = items.iter().map(|item| Some(item.key.as_str()));
        [None].into_iter().chain(keys).try_for_each(|key| {
            self.find(*kind, name, key, true).map_err(|lack| match (lack, kind, key.unwrap_or_default()) {
                (Lack::Object, ..) => not_found(*kind, name),
                (Lack::Key, SourceKind::ConfigMap, key) => {
                    format!("configmap {name:?} references non-existent config key: {key}")
                }
                (Lack::Key, SourceKind::Secret, key) => {
                    format!("secret {name:?} references non-existent secret key: {key}")
                }
            })
        })
    }

    /// No code runs here, so what some pod's code had the right to write counts as written.
    fn find(&mut self, kind: SourceKind, name: &str, key: Option<&str>, may_be_binary: bool) -> Result<(), Lack> {
        let object = Key::new(&self.pod.metadata.namespace, name);
        let (lack, verb, missing) = match (self.sources.contents(kind, &object), key) {
            (None, _) => (Lack::Object, Verb::Create, "does not exist".into()),
            (Some(it), Some(key)) if !(it.data.contains_key(key) || may_be_binary && it.binary.contains_key(key)) => {
                (Lack::Key, Verb::Update, format!("has no key {key}"))
            }
            _ => return Ok(()),
        };
        let account = self.sources.writer(verb, kind, &object).ok_or(lack)?;
        self.assumptions.insert(format!(
            "The {kind:?} {name} {missing}. The simulation starts the pod anyway, because the ServiceAccount {account} \
             has had the right to {} it, and its pod's code does not run here.",
            verb.name()
        ));
        Ok(())
    }
}
