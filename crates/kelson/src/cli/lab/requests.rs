//! `kelson requests`.

use std::process::ExitCode;

use anyhow::Result;

use super::{Common, table};
use crate::lab::{Fight, Repeat, Request, Summary, Tally};

/// The JSON has every entry.
const MAX_SHOWN: usize = 10;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Only the requests that this user sent or was impersonated in [default: those of all users]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,

    /// Also list the requests one by one
    #[arg(long)]
    log: bool,

    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        self.common.report(&self.common.client()?.requests(self.user.as_deref(), self.log).await?, text)
    }
}

fn text(summary: &Summary) -> String {
    let by = summary.user.as_ref().map_or("all users", String::as_str);
    let mut head = vec![[format!("Requests by {by}: {}", summary.total)]];
    for (cut, what) in [(summary.cut, "requests"), (summary.history_cut, "changes, in which fights are found,")] {
        let line = cut.map(|cut| {
            format!("The recording was cut at its bound: {} {what} up to {:.3} are missing.", cut.dropped, cut.until)
        });
        head.extend(line.map(|line| [line]));
    }
    head.extend(summary.notes.iter().map(|note| [note.clone()]));
    let parts = [
        table(&head),
        with_heading(["COUNT", "VERB", "RESOURCE", "ANSWERS", "USER"], summary.requests.iter().map(tally)),
        section("Hot loops", &summary.hot_loops, |it| format!("{}, {} of them within 20 s", repeat(it), it.peak)),
        section("Writes that change nothing", &summary.no_op_writes, repeat),
        section("Managers fighting over a field", &summary.fights, fight),
        with_heading(["TIME", "VERB", "RESOURCE", "OBJECT", "ANSWER", "USER"], summary.log.iter().map(request)),
    ];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

fn with_heading<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = Vec::from_iter([heading.map(String::from)].into_iter().chain(rows));
    if rows.len() > 1 { table(&rows) } else { String::new() }
}

fn section<T>(title: &str, entries: &[T], line: impl Fn(&T) -> String) -> String {
    let more = (entries.len() > MAX_SHOWN).then(|| format!("and {} more", entries.len() - MAX_SHOWN));
    let lines = entries.iter().take(MAX_SHOWN).map(line).chain(more);
    with_heading([&format!("{title}:")], lines.map(|line| [format!("  {line}")]))
}

fn tally(tally: &Tally) -> [String; 5] {
    let codes = tally.codes.iter().map(|(code, count)| format!("{code}: {count}"));
    let answers = Vec::from_iter(codes.chain((tally.faulted > 0).then(|| format!("faults: {}", tally.faulted))));
    [tally.count.to_string(), tally.verb.clone(), tally.resource.clone(), answers.join(", "), tally.user.clone()]
}

fn object(namespace: &str, name: &str) -> String {
    match (namespace, name) {
        ("", _) => name.into(),
        (_, "") => format!("in {namespace}"),
        _ => format!("{namespace}/{name}"),
    }
}

fn repeat(Repeat { user, verb, resource, namespace, name, count, .. }: &Repeat) -> String {
    let (what, plural) = (format!("{verb} {resource} {}", object(namespace, name)), if *count == 1 { "" } else { "s" });
    format!("{} by {user}: {count} time{plural}", what.trim_end())
}

fn fight(Fight { resource, namespace, name, field, managers, overwrites, .. }: &Fight) -> String {
    let [one, other] = managers.each_ref().map(|it| format!("{} (user {})", it.manager, it.user));
    format!(
        "{field} of {resource} {}: {one} and {other} overwrote each other {overwrites} times",
        object(namespace, name)
    )
}

fn request(request: &Request) -> [String; 6] {
    let remarks = [
        Some(request.code.to_string()),
        request.revision.map(|revision| format!("revision {revision}")),
        request.no_op.then(|| "no change".into()),
        request.fault.map(|id| format!("fault {id}")),
    ];
    [
        format!("{:.3}", request.time),
        request.verb.clone(),
        request.target(),
        object(&request.namespace, &request.name),
        Vec::from_iter(remarks.into_iter().flatten()).join(", "),
        request.user.clone(),
    ]
}
