use super::output::{self, Format};
use super::{Target, check_name, render};

#[derive(clap::Args)]
pub struct Args {
    /// The Service. Without it, there is one line for each Service
    name: Option<String>,
    /// One line for each Service of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// List every backend, however many there are
    #[arg(long, requires = "name")]
    all: bool,
    /// Exit with status 1 if there are findings
    #[arg(long)]
    check: bool,
    /// Print the whole report in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// Returns whether the check passed, if one was asked for.
pub async fn run(args: &Args, target: &Target) -> anyhow::Result<bool> {
    let client = target.connect()?;
    let namespace = client.default_namespace();
    let is_healthy = if let Some(name) = &args.name {
        let name = ["service/", "services/", "svc/"].iter().find_map(|kind| name.strip_prefix(kind)).unwrap_or(name);
        check_name("Service", name)?;
        let report = kelson_service::describe(&client, namespace, name).await?;
        match args.output {
            Some(format) => output::print_as(format, &report)?,
            None => render::report(&report, args.all).print()?,
        }
        report.findings.is_empty()
    } else {
        let reports = kelson_service::describe_all(&client, (!args.all_namespaces).then_some(namespace)).await?;
        match args.output {
            Some(format) => output::print_as(format, &reports)?,
            None => render::overview(&reports).print()?,
        }
        reports.iter().all(|report| report.findings.is_empty())
    };
    Ok(is_healthy || !args.check)
}
