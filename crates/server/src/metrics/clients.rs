//! Series about clients: the certificates of those outside, and the requests of the controllers within.

use std::fmt;
use std::time::Duration;

use http::Method;
use kelson_catalog::Tally;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

use super::ByCode;

const LIFETIMES: [f64; 14] = [
    0.0,
    1800.0,
    3600.0,
    7200.0,
    21600.0,
    43200.0,
    86400.0,
    172_800.0,
    345_600.0,
    604_800.0,
    2_592_000.0,
    7_776_000.0,
    15_552_000.0,
    31_104_000.0,
];
const SECONDS: [f64; 12] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0];
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
const HOST: (&str, &str) = ("host", "in-process");

#[derive(Debug, Default)]
pub(crate) struct Clients {
    lifetimes: Mutex<Tally<14>>,
    by_method: [Mutex<(ByCode, Tally<12>)>; METHODS.len()],
}

/// One of the methods that controllers use.
#[derive(Clone, Copy)]
pub(crate) struct OwnMethod(usize);

impl OwnMethod {
    pub fn of(method: &Method) -> Option<Self> {
        METHODS.iter().position(|known| known == method).map(Self)
    }
}

impl Clients {
    pub fn showed_certificate(&self, seconds_left: i64) {
        self.lifetimes.lock().observe(&LIFETIMES, seconds_left as f64);
    }

    pub fn called(&self, OwnMethod(method): OwnMethod, code: u16, took: Duration) {
        let (by_code, durations) = &mut *self.by_method[method].lock();
        by_code.add(code, 1);
        durations.observe(&SECONDS, took.as_secs_f64());
    }
}

impl Collector for Clients {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let name = "apiserver_client_certificate_expiration_seconds";
        let (lifetimes, help) = (*self.lifetimes.lock(), "Time that the certificate of a request had left");
        lifetimes.encode(&LIFETIMES, encoder.encode_descriptor(name, help, None, MetricType::Histogram)?)?;

        let rows: Vec<_> = METHODS.into_iter().zip(self.by_method.iter().map(|it| it.lock().clone())).collect();
        let help = "Requests of the controllers and the scheduler";
        let mut family = encoder.encode_descriptor("rest_client_requests", help, None, MetricType::Counter)?;
        for (method, (by_code, _)) in &rows {
            for (code, count) in &by_code.0 {
                ConstCounter::new(*count)
                    .encode(family.encode_family(&([("code", *code)], [HOST, ("method", method)]))?)?;
            }
        }
        let (name, help) = ("rest_client_request_duration_seconds", "Time until their answers began");
        let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
        rows.iter().try_for_each(|(verb, (_, durations))| {
            durations.encode(&SECONDS, family.encode_family(&[HOST, ("verb", verb)])?)
        })
    }
}
