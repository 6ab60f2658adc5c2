//! `kelson explore`: finding the bugs of an operator by disturbing it. The judgement is in `kelson_explore`.

mod baseline;
mod clusters;
mod command_line;
mod process;
mod progress_bar;
mod run;
mod search;

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use kelson_clock::real::{self, Instant};
use kelson_explore::{Disturbance, Ignored, Planned, Report, plan};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::task::TaskTracker;

use self::baseline::{FIRST_QUIET, Learner, TooSoon};
use self::clusters::{Account, Original};
pub(super) use self::process::keeper;
use self::run::Setup;
use self::search::Search;
use super::logging::{LogOptions, announce_error};
use super::terminal;
use crate::host::Host;
use crate::manifests::Manifests;
use crate::options::{Options, parse_duration};

const COULD_NOT_JUDGE: u8 = 2;
const MOST_JOBS: i64 = 500;
const LONGEST_WAIT: Duration = Duration::from_hours(168);

#[derive(clap::Args)]
#[command(mut_args(command_line::hide_if_foreign), mut_arg("secure_port", |flag| flag.default_value("0")))]
pub(super) struct Explore {
    /// The shell command that runs the operator, with KUBECONFIG set
    #[arg(long, value_name = "CMD")]
    operator: String,

    /// Load the manifests in this file or folder before any run; may be repeated
    #[arg(long, value_name = "PATH")]
    apply: Vec<PathBuf>,

    /// Give the operator this ServiceAccount's identity and rights [default: a user of its own, with all rights]
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = parse_account)]
    service_account: Option<Account>,

    /// Try only the disturbance with this ID, as a finding gives it
    #[arg(long, value_name = "ID")]
    replay: Option<Disturbance>,

    /// Stop after this long, and say what was not tried
    #[arg(long, value_name = "DURATION", default_value = "4m", value_parser = parse_wait)]
    budget: Duration,

    /// How long the operator may do nothing before a wrong state counts; more than its longest wait to retry
    #[arg(long, value_name = "DURATION", default_value = "32s", value_parser = parse_wait)]
    patience: Duration,

    /// How long the operator may take to start
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_wait)]
    start_timeout: Duration,

    /// Picks the order in which disturbances are tried
    #[arg(long, value_name = "NUMBER", default_value_t = 1)]
    seed: u64,

    /// How many runs go side by side [default: as many as the cores can carry]
    #[arg(long, short, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=MOST_JOBS))]
    jobs: Option<u16>,

    /// Do not compare this resource, or this field of it, such as widgets:status.count; may be repeated
    #[arg(long, value_name = "RESOURCE[:FIELD]")]
    ignore: Vec<Ignored>,

    /// Stop at the first finding
    #[arg(long)]
    fail_fast: bool,

    /// Print the report in this format
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json", "junit"])]
    output: String,

    /// Also write the report to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// The command that uses the operator, run as an administrator
    #[arg(required = true, last = true, value_name = "SCENARIO")]
    scenario: Vec<OsString>,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    log: LogOptions,
}

fn parse_wait(text: &str) -> Result<Duration, &'static str> {
    Some(parse_duration(text)?).filter(|wait| *wait <= LONGEST_WAIT).ok_or("must be at most 168h")
}

fn parse_account(text: &str) -> Result<Account, &'static str> {
    let text = text.strip_prefix("system:serviceaccount:").unwrap_or(text);
    let (namespace, name) = text.split_once(['/', ':']).unwrap_or(("default", text));
    let is_valid = kelson_meta::names::dns_label(namespace).is_ok() && kelson_meta::names::dns_subdomain(name).is_ok();
    is_valid
        .then(|| (namespace.to_owned(), name.to_owned()))
        .ok_or("must be a namespace and a name, as in shop/operator")
}

impl Explore {
    /// Exit code 1 means findings and nothing else.
    pub(super) async fn run(self, host: &Host) -> ExitCode {
        self.log.install();
        self.explore_and_report(host).await.inspect_err(announce_error).unwrap_or(COULD_NOT_JUDGE).into()
    }

