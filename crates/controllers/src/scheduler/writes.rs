//! Carries out the steps of a round.

use std::sync::Arc;

use futures::future::join_all;
use kelson_clock::Clock;
use kelson_meta::ApiError;
use kelson_table::Profile;

use super::{
    NAME,
    plugins::{devices::Reservation, volumes::Choice},
    preemption::{DISRUPTION_TARGET, PREEMPTED, Preemption, is_leaving_by_preemption},
    round::{SCHEDULED, Step, lacks_nomination, nomination},
    search::{Placement, Refusal, Remedy},
};
use crate::{
    objects::{
        Claim, Condition, Conditions, Pod, RequestMapping, Volume,
        devices::{Consumer, ResourceClaim},
    },
    runtime::{Api, Cache, Failure, Kind, Patch, Result},
    typed::Null,
    volumes::BOUND_BY_CONTROLLER,
};

/// How much of a pod's name the name of its claim for extended resources can hold.
const MAX_STEM: usize = 200;

pub struct Writer {
    pub pods: Cache<Pod>,
    pub claims: Cache<Claim>,
    pub volumes: Cache<Volume>,
    pub resource_claims: Cache<ResourceClaim>,
    pub profile: Profile,
    pub api: Api,
    pub clock: Clock,
}

impl Writer {
    pub async fn take(&self, pod: &Pod, step: &Step, announces: bool) -> Result {
        let outcome = match step {
            Step::Bind(node, reservations) => self.bind(pod, node, reservations, announces).await,
            Step::Hold(placement) => self.hold(pod, placement).await,
            Step::MakeRoom(preemption) => self.preempt(pod, preemption).await,
            Step::Refuse(refusal) => self.refuse(pod, refusal).await,
        };
        outcome.inspect_err(|error| {
            if !error.is_routine() {
                self.pods.warn(pod, "FailedScheduling", error.message());
            }
        })
    }

    async fn bind(&self, pod: &Pod, node: &str, reservations: &[Reservation], announces: bool) -> Result {
        for reservation in reservations {
            self.reserve(pod, reservation).await?;
        }
        let (meta, key) = (&pod.metadata, pod.metadata.key());
        let binding = fields!(core::v1::Binding {
            metadata.name: meta.name,
            metadata.uid: meta.uid,
            target.kind: "Node",
            target.name: node,
        });
        let bound = self.api.post(&format!("{}/binding", Pod::RESOURCE.path(&key)), binding).await;
        if bound.is_err() {
            // It may have a node all the same, and the next round must count it there.
            self.pods.fetch(&key).await?;
        } else if announces {
            self.pods.note(pod, "Scheduled", format!("Successfully assigned {key} to {node}"));
        }
        bound.map(drop)
    }

    async fn hold(&self, pod: &Pod, Placement { node, volumes, devices }: &Placement) -> Result {
        if lacks_nomination(pod, node, self.profile) {
            let nominated = Patch::status(fields!(core::v1::PodStatus { nominated_node_name: node }));
            self.pods.patch(pod, nominated).await?;
        }
        for reservation in devices {
            self.reserve(pod, reservation).await?;
        }
        self.bind_volumes(node, volumes).await
    }

    /// An earlier pod of the round may have written the claim, so this starts from the cache.
    async fn reserve(&self, pod: &Pod, Reservation { claim: planned, allocation, mappings }: &Reservation) -> Result {
        let (claims, key) = (&self.resource_claims, planned.metadata.key());
        let is_as_planned = |claim: &Arc<ResourceClaim>| {
            claim.metadata.uid == planned.metadata.uid && claim.status.allocation == planned.status.allocation
        };
        let changed = || ApiError::new(409, "Conflict", format!("the ResourceClaim {key} has changed"));
        let mut claim = match mappings {
            Some(mappings) => self.make_claim(pod, planned, mappings).await?,
            None => claims.get(&key).filter(is_as_planned).ok_or_else(changed)?,
        };
        if claim.is_reserved_for(pod) {
            return Ok(());
        }
        let consumers = Vec::from_iter(claim.status.reserved_for.iter().cloned().chain([Consumer::pod(&pod.metadata)]));
        let mut status = fields!(resource::v1::ResourceClaimStatus { reserved_for: consumers });
        if let Some(allocation) = allocation {
            if !claim.metadata.has_finalizer(ResourceClaim::FINALIZER) {
                let protection = Patch::add_finalizer(&claim.metadata, ResourceClaim::FINALIZER);
                claim = claims.patch(&claim, protection).await?;
            }
            set!(status, allocation: allocation);
        }
        claims.patch(&claim, Patch::status(status)).await.map(drop)
    }

