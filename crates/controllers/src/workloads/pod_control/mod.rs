//! How every workload creates and deletes its pods: slowly at first, within the bound, and never in a tight loop.

use std::{ops::Deref, sync::Arc};

use futures::future::join_all;
use jiff::SignedDuration;
use parking_lot::Mutex;

use super::{
    MAX_BURST, PodBound,
    ownership::{Owner, Ownership},
    pods::{MAX_BATCH, PodBody},
    replacements::Replacements,
    up_to,
};
use crate::{
    Config,
    objects::{Phase, Pod},
    runtime::{Change, Failure, Key, Result, Setup, WorkQueue},
};

/// The end of an older pod says nothing against its replacement.
const YOUNG: SignedDuration = SignedDuration::from_secs(60);

/// An owner of pods.
pub trait Workload: Owner {
    /// Whether it has rules of its own for when to replace a pod that failed.
    const PACES_FAILURES: bool = false;
    /// Whether its size is a number that someone typed, to which the [`PodBound`] applies.
    const IS_BOUNDED: bool = true;

    /// How many pods it wants at one time.
    fn size(&self) -> i32;
}

pub struct PodControl<O> {
    ownership: Ownership<O, Pod>,
    pub bound: PodBound,
    replacements: Arc<Mutex<Replacements>>,
    queue: WorkQueue,
}

impl<O> Deref for PodControl<O> {
    type Target = Ownership<O, Pod>;

    fn deref(&self) -> &Self::Target {
        &self.ownership
    }
}

impl<O: Workload> PodControl<O> {
    pub fn watch(setup: &Setup, config: &Config) -> Self {
        let (ownership, replacements) = (Ownership::<O, Pod>::watch(setup), Arc::<Mutex<Replacements>>::default());
        let (owners, losses, clock) = (ownership.owners.clone(), replacements.clone(), setup.clock());
        ownership.children.on_change(move |change| {
            if let Some(pod) = lost::<O>(&change)
                && let Some(owner) = pod.metadata.controller().filter(|owner| owner.is_a(O::RESOURCE))
                && pod.metadata.creation_timestamp.is_none_or(|time| clock.now().duration_since(time) < YOUNG)
                && let key = Key::new(change.key.namespace(), &owner.name)
                && let Some(workload) = owners.get(&key).filter(|workload| workload.meta().uid == owner.uid)
                && let mut losses = losses.lock()
                && !losses.dismissed.contains(&pod.metadata.uid)
            {
                losses.count_loss(key, workload.size(), clock.instant());
            }
        });
        let losses = replacements.clone();
        ownership.owners.on_change(move |change| {
            if change.alters(|workload| workload.meta().generation) {
                losses.lock().forgive(change.key);
            }
        });
        Self { ownership, bound: config.max_workload_pods, replacements, queue: setup.queue() }
    }

    pub async fn create_pods(&self, owner: &O, bodies: &mut (dyn Iterator<Item = PodBody> + Send)) -> Result {
        self.start_slowly(owner, bodies, |body| self.create_pod(owner, body)).await
    }

    /// Calls `create` for one pod and then doubles, so that a template that is refused costs one request.
    pub async fn start_slowly<T, F: Future<Output = Result>>(
        &self,
        owner: &O,
        wanted: &mut (dyn Iterator<Item = T> + Send),
        create: impl Fn(T) -> F,
    ) -> Result {
        let mut wanted = wanted.take(burst(up_to(owner.size()))).peekable();
        let mut size = 1;
        while wanted.peek().is_some() && self.may_create(owner) {
            let batch: Vec<_> = wanted.by_ref().take(size).map(&create).collect();
            join_all(batch).await.into_iter().collect::<Result>()?;
            size = MAX_BATCH.min(size * 2);
        }
        Ok(())
    }

    fn may_create(&self, owner: &O) -> bool {
        let key = owner.meta().key();
        let wait = self.replacements.lock().wait(&key, self.queue.clock().instant());
        if !wait.is_zero() {
            self.owners.warn(owner, "BackOff", "New pods keep being deleted or failing, so they are replaced slowly");
            self.queue.add_after(key, wait);
        }
        wait.is_zero() && (!O::IS_BOUNDED || self.bound.admits(owner.size()))
    }

    /// For use within [`Self::start_slowly`].
    pub async fn create_pod(&self, owner: &O, body: PodBody) -> Result {
        let created = self.children.create(&owner.meta().namespace, body).await;
        match &created {
            Ok(pod) => self.owners.note(owner, "SuccessfulCreate", format!("Created pod: {}", pod.metadata.name)),
            Err(error) if error.is_namespace_closed() => {}
            Err(error) => self.owners.warn(owner, "FailedCreate", format!("Error creating: {}", error.message())),
        }
        created.map(drop)
    }

    pub async fn delete_pods(&self, owner: &O, pods: &[Arc<Pod>]) -> Result {
        for batch in pods[..pods.len().min(burst(pods.len()))].chunks(MAX_BATCH) {
            join_all(batch.iter().map(|pod| self.delete_pod(owner, pod))).await.into_iter().collect::<Result>()?;
        }
        Ok(())
    }

    async fn delete_pod(&self, owner: &O, pod: &Pod) -> Result {
        self.replacements.lock().dismissed.insert(pod.metadata.uid.clone());
        let deleted = self.children.delete(pod).await;
        self.replacements.lock().dismissed.remove(&pod.metadata.uid);
        match &deleted {
            Ok(()) => self.owners.note(owner, "SuccessfulDelete", format!("Deleted pod: {}", pod.metadata.name)),
            Err(error) => self.owners.warn(owner, "FailedDelete", format!("Error deleting: {}", error.message())),
        }
        deleted
    }
}

/// Each reconcile looks at all the pods, so a large workload must not need more reconciles for being large.
fn burst(pods: usize) -> usize {
    MAX_BURST.max(pods / 20)
}

/// The pod, if this change ends its work before its time.
fn lost<'a, O: Workload>(change: &Change<'a, Pod>) -> Option<&'a Pod> {
    let old = change.old.filter(|old| old.is_active())?;
    let is_lost = match change.new.filter(|new| new.metadata.uid == old.metadata.uid) {
        Some(new) => new.metadata.is_deleting() || (new.status.phase == Phase::Failed && !O::PACES_FAILURES),
        None => true,
    };
    is_lost.then_some(old)
}

#[cfg(test)]
mod tests;