    async fn explore_and_report(&self, host: &Host) -> Result<u8> {
        let create =
            |path: &PathBuf| File::create(path).with_context(|| format!("cannot write --junit {}", path.display()));
        let junit = self.junit.as_ref().map(create).transpose()?;
        let (began, keepers) = (real::now(), TaskTracker::new());
        let report = RefCell::new(Report { seed: self.seed, ..Report::default() });
        let (interrupted, mut signal) = (interruption()?, None);
        keepers.close();

        let outcome = tokio::select! {
            outcome = Box::pin(self.explore(host, &keepers, &report, began)) => outcome,
            () = real::sleep_until(began + self.budget) => match report.borrow().disturbances.is_empty() {
                true => Err(anyhow!("the --budget of {:?} ran out during the undisturbed runs", self.budget)),
                false => Ok(()),
            },
            number = interrupted => Err(anyhow!("signal {} ended the exploration", signal.insert(number))),
            never = progress_bar::show(&report, began) => never,
        };
        keepers.wait().await;

        let mut report = report.into_inner();
        (report.error, report.took) = (outcome.err().map(|error| format!("{error:#}")), began.elapsed());
        report.conclude();
        report.error.iter().for_each(|error| announce_error(&anyhow!("{error}")));
        let text = match self.output.as_str() {
            "json" => terminal::lines(&serde_json::to_string_pretty(&report)?) + "\n",
            "junit" => report.to_junit(),
            _ => terminal::lines(&report.to_string().replace('\t', " ")),
        };
        junit
            .map(|mut file| file.write_all(report.to_junit().as_bytes()))
            .transpose()
            .context("cannot write --junit")?;
        match std::io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot print the report")
            }
            _ => Ok(signal.map_or(report.exit_code(), |signal| 128 + signal)),
        }
    }

    async fn explore(
        &self,
        host: &Host,
        keepers: &TaskTracker,
        report: &RefCell<Report>,
        began: Instant,
    ) -> Result<()> {
        let words = std::env::args_os().map(|word| word.into_string().map_err(|word| anyhow!("{word:?} is not UTF-8")));
        let words = words.collect::<Result<Vec<_>>>()?;
        command_line::refuse_foreign_flags(&words)?;
        ensure!(
            self.apply.iter().all(|path| path != "-"),
            "a replay could not read --apply - again: save it to a file"
        );
        let manifests = Manifests::read(&self.apply)?;
        let setup = Setup {
            original: Original::start(host, &self.options, manifests, self.service_account.as_ref(), &self.ignore)
                .await?,
            operator: ["sh", "-c", &self.operator].map(OsString::from).into(),
            scenario: self.scenario.clone(),
            start_timeout: self.start_timeout,
            keepers: keepers.clone(),
        };
        let jobs = self.jobs.map(usize::from);
        let mut learner = Learner { setup: &setup, quiet: FIRST_QUIET, patience: self.patience, jobs };
        loop {
            let Err(error) = self.search(&learner, report, began, &command_line::for_replay(&words)).await else {
                return Ok(());
            };
            learner.quiet = error.downcast::<TooSoon>()?.0.mul_f64(1.25) + Duration::from_secs(1);
            report.replace(Report { seed: self.seed, ..Report::default() });
        }
    }

    async fn search(
        &self,
        learner: &Learner<'_>,
        report: &RefCell<Report>,
        began: Instant,
        replay: &[String],
    ) -> Result<()> {
        let baseline = learner.learn().await?;
        report.borrow_mut().notes.extend(baseline.note.clone());
        for ignored in &self.ignore {
            let resource = ignored.resource();
            let is_known =
                baseline.traces.iter().flat_map(|trace| &trace.requests).any(|it| ignored.covers(it.collection()))
                    || learner.setup.original.serves(ignored);
            ensure!(is_known, "--ignore: the cluster has no resource {resource:?}; give its plural, such as widgets");
        }
        let mut planned = plan(&baseline.traces, self.seed);
        if let Some(disturbance) = self.replay.clone() {
            let known = planned.into_iter().find(|it| it.disturbance == disturbance);
            planned = vec![known.unwrap_or_else(|| Planned { description: disturbance.description(), disturbance })];
        }
        let last_start = began + self.budget - search::reserve(self.budget, self.patience);
        Search::new(learner, &baseline, report, began, replay)?.sweep(&planned, last_start, self.fail_fast).await
    }
}

/// Resolves to the number of the first signal that asks for an end.
fn interruption() -> Result<impl Future<Output = u8>> {
    let catch = |kind| signal(kind).context("cannot catch signals");
    let (mut hangup, mut interrupt, mut terminate) =
        (catch(SignalKind::hangup())?, catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = hangup.recv() => 1,
            _ = interrupt.recv() => 2,
            _ = terminate.recv() => 15,
        }
    })
}
