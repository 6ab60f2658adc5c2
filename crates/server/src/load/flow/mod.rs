//! Flow control: a FlowSchema sends each request to a priority level, which has a share of the seats and its own queues.
//!
//! Nothing here runs on a timer. The table of schemas is built by the first request after a change, and the seats are
//! divided anew by the first request of each period.

mod level;
mod matching;
mod metrics;
mod shares;
pub(crate) mod upkeep;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use kelson_catalog::{Attributes, Stored, Waiting, part};
use kelson_clock::real::{self, Instant};
use kelson_kinds::flowcontrol::{CATCH_ALL, EXEMPT, bootstrap_objects};
use kelson_meta::ApiError;
use kelson_registry::Registry;
use kelson_types::Json;
use kelson_types::flowcontrol::v1::{FlowSchemaSpec, PriorityLevelConfigurationSpec};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use self::level::{Arrival, Level, Place, Shape};
use self::metrics::{Outcome, Usage};
use super::Kind;

const GROUP: &str = "flowcontrol.apiserver.k8s.io";
const SCHEMAS: &str = "flowschemas";
const LEVELS: &str = "prioritylevelconfigurations";
const SCHEMA_UID: HeaderName = HeaderName::from_static("x-kubernetes-pf-flowschema-uid");
const LEVEL_UID: HeaderName = HeaderName::from_static("x-kubernetes-pf-prioritylevel-uid");
/// How often levels lend and borrow anew.
const PERIOD: Duration = Duration::from_secs(10);

pub(crate) struct FlowControl {
    seats: usize,
    objects: Mutex<Objects>,
    is_stale: AtomicBool,
    /// Wakes the [`upkeep`].
    changed: Notify,
    table: RwLock<Table>,
    origin: Instant,
    /// In milliseconds since the origin.
    period_ends: AtomicU64,
}

#[derive(Clone, Default)]
struct Objects {
    schemas: Vec<Stored>,
    levels: Vec<Stored>,
}

#[derive(Default)]
struct Table {
    /// In the order in which they are tried. Those whose level is missing are left out.
    schemas: Vec<Arc<Schema>>,
    levels: Vec<Arc<Level>>,
}

pub(crate) struct Schema {
    name: String,
    spec: Arc<FlowSchemaSpec>,
    level: Arc<Level>,
    /// Its own, and its level's.
    uids: [HeaderValue; 2],
    usage: Arc<Mutex<Option<Box<Usage>>>>,
}

/// A request's place at its level: in a queue at first perhaps, and then a seat. Dropping it gives either up.
pub(crate) struct Seat {
    schema: Arc<Schema>,
    kind: Kind,
    /// Absent for a kind of request that has no limit.
    place: Option<Place>,
    since: Instant,
    stage: Stage,
}

enum Stage {
    Waiting,
    Seated,
    TimedOut,
}

impl FlowControl {
    pub fn new(registry: &Registry, seats: usize) -> Arc<Self> {
        let this = Arc::new(Self {
            seats,
            objects: Mutex::default(),
            is_stale: AtomicBool::new(true),
            changed: Notify::new(),
            table: RwLock::default(),
            origin: real::now(),
            period_ends: AtomicU64::new(0),
        });
        for plural in [SCHEMAS, LEVELS] {
            let this = Arc::downgrade(&this);
            registry.observe(GROUP, plural, move |old, new| {
                let Some(this) = this.upgrade() else { return };
                let mut objects = this.objects.lock();
                let list = if plural == SCHEMAS { &mut objects.schemas } else { &mut objects.levels };
                if let Some(old) = old {
                    list.retain(|it| it.name() != old.name());
                }
                list.extend(new.cloned());
                this.is_stale.store(true, Ordering::Release);
                this.changed.notify_one();
            });
        }
        this
    }

    /// The first schema that matches. One always does, unless the user is in neither of the two groups for everyone.
    pub fn classify(&self, attributes: &Attributes) -> Option<Arc<Schema>> {
        self.refresh();
        let table = self.table.read();
        let matched = table.schemas.iter().find(|schema| matching::matches(&schema.spec, attributes));
        matched.or_else(|| table.schemas.iter().find(|schema| schema.name == CATCH_ALL)).cloned()
    }

