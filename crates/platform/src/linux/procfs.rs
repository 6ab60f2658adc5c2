//! What `/proc` tells of processes.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::time::Duration;

use rustix::process::Pid;

use crate::Usage;

/// The unit of the times in `/proc` on every architecture that kelson runs on.
const TICK: Duration = Duration::from_millis(10);
const LISTENING: &str = "0A";
// Places among the fields that `stat` returns.
const PARENT: usize = 1;
const OWN_TIMES: std::ops::Range<usize> = 11..13;
const TIMES_WITH_CHILDREN: std::ops::Range<usize> = 11..15;
const START_TIME: usize = 19;

/// The fields that follow the program's name, which may itself hold anything.
fn stat(process: &str) -> Vec<u64> {
    let text = fs::read(format!("/proc/{process}/stat")).unwrap_or_default();
    let fields = String::from_utf8_lossy(text.rsplit(|&byte| byte == b')').next().unwrap_or_default());
    fields.split_whitespace().map(|field| field.parse().unwrap_or_default()).collect()
}

fn duration(ticks: &[u64]) -> Duration {
    TICK.mul_f64(ticks.iter().sum::<u64>() as f64)
}

pub(crate) fn processes_with_parents() -> Vec<(Pid, Pid)> {
    let pid = |number: u64| Pid::from_raw(number.try_into().ok()?);
    let with_parent = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        Some((pid(name.parse().ok()?)?, pid(*stat(&name).get(PARENT)?)?))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect()
}

pub(crate) fn listening_ports(processes: &[Pid]) -> BTreeSet<u16> {
    let files = processes.iter().flat_map(|it| fs::read_dir(format!("/proc/{}/fd", it.as_raw_pid())));
    let targets = files.flatten().flatten().flat_map(|file| fs::read_link(file.path()));
    let open: HashSet<_> = targets.map(|target| target.into_os_string()).collect();
    let port = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let is_theirs = open.contains(std::ffi::OsStr::new(&format!("socket:[{}]", fields.get(9)?)));
        u16::from_str_radix(fields[1].rsplit(':').next()?, 16).ok().filter(|_| is_theirs && fields[3] == LISTENING)
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| fs::read_to_string(path).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(port).collect()
}

/// Of this process, and of all its descendants that have ended.
pub fn cpu_time() -> Duration {
    stat("self").get(TIMES_WITH_CHILDREN).map(duration).unwrap_or_default()
}

pub fn own_usage() -> Usage {
    let [status, limits, system] = ["self/status", "self/limits", "stat"]
        .map(|file| fs::read_to_string(format!("/proc/{file}")).unwrap_or_default());
    let stat = stat("self");
    let seconds = |places| stat.get(places).map(|ticks| duration(ticks).as_secs_f64());
    let bytes = |key| number_after(&status, key).map(|kib| kib * 1024.0);
    let since_boot = seconds(START_TIME..START_TIME + 1);
    Usage {
        cpu_seconds: seconds(OWN_TIMES),
        resident_bytes: bytes("VmRSS:"),
        virtual_bytes: bytes("VmSize:"),
        open_files: fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as f64),
        max_open_files: number_after(&limits, "Max open files"),
        start_seconds: number_after(&system, "btime").zip(since_boot).map(|(boot, since)| boot + since),
    }
}

fn number_after(text: &str, key: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}
