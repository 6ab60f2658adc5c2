//! The `process_*` series.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType::{Counter, Gauge};
use prometheus_client::metrics::counter::ConstCounter;

#[derive(Debug)]
pub(super) struct Process;

impl Collector for Process {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let usage = kelson_platform::own_usage();
        if let Some(seconds) = usage.cpu_seconds {
            let cpu = encoder.encode_descriptor("process_cpu_seconds", "CPU time used", None, Counter)?;
            ConstCounter::new(seconds).encode(cpu)?;
        }
        let gauges = [
            ("process_resident_memory_bytes", "Memory in use", usage.resident_bytes),
            ("process_virtual_memory_bytes", "Address space in use", usage.virtual_bytes),
            ("process_open_fds", "Open files", usage.open_files),
            ("process_max_fds", "The limit on open files", usage.max_open_files),
            ("process_start_time_seconds", "When the process started, since the epoch", usage.start_seconds),
        ];
        for (name, help, value) in gauges {
            if let Some(value) = value {
                encoder.encode_descriptor(name, help, None, Gauge)?.encode_gauge(&value)?;
            }
        }
        Ok(())
    }
}