    /// Fails with 429 if the level has no room, or none comes within `patience`. A request without that is only counted.
    pub async fn seat(
        &self,
        schema: &Arc<Schema>,
        attributes: &Attributes,
        kind: Kind,
        patience: Option<Duration>,
    ) -> Result<Seat, ApiError> {
        let since = real::now();
        let seat = |place, stage| Seat { schema: schema.clone(), kind, place, since, stage };
        self.end_period(since);
        let (place, turn) = match patience.map(|_| schema.level.arrive(|| schema.flow_of(attributes))) {
            None => (None, None),
            Some(Arrival::Seated { takes_back }) => {
                if takes_back {
                    shares::divide(self.seats, &self.table.read().levels);
                }
                (Some(Place::SEAT), None)
            }
            Some(Arrival::Queued { place, turn, length }) => (Some(place), Some((turn, length))),
            Some(Arrival::Refused(outcome)) => {
                schema.count(|usage| usage.refused(outcome));
                return Err(schema.refusal(outcome));
            }
        };
        let Some((turn, length)) = turn else {
            schema.count(|usage| usage.seated(kind, Duration::ZERO));
            return Ok(seat(place, Stage::Seated));
        };
        schema.count(|usage| usage.queued(kind, length));
        // Boxed, so that the many requests that never wait carry no timer.
        Box::pin(self.wait(seat(place, Stage::Waiting), turn, since + patience.unwrap_or_default())).await
    }

    async fn wait(&self, mut seat: Seat, mut turn: level::Turn, deadline: Instant) -> Result<Seat, ApiError> {
        let _waiting = Waiting::begin();
        // If no further request comes, those that wait see to it that their level borrows.
        let period_ends = || self.origin + Duration::from_millis(self.period_ends.load(Ordering::Relaxed) + 1);
        while real::timeout_at(deadline.min(period_ends()), &mut turn).await.is_err() {
            let now = real::now();
            if now >= deadline {
                seat.stage = Stage::TimedOut;
                return Err(seat.schema.refusal(Outcome::TimeOut));
            }
            self.refresh();
            self.end_period(now);
        }
        let now = real::now();
        seat.schema.count(|usage| {
            usage.left_queue(seat.kind);
            usage.seated(seat.kind, now - seat.since);
        });
        (seat.stage, seat.since) = (Stage::Seated, now);
        Ok(seat)
    }

    fn end_period(&self, now: Instant) {
        let now = (now - self.origin).as_millis() as u64;
        let (ends, length) = (self.period_ends.load(Ordering::Relaxed), PERIOD.as_millis() as u64);
        let Some(passed) = now.checked_sub(ends).map(|late| late / length + 1) else { return };
        if self.period_ends.compare_exchange(ends, ends + passed * length, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        {
            let levels = &self.table.read().levels;
            levels.iter().for_each(|level| level.end_periods(passed));
            shares::divide(self.seats, levels);
        }
    }

    fn refresh(&self) {
        if !self.is_stale.load(Ordering::Acquire) {
            return;
        }
        let mut table = self.table.write();
        let objects = {
            let objects = self.objects.lock();
            self.is_stale.swap(false, Ordering::AcqRel).then(|| objects.clone())
        };
        if let Some(objects) = objects {
            *table = table.successor(&objects, self.seats);
            shares::divide(self.seats, &table.levels);
        }
    }
}

/// An object's name, UID and spec.
type Entry<T> = (String, HeaderValue, Arc<T>);

/// The two objects that every cluster must have count even while they are deleted.
fn entries<T: Json + Default + Send + Sync + 'static>(objects: &[Stored], kind: &str) -> Vec<Entry<T>> {
    let entry = |object: &Stored| {
        // The spec is kept on the object, so that the forks of a cluster parse and hold it once.
        let parse = || Arc::new(part::<T>(object, "spec"));
        let spec = object.view().get_or_init(|| Box::new(parse())).downcast_ref().cloned().unwrap_or_else(parse);
        let uid = HeaderValue::from_str(object.field("metadata.uid").unwrap_or_default());
        (object.name().to_owned(), uid.unwrap_or(HeaderValue::from_static("")), spec)
    };
    let mut entries: Vec<Entry<T>> = objects.iter().filter(|it| it.body().raw("spec").is_some()).map(entry).collect();
    for name in [EXEMPT, CATCH_ALL] {
        if entries.iter().all(|(own, ..)| own != name) {
            let default = bootstrap_objects().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
            entries.extend(
                default.map(|mut it| {
                    (name.into(), HeaderValue::from_static(""), Arc::new(T::from_value(it["spec"].take())))
                }),
            );
        }
    }
    entries
}

