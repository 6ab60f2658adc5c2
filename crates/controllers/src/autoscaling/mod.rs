//! HorizontalPodAutoscalers: resize a workload so that its metrics stay near their targets.
//!
//! Metrics cannot be watched, so each autoscaler is looked at again after a fixed time.

mod behavior;
mod metrics;
mod model;
mod plan;
mod proposal;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use behavior::History;
use jiff::Timestamp;
use kelson_meta::LabelSelector;
use metrics::MetricsClient;
use model::{Autoscaler, Scale};
use parking_lot::Mutex;
use plan::{Problem, Proposals, Review};
use proposal::Workload;

use crate::{
    Config,
    memory::Memory,
    objects::{Labels, Pod},
    runtime::{Api, Cache, Controller, Executor, Index, Key, MetadataInformer, Patch, Resource, Result, Setup, Spec},
};

pub const CONTROLLERS: &[Spec<Config>] = &[Spec::new("horizontal-pod-autoscaler", "horizontal-pod-autoscaler", build)];

const PERIOD: Duration = Duration::from_secs(15);
const BY_TARGET: Index<Autoscaler> = Index {
    name: "target",
    terms: |autoscaler| {
        let target = &autoscaler.spec.scale_target_ref;
        vec![format!("{}/{}/{}", target.kind, autoscaler.metadata.namespace, target.name)]
    },
};

struct Autoscalers {
    autoscalers: Cache<Autoscaler>,
    pods: Cache<Pod>,
    history: Memory<Autoscaler, History>,
    /// The selector of each autoscaler's target, as last read.
    selectors: Mutex<BTreeMap<Key, LabelSelector>>,
    metrics: MetricsClient,
    api: Api,
    executor: Executor,
    _targets: [MetadataInformer; 4],
}

fn build(setup: &Setup, _: &Config) -> Box<dyn Controller> {
    let (autoscalers, queue) = (setup.watch::<Autoscaler>(), setup.queue());
    autoscalers.on_change(move |change| {
        if change.alters(|autoscaler| &autoscaler.spec) {
            queue.add(change.key.clone());
        }
    });
    let _targets = Resource::SCALED.map(|resource| wake_on_arrival(setup, &autoscalers, resource));
    Box::new(Autoscalers {
        _targets,
        history: Memory::new(&autoscalers),
        autoscalers,
        pods: setup.watch(),
        selectors: Mutex::default(),
        metrics: MetricsClient::new(setup.api()),
        api: setup.api(),
        executor: setup.executor(),
    })
}

/// Helm creates an autoscaler before a StatefulSet, which then need not wait a period for its minimum.
fn wake_on_arrival(setup: &Setup, autoscalers: &Cache<Autoscaler>, resource: Resource) -> MetadataInformer {
    let (targets, autoscalers, queue) = (setup.watch_metadata(&resource), autoscalers.clone(), setup.queue());
    targets.cache.on_change(move |change| {
        if change.old.is_none() {
            let target = format!("{}/{}/{}", resource.kind, change.key.namespace(), change.key.name());
            autoscalers.lookup(&BY_TARGET, &target).iter().for_each(|it| queue.add(it.metadata.key()));
        }
    });
    targets
}

#[async_trait]
impl Controller for Autoscalers {
    async fn reconcile(&self, key: &Key) -> Result {
        let Some(autoscaler) = self.autoscalers.get(key) else {
            self.selectors.lock().remove(key);
            return Ok(());
        };
        let now = self.executor.now();
        let mut review = Review::new(&autoscaler, self.executor.profile(), now);
        match self.read_scale(&autoscaler, now).await {
            Ok((path, scale)) => self.adjust(&autoscaler, &path, &scale, &mut review).await,
            Err(error) => {
                self.selectors.lock().remove(key);
                review.lacks_target(error.message());
            }
        }
        // A hold on failure, as an early retry would take the next step in size early too.
        let reported = self.executor.run(key, review.report().wake_after(PERIOD)).await;
        reported.inspect_err(|_| self.executor.queue().hold(key.clone(), PERIOD))
    }
}

impl Autoscalers {
    async fn read_scale(&self, autoscaler: &Autoscaler, now: Timestamp) -> Result<(String, Scale)> {
        let target = &autoscaler.spec.scale_target_ref;
        let resource = self.metrics.resolve(target, now).await?;
        let path = format!("{}/scale", resource.path(&Key::new(&autoscaler.metadata.namespace, &target.name)));
        self.api.get(&path).await.map(|scale| (path, scale))
    }

    async fn adjust(&self, autoscaler: &Autoscaler, path: &str, scale: &Scale, review: &mut Review<'_>) {
        let (meta, present) = (&autoscaler.metadata, scale.spec.replicas);
        let proposals =
            if review.needs_metrics(present) { self.propose(autoscaler, scale).await } else { Ok(Vec::new()) };
        let Some(resize) = self.history.with(meta, |history| review.decide(present, proposals, history)) else {
            return;
        };
        let patch = Patch::merge(fields!(autoscaling::v1::Scale { spec.replicas: resize.replicas }));
        let answer = self.api.patch(path, patch).await;
        let outcome = answer.as_ref().map(drop).map_err(|error| error.message());
        self.history.with(meta, |history| review.resized(resize, outcome, history));
    }

    async fn propose(&self, autoscaler: &Autoscaler, scale: &Scale) -> Proposals {
        let (key, selector, now) = (autoscaler.metadata.key(), &scale.status.selector, self.executor.now());
        let pods = self.pods_of(&key, selector)?;
        let (behavior, profile) = (autoscaler.spec.behavior.as_ref(), self.executor.profile());
        let (workload, mut proposals) = (Workload { scale, pods: &pods, behavior, profile, now }, Vec::new());
        for metric in &autoscaler.spec.metrics {
            let samples = self.metrics.read(metric.parts().0, key.namespace(), selector, now).await;
            let samples = samples.map_err(|error| error.message().to_owned());
            proposals.push(samples.and_then(|samples| workload.propose(metric, &samples)));
        }
        Ok(proposals)
    }

    /// Two autoscalers that share a pod would undo each other's work, so neither acts.
    fn pods_of(&self, key: &Key, selector: &str) -> std::result::Result<Vec<Arc<Pod>>, Problem> {
        let Some(selector) = LabelSelector::parse(selector).ok().filter(|parsed| !parsed.is_empty()) else {
            self.selectors.lock().remove(key);
            return Err(("InvalidSelector", "The target's scale states no valid selector for its pods".into()));
        };
        let required = |key: &str| Some((key.to_owned(), selector.required_value(key)?.to_owned()));
        let required: Labels = selector.requirements().iter().filter_map(|it| required(it.key())).collect();
        let mut pods = self.pods.labelled(key.namespace(), &required);
        pods.retain(|pod| selector.matches_labels(&pod.metadata.labels));
        let mut label_sets: Vec<_> = pods.iter().map(|pod| &pod.metadata.labels).collect();
        label_sets.dedup();

        let mut selectors = self.selectors.lock();
        selectors.insert(key.clone(), selector);
        let neighbours =
            selectors.range(Key::new(key.namespace(), "")..).take_while(|(it, _)| it.namespace() == key.namespace());
        let mut others = neighbours.filter(|(other, _)| *other != key);
        match others.find(|(_, theirs)| label_sets.iter().any(|labels| theirs.matches_labels(labels))) {
            Some((other, _)) => {
                Err(("AmbiguousSelector", format!("The autoscaler {} selects the same pods", other.name())))
            }
            None => Ok(pods),
        }
    }
}
