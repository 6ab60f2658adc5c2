//! `kelson history`.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{Common, terminal};
use crate::lab::{ChangeType, History, HistoryEntry, HistoryQuery};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The object, such as configmap/settings. It may have been deleted
    #[arg(value_name = "KIND/NAME", num_args = 1..=2, required = true)]
    object: Vec<String>,

    /// The object's namespace [default: that of the kubeconfig's context]
    #[arg(short, long)]
    namespace: Option<String>,

    /// Show the values of Secrets
    #[arg(long)]
    show_secrets: bool,

    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let object = self.object.join("/");
        let parts =
            object.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty() && !name.contains('/'));
        let (kind, name) = parts.context("name the object as KIND/NAME, such as configmap/settings")?;
        let client = self.common.client()?;
        let namespace = self.namespace.as_deref().unwrap_or(client.0.default_namespace());
        let query = HistoryQuery { show_secrets: self.show_secrets, ..HistoryQuery::new(kind, namespace, name) };
        self.common.report(&client.history(&query).await?, text)
    }
}

fn text(history: &History) -> String {
    let start = match (history.cut, history.earlier_revision) {
        (Some(cut), _) => Some(format!(
            "The recording was cut at its bound: {} changes to {} up to {:.3} are missing.\n",
            cut.dropped, history.resource, cut.until
        )),
        (None, Some(revision)) => Some(format!("The object was at revision {revision} when the recording began.\n")),
        (None, None) => None,
    };
    Vec::from_iter(start.into_iter().chain(history.revisions.iter().map(revision))).join("\n")
}

fn revision(entry: &HistoryEntry) -> String {
    let HistoryEntry { revision, time, user, manager, verb, subresource, diff, .. } = entry;
    let what = match entry.change_type {
        ChangeType::Added => "added",
        ChangeType::Modified => "modified",
        ChangeType::Deleted => "deleted",
    };
    let how = [verb.as_str(), subresource, if entry.apply { "(apply)" } else { "" }];
    let how = Vec::from_iter(how.into_iter().filter(|word| !word.is_empty())).join(" ");
    let head = terminal::line(&format!("Revision {revision}, {what} at {time:.3}: {how} by {user}, manager {manager}"));
    format!("{head}\n{}", if diff.is_empty() { "Only its managed fields changed.\n" } else { diff })
}