impl Table {
    /// A level that stays keeps its queues, and one that goes still serves those who wait in them.
    fn successor(&self, objects: &Objects, seats: usize) -> Self {
        let specs = entries::<PriorityLevelConfigurationSpec>(&objects.levels, "PriorityLevelConfiguration");
        let all_shares = specs.iter().map(|(.., spec)| Shape::shares(spec)).sum();
        let level = |(name, _, spec): &Entry<PriorityLevelConfigurationSpec>| {
            let kept = self.levels.iter().find(|level| level.name == *name).cloned();
            let level = kept.unwrap_or_else(|| Level::new(name));
            level.reshape(Shape::of(spec, seats, all_shares));
            level
        };
        let levels: Vec<_> = specs.iter().map(level).collect();
        let schema = |(name, uid, spec): Entry<FlowSchemaSpec>| {
            let index = specs.iter().position(|(level, ..)| *level == spec.priority_level_configuration.name)?;
            let level = levels[index].clone();
            let kept = self.schemas.iter().find(|old| old.name == name && Arc::ptr_eq(&old.level, &level));
            let usage = kept.map(|old| old.usage.clone()).unwrap_or_default();
            Some(Arc::new(Schema { name, spec, level, uids: [uid, specs[index].1.clone()], usage }))
        };
        let mut schemas: Vec<_> = entries(&objects.schemas, "FlowSchema").into_iter().filter_map(schema).collect();
        schemas
            .sort_unstable_by(|a, b| (a.spec.matching_precedence, &a.name).cmp(&(b.spec.matching_precedence, &b.name)));
        Self { schemas, levels }
    }
}

impl Schema {
    pub fn add_headers(&self, headers: &mut HeaderMap) {
        headers.insert(SCHEMA_UID, self.uids[0].clone());
        headers.insert(LEVEL_UID, self.uids[1].clone());
    }

    fn flow_of(&self, attributes: &Attributes) -> u64 {
        let distinguisher = match self.spec.distinguisher_method.as_ref().map(|method| method.r#type.as_str()) {
            Some("ByUser") => &attributes.user.name,
            Some(_) => &attributes.namespace,
            None => "",
        };
        let mut hasher = DefaultHasher::new();
        (&self.name, distinguisher).hash(&mut hasher);
        hasher.finish()
    }

    fn count(&self, change: impl FnOnce(&mut Usage)) {
        change(self.usage.lock().get_or_insert_default());
    }

    fn refusal(&self, outcome: Outcome) -> ApiError {
        let (level, reason) = (&self.level.name, outcome.label());
        let message = format!("Too many requests at the priority level {level:?} ({reason}); try again later");
        ApiError::too_many_requests(message).with_retry_after(1)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let took = self.since.elapsed();
        if let Some(place) = &self.place {
            self.schema.level.leave(place, matches!(self.stage, Stage::Seated).then_some(took));
        }
        self.schema.count(|usage| match self.stage {
            Stage::Seated => usage.ended(self.kind, took),
            Stage::Waiting => usage.gave_up(self.kind, Outcome::Cancelled, took),
            Stage::TimedOut => usage.gave_up(self.kind, Outcome::TimeOut, took),
        });
    }
}
