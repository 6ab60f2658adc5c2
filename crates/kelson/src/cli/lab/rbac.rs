//! `kelson rbac`.

use std::process::ExitCode;

use anyhow::Result;

use super::{Common, table, terminal};
use crate::lab::{Names, Roles, UnusedRight, UnusedRights};

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The user, such as system:serviceaccount:NAMESPACE:NAME
    #[arg(long, value_name = "NAME")]
    user: String,

    /// List instead the rights that the user has and did not use
    #[arg(long)]
    unused: bool,

    /// Allow reads and writes of objects of any name, and not only of those that the user touched
    #[arg(long, conflicts_with = "unused")]
    any_name: bool,

    #[command(flatten)]
    common: Common,
}

impl Args {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let client = self.common.client()?;
        if self.unused {
            return self.common.report(&client.unused_rights(&self.user).await?, unused);
        }
        let roles = client.roles(&self.user, if self.any_name { Names::Any } else { Names::Used }).await?;
        let yaml = yaml(&roles)?;
        self.common.report(&roles, |_| yaml)
    }
}

fn yaml(roles: &Roles) -> Result<String> {
    let mut notes = roles.notes.clone();
    if roles.items.is_empty() && notes.is_empty() {
        notes.push("The user needs no role beyond those that every user has.".into());
    }
    let documents = roles.items.iter().map(|item| Ok(String::from_utf8(kelson_codec::yaml::to_vec(item)?)?));
    let comments: String = notes.iter().map(|note| format!("# {}\n", terminal::line(note))).collect();
    Ok(comments + &documents.collect::<Result<Vec<_>>>()?.join("---\n"))
}

fn unused(report: &UnusedRights) -> String {
    let notes = table(&Vec::from_iter(report.notes.iter().map(|note| [note.clone()])));
    if report.unused.is_empty() {
        return notes + "No binding gives the user a right that was not used.\n";
    }
    let heading = ["NAMESPACE", "RESOURCE", "UNUSED VERBS", "ROLE", "BINDING"].map(String::from);
    notes + &table(&Vec::from_iter([heading].into_iter().chain(report.unused.iter().map(row))))
}

fn row(right: &UnusedRight) -> [String; 5] {
    let UnusedRight { binding, role, namespace, api_group, resource, name, path, verbs, .. } = right;
    let after =
        |separator: &str, part: &str| if part.is_empty() { String::new() } else { format!("{separator}{part}") };
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    [
        if namespace.is_empty() { "(all)".into() } else { namespace.clone() },
        format!("{path}{resource}{}{}{}", after(".", api_group), after("/", subresource), after(" named ", name)),
        verbs.join(",") + if right.partly_used { " (in part)" } else { "" },
        role.clone(),
        binding.clone(),
    ]
}
