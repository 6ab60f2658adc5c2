//! The report for people.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::Serializer;

use super::{Finding, Report, Verdict};

const MOST_LISTED: usize = 10;

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (number, finding) in self.findings.iter().enumerate() {
            writeln!(out, "Finding {}: {}", number + 1, self.details(finding))?;
        }
        let mut excused = BTreeMap::<_, Vec<_>>::new();
        for attempt in &self.disturbances {
            attempt.verdict.excuse().into_iter().for_each(|why| excused.entry(why).or_default().push(&attempt.id));
        }
        for (why, ids) in excused {
            writeln!(out, "Not judged, as {why}:\n{}", list("  ", ids))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "Note: {note}"))?;
        let outcome = match (self.findings.len(), &self.error) {
            (0, Some(_)) if self.disturbances.is_empty() => return writeln!(out, "Could not judge."),
            (0, Some(_)) => "Could not judge".to_owned(),
            (0, None) => "No findings".to_owned(),
            (1, _) => "1 finding".to_owned(),
            (count, _) => format!("{count} findings"),
        };
        let (judged, planned, seconds) = (self.judged(), self.disturbances.len(), self.took.as_secs());
        writeln!(
            out,
            "{outcome}. {judged} of {planned} disturbances were judged in {seconds} s, with seed {}.",
            self.seed
        )
    }
}

impl Report {
    pub(super) fn details(&self, finding: &Finding) -> String {
        let like = Verdict::LikeFinding(finding.id.clone());
        let alike = self.disturbances.iter().filter(|it| it.verdict == like).map(|it| &it.disturbance);
        let sections = [
            ("Difference from undisturbed runs", list("    ", &finding.differences)),
            ("Requests around the disturbance", finding.requests.iter().map(|it| format!("    {it}\n")).collect()),
            ("The operator's last lines", list("    ", finding.operator_output.lines())),
            ("The scenario's last lines", list("    ", finding.scenario_output.lines())),
            ("It looked the same, but was not replayed, when", list("    ", alike)),
            ("Replay it with", format!("    {}\n", command(&finding.replay, on_one_line))),
        ];
        let sections = sections.iter().filter(|(_, body)| !body.is_empty());
        let sections: String = sections.map(|(title, body)| format!("  {title}:\n{body}")).collect();
        format!("{}\n  Disturbance: {}\n{sections}", finding.summary, finding.disturbance)
    }
}

fn list(indent: &str, items: impl IntoIterator<Item: fmt::Display>) -> String {
    let mut items = items.into_iter();
    let shown: String = items.by_ref().take(MOST_LISTED).map(|item| format!("{indent}{item}\n")).collect();
    match items.count() {
        0 => shown,
        more => format!("{shown}{indent}and {more} more\n"),
    }
}

fn command(words: &[String], quote: fn(&str) -> String) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

pub(super) fn as_command<S: Serializer>(words: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&command(words, quoted))
}

/// Only single quotes, which every shell and every splitter of words reads alike.
fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,+@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r#"'"'"'"#)) }
}

/// A terminal gets no control characters, so the shell makes them.
fn on_one_line(word: &str) -> String {
    if word.chars().all(|c| c.is_alphanumeric() || c.is_ascii_graphic() || c == ' ') {
        return quoted(word);
    }
    let mut escaped = String::new();
    for byte in word.bytes() {
        let _ = match byte {
            b'\n' => write!(escaped, r"\n"),
            b' '..=b'~' if !b"\\'".contains(&byte) => write!(escaped, "{}", char::from(byte)),
            _ => write!(escaped, r"\0{byte:03o}"),
        };
    }
    format!(r#""$(printf %b '{escaped}')""#)
}
