//! The `process_*` series. They come from `/proc`, so other systems than Linux have none.

use std::fmt;
use std::fs::{read_dir, read_to_string};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType::{Counter, Gauge};
use prometheus_client::metrics::counter::ConstCounter;

/// The unit of times in `/proc`, whatever the kernel's own clock.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Debug)]
pub(super) struct Process;

impl Collector for Process {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let [stat, status, limits, system] = ["self/stat", "self/status", "self/limits", "stat"]
            .map(|file| read_to_string(format!("/proc/{file}")).unwrap_or_default());
        // Fields count from 1. The second is the program's name in brackets, which may hold anything.
        let seconds = |field: usize| {
            let ticks: f64 = stat.rsplit_once(')')?.1.split_whitespace().nth(field - 3)?.parse().ok()?;
            Some(ticks / TICKS_PER_SECOND)
        };
        if let Some((user, kernel)) = seconds(14).zip(seconds(15)) {
            let cpu = encoder.encode_descriptor("process_cpu_seconds", "CPU time used", None, Counter)?;
            ConstCounter::new(user + kernel).encode(cpu)?;
        }
        let bytes = |key| number_after(&status, key).map(|kib| kib * 1024.0);
        let started = number_after(&system, "btime").zip(seconds(22)).map(|(boot, since)| boot + since);
        let gauges = [
            ("process_resident_memory_bytes", "Memory in use", bytes("VmRSS:")),
            ("process_virtual_memory_bytes", "Address space in use", bytes("VmSize:")),
            ("process_open_fds", "Open files", read_dir("/proc/self/fd").ok().map(|files| files.count() as f64)),
            ("process_max_fds", "The limit on open files", number_after(&limits, "Max open files")),
            ("process_start_time_seconds", "When the process started, since the epoch", started),
        ];
        for (name, help, value) in gauges {
            if let Some(value) = value {
                encoder.encode_descriptor(name, help, None, Gauge)?.encode_gauge(&value)?;
            }
        }
        Ok(())
    }
}

fn number_after(text: &str, key: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}
