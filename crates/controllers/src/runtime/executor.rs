//! Carries out plans.

use std::{any::TypeId, collections::HashMap, sync::Arc};

use jiff::Timestamp;
use kelson_meta::ApiError;
use kelson_table::Profile;
use parking_lot::Mutex;

use super::{
    Event, Failure, Key, Kind, Plan, Result, WorkQueue,
    api::Call,
    cache::{Cached, Handle},
    informers::Informer,
    plan::{Step, Subject},
    setup::Actor,
    store::Entry,
};
use crate::objects::Meta;

/// Takes the steps of one controller's plans. They may be about any kind that the controller watches.
#[derive(Clone)]
pub struct Executor {
    pub(super) actor: Arc<Actor>,
    pub(super) informers: Arc<Mutex<Vec<Arc<Informer>>>>,
    pub(super) queue: WorkQueue,
}

/// The objects that a plan created or patched, as the server answered.
#[derive(Default)]
pub struct Written {
    created: Vec<Entry>,
    /// By UID.
    patched: HashMap<String, Entry>,
}

impl Written {
    /// The last one of its kind.
    pub fn created<T: Kind>(&self) -> Option<Arc<T>> {
        self.created.iter().rev().find_map(|object| T::share(object.clone()))
    }

    /// The object as the plan left it.
    pub fn latest<T: Kind>(&self, object: &Arc<T>) -> Arc<T> {
        self.find(object.meta()).cloned().and_then(T::share).unwrap_or_else(|| object.clone())
    }

    fn find(&self, meta: &Meta) -> Option<&Entry> {
        self.patched.get(&meta.uid)
    }

    fn meta<'a>(&'a self, subject: &'a Subject) -> &'a Meta {
        self.find(&subject.meta).map_or(&subject.meta, |object| object.meta())
    }
}

impl Executor {
    pub fn profile(&self) -> Profile {
        self.actor.informers.environment.profile
    }

    /// The time to make a plan for.
    pub fn now(&self) -> Timestamp {
        self.queue.clock().now()
    }

    pub fn queue(&self) -> &WorkQueue {
        &self.queue
    }

    /// Takes the steps that were planned for `key`.
    pub async fn run(&self, key: &Key, plan: Plan) -> Result {
        self.run_for_answers(key, plan).await.map(drop)
    }

    /// Like [`Self::run`], for a controller whose next plan depends on what this one wrote.
    pub fn run_for_answers<'a>(&'a self, key: &'a Key, plan: Plan) -> Call<'a, Written> {
        Box::pin(async move {
            let (mut steps, mut written) = (plan.steps.into_iter(), Written::default());
            while let Some(step) = steps.next() {
                match self.take(key, step, &mut written).await {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => {
                        if let Some(Step::RecordFailure(about, reason, prefix)) = steps.next()
                            && !error.is_routine()
                        {
                            let message = prefix + error.message();
                            self.handle(about.cached_as)?.record(&about.meta, Event::warning(reason, message));
                        }
                        return Err(error);
                    }
                }
            }
            Ok(written)
        })
    }

    /// Tells whether the plan goes on.
    async fn take(&self, key: &Key, step: Step, written: &mut Written) -> Result<bool> {
        match step {
            Step::Create { cached_as, namespace, body } => {
                written.created.push(self.handle(cached_as)?.create(&namespace, body).await?);
            }
            Step::Patch(subject, patch) => {
                let patched = self.handle(subject.cached_as)?.patch(written.meta(&subject), patch).await?;
                written.patched.insert(subject.meta.uid, patched);
            }
            Step::Delete(subject, options) => {
                self.handle(subject.cached_as)?.delete(written.meta(&subject), options).await?;
            }
            Step::Confirm(subject) => {
                let live = self.handle(subject.cached_as)?.fetch(&subject.meta.key()).await?;
                return Ok(live.is_some_and(|live| live.meta().is_same_version(written.meta(&subject))));
            }
            Step::Record(about, event) => {
                self.handle(about.cached_as)?.record(written.meta(&about), event);
            }
            Step::RecordFailure(..) => {}
            Step::WakeAt(time) => self.queue.add_at(key.clone(), time),
            Step::WakeAfter(delay) => self.queue.add_after(key.clone(), delay),
            Step::Fail(error) => return Err(error),
        }
        Ok(true)
    }

    fn handle(&self, cached_as: TypeId) -> Result<Handle> {
        let informer = self.informers.lock().iter().find(|informer| informer.cached_as == cached_as).cloned();
        let informer = informer.ok_or_else(|| ApiError::internal("a plan names a kind that is not watched"))?;
        Ok(Handle { informer, actor: self.actor.clone() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        objects::Node,
        runtime::{Informers, Patch, Resource, Running, Spec},
        testing::LaggingServer,
    };

    #[tokio::test(start_paused = true)]
    async fn steps_build_on_each_other_and_stop_at_a_failure() {
        let spec = Spec::new("test", "test", |setup, ()| {
            let nodes = setup.watch::<Node>();
            setup.queue().add(Key::cluster("a"));
            setup.planner(move |key, _| {
                let Some(node) = nodes.get(key).filter(|node| node.metadata.labels.is_empty()) else {
                    return Plan::new();
                };
                let label = |name: &str| Patch::metadata(fields!(meta::v1::ObjectMeta { labels[name]: "" }));
                let chained = Plan::new().patch(&*node, label("first")).patch(&*node, label("second"));
                let failed = chained.fail(ApiError::bad_request("no")).or_warn(&*node, "Refused", "It said ");
                failed.patch(&*node, label("never"))
            })
        });
        let server = LaggingServer::new(0);
        server.upsert(Node::RESOURCE, &Key::cluster("a"), &json!({}));
        let mut running = Running::default();
        running.spawn(&Informers::new(server.environment(), "reader", "test"), &spec, &Arc::new(()));
        assert!(server.settles().await);
        assert_eq!(server.all(Node::RESOURCE)[0]["metadata"]["labels"], json!({"first": "", "second": ""}));
        assert_eq!(server.all(&Resource::of::<kelson_types::core::v1::Event>())[0]["message"], "It said no");
    }
}
