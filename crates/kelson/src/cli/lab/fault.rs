//! `kelson fault`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use jiff::SignedDuration;
use serde_json::json;

use super::{Common, table};
use crate::lab::{Effect, Fault, Rule};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Command {
    /// Add a rule that disturbs the requests it matches
    Add(Box<Add>),
    /// Show the rules, and how often each has fired
    List {
        #[command(flatten)]
        common: Common,
    },
    /// Remove the rules, and let go of what they hold
    Clear {
        /// Remove only this rule
        id: Option<u64>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("effect")))]
pub(in crate::cli) struct Add {
    /// get, list, watch, create, update, patch, delete or deletecollection; may be repeated
    #[arg(long, value_delimiter = ',', help_heading = "Which requests")]
    verb: Vec<String>,
    /// A resource as kubectl names it, such as secrets or widgets.example.com
    #[arg(long, help_heading = "Which requests")]
    resource: Option<String>,
    /// A subresource such as status, or '' for the object itself
    #[arg(long, help_heading = "Which requests")]
    subresource: Option<String>,
    /// Only requests in this namespace
    #[arg(short, long, help_heading = "Which requests")]
    namespace: Option<String>,
    /// Only requests about the object of this name
    #[arg(long, help_heading = "Which requests")]
    name: Option<String>,
    /// Only requests that this user sends or is impersonated in [default: all but kelson's own controllers]
    #[arg(long, help_heading = "Which requests")]
    user: Option<String>,
    /// With --lost-answer or --freeze, only writes that change something
    #[arg(long, help_heading = "Which requests")]
    only_changes: bool,

    /// Fire on the Nth matching request, and with --times on those that follow it
    #[arg(long, value_name = "N", help_heading = "How often")]
    nth: Option<u64>,
    /// Fire at most this often [default: until the rule is cleared]
    #[arg(long, value_name = "N", help_heading = "How often")]
    times: Option<u64>,
    /// Fire with this chance, from 0 to 1
    #[arg(long, value_name = "CHANCE", allow_negative_numbers = true, help_heading = "How often")]
    probability: Option<f64>,
    /// The same seed picks the same requests [default: 0]
    #[arg(long, value_name = "NUMBER", help_heading = "How often")]
    seed: Option<u64>,

    /// Answer with this HTTP code, from 400 to 599
    #[arg(long, value_name = "CODE", help_heading = "What happens")]
    status: Option<u16>,
    /// The reason in that answer, such as AlreadyExists [default: the usual one for the code]
    #[arg(long, help_heading = "What happens")]
    reason: Option<String>,
    /// Wait this long first, such as 500ms; with --hold-watch, hold for this long
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "What happens")]
    delay: Option<Duration>,
    /// Store the write, and then answer with --status, or else with 504
    #[arg(long, group = "effect", help_heading = "What happens")]
    lost_answer: bool,
    /// Store the write, and answer neither it nor any later request of --user
    #[arg(long, group = "effect", help_heading = "What happens")]
    freeze: bool,
    /// Keep changes back from watches until the rule is cleared
    #[arg(long, group = "effect", help_heading = "What happens")]
    hold_watch: bool,
    /// End watches
    #[arg(long, group = "effect", help_heading = "What happens")]
    cut_watch: bool,
    /// End watches with the error 410
    #[arg(long, group = "effect", help_heading = "What happens")]
    expire_watch: bool,
    /// Keep showing the present state in the lists that may be stale, such as those with resourceVersion=0
    #[arg(long, group = "effect", help_heading = "What happens")]
    stale_list: bool,
    /// With --stale-list, show this earlier resourceVersion
    #[arg(long, value_name = "NUMBER", help_heading = "What happens")]
    revision: Option<u64>,

    #[command(flatten)]
    common: Common,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    text.parse::<SignedDuration>()
        .ok()
        .and_then(|it| it.try_into().ok())
        .ok_or("expected a duration such as 500ms or 2s")
}

impl Command {
    pub(super) async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Add(add) => {
                let (fault, common) = add.into_parts();
                let rule = common.client()?.add_fault(&fault).await?;
                common.report(&rule, |rule| table(&[[format!("Added fault {}: {}", rule.id, flags(&rule.fault))]]))
            }
            Self::List { common } => {
                let rules = common.client()?.faults().await?;
                common.report(&json!({"items": rules}), |_| listing(&rules))
            }
            Self::Clear { id, common } => {
                let rules = common.client()?.clear_faults(id).await?;
                let plural = if rules.len() == 1 { "" } else { "s" };
                common.report(&json!({"items": rules}), |_| format!("Removed {} fault{plural}.\n", rules.len()))
            }
        }
    }
}

impl Add {
    fn into_parts(self) -> (Fault, Common) {
        let effects = [
            (self.lost_answer, Effect::LostAnswer),
            (self.freeze, Effect::Freeze),
            (self.hold_watch, Effect::HoldWatch),
            (self.cut_watch, Effect::CutWatch),
            (self.expire_watch, Effect::ExpireWatch),
            (self.stale_list, Effect::StaleList),
        ];
        let fault = Fault {
            verbs: self.verb,
            resource: self.resource,
            subresource: self.subresource,
            namespace: self.namespace,
            name: self.name,
            user: self.user,
            only_changes: self.only_changes,
            nth: self.nth,
            times: self.times,
            probability: self.probability,
            seed: self.seed,
            delay: self.delay,
            effect: effects.into_iter().find_map(|(is_given, effect)| is_given.then_some(effect)),
            status: self.status,
            reason: self.reason,
            revision: self.revision,
        };
        (fault, self.common)
    }
}

fn listing(rules: &[Rule]) -> String {
    if rules.is_empty() {
        return "There are no faults.\n".into();
    }
    let row = |rule: &Rule| [rule.id.to_string(), rule.fired.to_string(), rule.matched.to_string(), flags(&rule.fault)];
    table(&Vec::from_iter(
        [["ID", "FIRED", "MATCHED", "RULE"].map(String::from)].into_iter().chain(rules.iter().map(row)),
    ))
}

/// The flags that add the same rule.
fn flags(fault: &Fault) -> String {
    fn flag(name: &str, value: Option<impl ToString>) -> Option<String> {
        let value = value?.to_string();
        Some(format!("--{name} {}", shlex::try_quote(&value).unwrap_or((&value).into())))
    }
    let effect = fault.effect.and_then(|effect| match effect {
        Effect::Fail => None,
        Effect::LostAnswer => Some("--lost-answer"),
        Effect::Freeze => Some("--freeze"),
        Effect::HoldWatch => Some("--hold-watch"),
        Effect::CutWatch => Some("--cut-watch"),
        Effect::ExpireWatch => Some("--expire-watch"),
        Effect::StaleList => Some("--stale-list"),
    });
    let flags = [
        (!fault.verbs.is_empty()).then(|| format!("--verb {}", fault.verbs.join(","))),
        flag("resource", fault.resource.as_ref()),
        flag("subresource", fault.subresource.as_ref()),
        flag("namespace", fault.namespace.as_ref()),
        flag("name", fault.name.as_ref()),
        flag("user", fault.user.as_ref()),
        fault.only_changes.then(|| "--only-changes".into()),
        effect.map(String::from),
        flag("status", fault.status),
        flag("reason", fault.reason.as_ref()),
        flag("revision", fault.revision),
        flag("delay", json!(fault)["delay"].as_str()),
        flag("nth", fault.nth),
        flag("times", fault.times),
        flag("probability", fault.probability),
        flag("seed", fault.seed),
    ];
    Vec::from_iter(flags.into_iter().flatten()).join(" ")
}
