//! The `apiserver_flowcontrol_*` series.

use std::fmt;
use std::time::Duration;

use kelson_catalog::Tally;
use kelson_clock::real;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

use super::level::Demand;
use super::{FlowControl, Kind};

const SECONDS: [f64; 13] = [0.0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 15.0, 30.0];
const LENGTHS: [f64; 8] = [0.0, 10.0, 25.0, 50.0, 100.0, 250.0, 500.0, 1000.0];

/// Why a request got no seat.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    ConcurrencyLimit,
    QueueFull,
    TimeOut,
    Cancelled,
}

impl Outcome {
    const LABELS: [&str; 4] = ["concurrency-limit", "queue-full", "time-out", "cancelled"];

    pub fn label(self) -> &'static str {
        Self::LABELS[self as usize]
    }
}

/// What has become of the requests that one schema matched.
#[derive(Clone, Default)]
pub(super) struct Usage {
    seated: [usize; Kind::COUNT],
    waiting: [usize; Kind::COUNT],
    refusals: [u64; 4],
    waits: Tally<13>,
    vain_waits: Tally<13>,
    runs: Tally<13>,
    queue_lengths: Tally<8>,
}

impl Usage {
    pub fn refused(&mut self, outcome: Outcome) {
        self.refusals[outcome as usize] += 1;
    }

    pub fn queued(&mut self, kind: Kind, length: usize) {
        self.waiting[kind as usize] += 1;
        self.queue_lengths.observe(&LENGTHS, length as f64);
    }

    pub fn left_queue(&mut self, kind: Kind) {
        self.waiting[kind as usize] -= 1;
    }

    pub fn gave_up(&mut self, kind: Kind, outcome: Outcome, waited: Duration) {
        self.left_queue(kind);
        self.refused(outcome);
        self.vain_waits.observe(&SECONDS, waited.as_secs_f64());
    }

    pub fn seated(&mut self, kind: Kind, waited: Duration) {
        self.seated[kind as usize] += 1;
        self.waits.observe(&SECONDS, waited.as_secs_f64());
    }

    pub fn ended(&mut self, kind: Kind, took: Duration) {
        self.seated[kind as usize] -= 1;
        self.runs.observe(&SECONDS, took.as_secs_f64());
    }
}

/// A name after the common prefix, a help text, and how to get the value.
type Gauge<T> = (&'static str, &'static str, fn(&T) -> f64);

const OF_LEVELS: [Gauge<Demand>; 7] = [
    ("nominal_limit_seats", "A level's share of the seats", |it| it.shape.nominal as f64),
    ("lower_limit_seats", "The seats that a level never lends", |it| it.shape.lower as f64),
    ("upper_limit_seats", "The most seats that a level can have by borrowing", |it| it.shape.upper as f64),
    ("current_limit_seats", "The seats that a level has now", |it| it.limit as f64),
    ("demand_seats_high_watermark", "The most seats that a level lately had a use for", |it| it.peak as f64),
    ("demand_seats_smoothed", "That demand, as it fades over minutes", |it| it.smoothed),
    ("target_seats", "What the seats are divided in proportion to", Demand::target),
];

/// A request takes one seat, so the two measures agree.
const OF_SCHEMAS: [Gauge<Usage>; 4] = [
    ("current_executing_requests", "Requests that hold a seat", |it| it.seated.iter().sum::<usize>() as f64),
    ("current_executing_seats", "Seats that are held", |it| it.seated.iter().sum::<usize>() as f64),
    ("current_inqueue_requests", "Requests that wait for a seat", |it| it.waiting.iter().sum::<usize>() as f64),
    ("current_inqueue_seats", "Seats that are waited for", |it| it.waiting.iter().sum::<usize>() as f64),
];

impl FlowControl {
    /// How many requests of a kind are seated, and how many wait.
    pub fn usage(&self, kind: Kind) -> (usize, usize) {
        let table = self.table.read();
        let of_schemas = table.schemas.iter().filter_map(|schema| {
            schema.usage.lock().as_ref().map(|it| (it.seated[kind as usize], it.waiting[kind as usize]))
        });
        of_schemas.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1))
    }

    pub fn encode(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        self.refresh();
        self.end_period(real::now());
        let (schemas, levels) = {
            let table = self.table.read();
            (table.schemas.clone(), table.levels.clone())
        };
        let used = schemas.iter().filter_map(|schema| {
            let labels = [("flow_schema", &*schema.name), ("priority_level", &*schema.level.name)];
            Some((labels, schema.usage.lock().clone()?))
        });
        let (used, name): (Vec<_>, _) = (used.collect(), |suffix: &str| format!("apiserver_flowcontrol_{suffix}"));
        let with = |labels: &[(&'static str, &str)], label, value: &str| -> Vec<(&'static str, String)> {
            labels.iter().copied().chain([(label, value)]).map(|(label, value)| (label, value.to_owned())).collect()
        };

        for (suffix, help, value) in OF_LEVELS {
            let name = name(suffix);
            let mut family = encoder.encode_descriptor(&name, help, None, MetricType::Gauge)?;
            for level in &levels {
                family.encode_family(&[("priority_level", &*level.name)])?.encode_gauge(&value(&level.demand()))?;
            }
        }
        for (suffix, help, value) in OF_SCHEMAS {
            let name = name(suffix);
            let mut family = encoder.encode_descriptor(&name, help, None, MetricType::Gauge)?;
            used.iter().try_for_each(|(labels, usage)| family.encode_family(labels)?.encode_gauge(&value(usage)))?;
        }

        let (name, help) = ("apiserver_flowcontrol_dispatched_requests", "Requests that got a seat");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
        used.iter()
            .try_for_each(|(labels, it)| ConstCounter::new(it.waits.count()).encode(family.encode_family(labels)?))?;

        let (name, help) = ("apiserver_flowcontrol_rejected_requests", "Requests that got no seat");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
        for (labels, usage) in &used {
            for (reason, count) in Outcome::LABELS.into_iter().zip(usage.refusals).filter(|(_, count)| *count > 0) {
                ConstCounter::new(count).encode(family.encode_family(&with(labels, "reason", reason))?)?;
            }
        }

        let (name, help) = ("apiserver_flowcontrol_request_wait_duration_seconds", "Time spent in a queue");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (labels, usage) in &used {
            for (execute, waits) in
                [("true", usage.waits), ("false", usage.vain_waits)].iter().filter(|it| it.1.count() > 0)
            {
                waits.encode(&SECONDS, family.encode_family(&with(labels, "execute", execute))?)?;
            }
        }

        let (name, help) = ("apiserver_flowcontrol_request_execution_seconds", "Time for which a seat was held");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        for (labels, usage) in &used {
            usage.runs.encode(&SECONDS, family.encode_family(&with(labels, "type", "regular"))?)?;
        }

        let (name, help) =
            ("apiserver_flowcontrol_request_queue_length_after_enqueue", "Length of the queue that a request joined");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        let mut queued = used.iter().filter(|(_, usage)| usage.queue_lengths.count() > 0);
        queued.try_for_each(|(labels, usage)| usage.queue_lengths.encode(&LENGTHS, family.encode_family(labels)?))
    }
}
