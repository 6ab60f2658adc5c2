//! The flags on modes, batches and truncation, which the audit log and the audit webhook each have.

use std::time::Duration;

use anyhow::{Result, ensure};
use kelson_config::file::duration;
use kelson_server::{AuditMode, Batching, Delivery, Truncation};

use super::Switch;

fn parse_mode(text: &str) -> Result<AuditMode, &'static str> {
    match text {
        "batch" => Ok(AuditMode::Batch),
        "blocking" => Ok(AuditMode::Blocking),
        "blocking-strict" => Ok(AuditMode::BlockingStrict),
        _ => Err("must be batch, blocking or blocking-strict"),
    }
}

macro_rules! delivery_options {
    ($name:ident, $prefix:literal, size $size:literal, wait $wait:literal, throttle $throttle:literal $qps:literal $burst:literal) => {
        #[derive(clap::Args)]
        pub(super) struct $name {
            /// batch lets no request wait for its events, and blocking does. blocking-strict also refuses a request
            /// whose first event is not stored
            #[arg(id = concat!($prefix, "mode"), long = concat!($prefix, "mode"), value_name = "MODE")]
            #[arg(default_value = "batch", value_parser = parse_mode)]
            mode: AuditMode,

            /// How many events may wait for a batch. Further ones are lost
            #[arg(id = concat!($prefix, "batch-buffer-size"), long = concat!($prefix, "batch-buffer-size"))]
            #[arg(value_name = "COUNT", default_value = "10000")]
            buffer_size: usize,

            /// The most events in a batch
            #[arg(id = concat!($prefix, "batch-max-size"), long = concat!($prefix, "batch-max-size"))]
            #[arg(value_name = "COUNT", default_value = $size)]
            max_size: usize,

            /// How long a batch waits to fill
            #[arg(id = concat!($prefix, "batch-max-wait"), long = concat!($prefix, "batch-max-wait"))]
            #[arg(value_name = "DURATION", default_value = $wait, value_parser = duration)]
            max_wait: Duration,

            /// Whether the next two flags limit the rate of batches
            #[arg(id = concat!($prefix, "batch-throttle-enable"), long = concat!($prefix, "batch-throttle-enable"))]
            #[arg(switch = $throttle)]
            throttles: bool,

            /// Batches a second
            #[arg(id = concat!($prefix, "batch-throttle-qps"), long = concat!($prefix, "batch-throttle-qps"))]
            #[arg(value_name = "RATE", default_value = $qps)]
            qps: f64,

            /// Batches at once, after a pause
            #[arg(id = concat!($prefix, "batch-throttle-burst"), long = concat!($prefix, "batch-throttle-burst"))]
            #[arg(value_name = "COUNT", default_value = $burst)]
            burst: u32,

            /// Whether the next two flags limit sizes
            #[arg(id = concat!($prefix, "truncate-enabled"), long = concat!($prefix, "truncate-enabled"), switch = false)]
            truncates: bool,

            /// A larger event goes without its bodies, or is lost if that is not enough
            #[arg(id = concat!($prefix, "truncate-max-event-size"), long = concat!($prefix, "truncate-max-event-size"))]
            #[arg(value_name = "BYTES", default_value = "102400")]
            max_event_bytes: usize,

            /// A larger batch is split
            #[arg(id = concat!($prefix, "truncate-max-batch-size"), long = concat!($prefix, "truncate-max-batch-size"))]
            #[arg(value_name = "BYTES", default_value = "10485760")]
            max_batch_bytes: usize,

            /// The version of the events
            #[arg(id = concat!($prefix, "version"), long = concat!($prefix, "version"), value_name = "VERSION")]
            #[arg(default_value = "audit.k8s.io/v1", value_parser = ["audit.k8s.io/v1"])]
            _version: String,
        }

        impl $name {
            pub(super) fn delivery(&self) -> Result<Delivery> {
                let Self { mode, buffer_size, max_size, max_wait, max_event_bytes, max_batch_bytes, .. } = *self;
                let batching = Batching { buffer_size, max_size, max_wait, throttle: self.throttles.then_some((self.qps, self.burst)) };
                let truncation = self.truncates.then_some(Truncation { max_event_bytes, max_batch_bytes });
                checked($prefix, Delivery { mode, batching: (mode == AuditMode::Batch).then_some(batching), truncation })
            }
        }
    };
}

delivery_options!(LogDelivery, "audit-log-", size "1", wait "0s", throttle false "0" "0");
delivery_options!(WebhookDelivery, "audit-webhook-", size "400", wait "30s", throttle true "10" "15");

fn checked(prefix: &str, delivery: Delivery) -> Result<Delivery> {
    if let Some(Batching { buffer_size, max_size, throttle, .. }) = delivery.batching {
        ensure!(buffer_size > 0, "--{prefix}batch-buffer-size must be positive");
        ensure!(max_size > 0, "--{prefix}batch-max-size must be positive");
        ensure!(
            throttle.is_none_or(|(qps, _)| qps.is_finite() && qps > 0.0),
            "--{prefix}batch-throttle-qps must be positive"
        );
        ensure!(throttle.is_none_or(|(_, burst)| burst > 0), "--{prefix}batch-throttle-burst must be positive");
    }
    if let Some(Truncation { max_event_bytes, max_batch_bytes }) = delivery.truncation {
        ensure!(max_event_bytes > 0, "--{prefix}truncate-max-event-size must be positive");
        ensure!(
            max_batch_bytes >= max_event_bytes,
            "--{prefix}truncate-max-batch-size must be at least the size of an event"
        );
    }
    Ok(delivery)
}