    /// The pod names the claim before that has devices, so a try that fails halfway leaves none out of use.
    async fn make_claim(
        &self,
        pod: &Pod,
        draft: &ResourceClaim,
        mappings: &[RequestMapping],
    ) -> Result<Arc<ResourceClaim>> {
        let (claims, meta) = (&self.resource_claims, &pod.metadata);
        for earlier in claims.owned_by(&meta.uid) {
            if earlier.metadata.annotation(ResourceClaim::FOR_EXTENDED_RESOURCES).is_some()
                && earlier.metadata.namespace == meta.namespace
            {
                claims.delete(&earlier).await?;
            }
        }
        let requests = draft.spec.devices.requests.iter().filter_map(|request| {
            let exact = request.exactly.as_ref()?;
            Some(fields!(resource::v1::DeviceRequest {
                name: request.name,
                exactly.device_class_name: exact.device_class_name,
                exactly.count: exact.count,
            }))
        });
        let body = fields!(resource::v1::ResourceClaim {
            metadata.generate_name: format!("{}-extended-resources-", meta.name[..meta.name.floor_char_boundary(MAX_STEM)].trim_end_matches('.')),
            metadata.annotations[ResourceClaim::FOR_EXTENDED_RESOURCES]: "true",
            metadata.owner_references: [meta.as_controller(Pod::RESOURCE)],
            spec.devices.requests: Vec::from_iter(requests),
        });
        let claim = claims.create(&meta.namespace, body).await?;
        let status = fields!(core::v1::PodStatus {
            extended_resource_claim_status.resource_claim_name: claim.metadata.name,
            extended_resource_claim_status.request_mappings: mappings,
        });
        self.pods.patch(pod, Patch::status(status).any_version()).await?;
        Ok(claim)
    }

    /// The volume binder and the provisioners do the rest.
    async fn bind_volumes(&self, node: &str, choices: &[Choice]) -> Result {
        for (claim, volume) in choices {
            if let Some(volume) = volume {
                let reserved = fields!(core::v1::PersistentVolume {
                    metadata.annotations[BOUND_BY_CONTROLLER]: "yes",
                    spec.claim_ref: claim.metadata.reference(Claim::RESOURCE),
                });
                self.volumes.patch(volume, Patch::merge(reserved)).await?;
            } else {
                let selected = fields!(meta::v1::ObjectMeta { annotations[Claim::SELECTED_NODE]: node });
                self.claims.patch(claim, Patch::metadata(selected)).await?;
            }
        }
        Ok(())
    }

    /// The pod is written first, so that nothing is preempted for one that has changed or gone meanwhile.
    async fn refuse(&self, pod: &Pod, Refusal { reason, message, remedy, .. }: &Refusal) -> Result {
        let condition =
            Condition::new(SCHEDULED, false, reason, message).after(&pod.status.conditions, self.clock.now());
        let mut status = fields!(core::v1::Pod { status.conditions: [condition] });
        match remedy {
            Remedy::Preempt(preemption) => set!(status, status.nominated_node_name: preemption.node),
            Remedy::None | Remedy::Deallocate(_) if nomination(pod).is_some() => {
                set!(status, status.nominated_node_name: Null);
            }
            _ => {}
        }
        self.pods.patch(pod, Patch::strategic(status).on("status")).await?;
        if pod.status.conditions.of_type(SCHEDULED).is_none_or(|told| told.message != *message) {
            self.pods.warn(pod, "FailedScheduling", message);
        }
        match remedy {
            Remedy::Preempt(preemption) => self.preempt(pod, preemption).await,
            Remedy::Deallocate(claim) => {
                let others = Vec::from_iter(claim.status.reserved_for.iter().filter(|it| it.uid != pod.metadata.uid));
                let mut status = fields!(resource::v1::ResourceClaimStatus { reserved_for: others });
                if others.is_empty() {
                    set!(status, allocation: Null, devices: Null);
                }
                self.resource_claims.patch(claim, Patch::status(status)).await.map(drop)
            }
            Remedy::None | Remedy::Wait => Ok(()),
        }
    }

    async fn preempt(&self, pod: &Pod, Preemption { node, victims, displaced }: &Preemption) -> Result {
        let evicted = join_all(victims.iter().map(|victim| self.evict(victim, pod, node))).await;
        let withdrawn = join_all(displaced.iter().map(|nominee| async {
            let withdrawal = Patch::status(fields!(core::v1::PodStatus { nominated_node_name: Null }));
            self.pods.patch(nominee, withdrawal).await.map(drop)
        }));
        // A displaced pod that has changed since has had its own turn in this round.
        let withdrawn = withdrawn.await.into_iter().filter(|it| !it.as_ref().is_err_and(Failure::is_stale));
        evicted.into_iter().chain(withdrawn).filter(|it| !it.as_ref().is_err_and(Failure::is_missing)).collect()
    }

    async fn evict(&self, victim: &Pod, preemptor: &Pod, node: &str) -> Result {
        if is_leaving_by_preemption(victim) {
            return Ok(());
        }
        let message = format!("{NAME}: preempting to accommodate a higher priority pod");
        let target = Condition::new(DISRUPTION_TARGET, true, PREEMPTED, message);
        let target = target.after(&victim.status.conditions, self.clock.now());
        self.pods.patch(victim, Patch::conditions(&[target]).any_version()).await?;
        self.pods.delete(victim).await?;
        self.pods.note(victim, "Preempted", format!("Preempted by pod {} on node {node}", preemptor.metadata.uid));
        Ok(())
    }
}
