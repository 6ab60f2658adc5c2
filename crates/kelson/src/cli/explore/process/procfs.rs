//! What Linux tells of processes. One that ends meanwhile is left out.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::time::Duration;

use rustix::process::Pid;

/// The unit of the times in `/proc` on every architecture that kelson runs on.
const TICK: Duration = Duration::from_millis(10);
const LISTENING: &str = "0A";

/// The fields that follow the program's name, which may itself hold anything.
fn stat(process: &str) -> Vec<i64> {
    let text = fs::read(format!("/proc/{process}/stat")).unwrap_or_default();
    let fields = String::from_utf8_lossy(text.rsplit(|&byte| byte == b')').next().unwrap_or_default());
    fields.split_whitespace().map(|field| field.parse().unwrap_or_default()).collect()
}

pub(super) fn descendants(ancestor: Pid) -> Vec<Pid> {
    let pid = |number: i64| Pid::from_raw(number.try_into().ok()?);
    let with_parent = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        Some((pid(name.parse().ok()?)?, pid(*stat(&name).get(1)?)?))
    };
    let mut others: Vec<_> = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect();
    let (mut family, mut next) = (vec![ancestor], 0);
    while let Some(&member) = family.get(next) {
        family.extend(others.extract_if(.., |(_, parent)| *parent == member).map(|(child, _)| child));
        next += 1;
    }
    family.split_off(1)
}

/// The TCP ports on which the descendants listen.
pub(super) fn listening_ports(ancestor: Pid) -> BTreeSet<u16> {
    let files = descendants(ancestor).into_iter().flat_map(|it| fs::read_dir(format!("/proc/{}/fd", it.as_raw_pid())));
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
pub(in crate::cli::explore) fn cpu_time() -> Duration {
    let ticks: i64 = stat("self").iter().skip(11).take(4).sum();
    TICK * u32::try_from(ticks).unwrap_or_default()
}
