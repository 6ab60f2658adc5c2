use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kelson_server::{Audit, AuditFile, AuditPolicy, Rotation};

use super::read_flag_file;

const DEFAULT_MEGABYTES: u32 = 100;

#[derive(clap::Args)]
#[command(next_help_heading = "Audit")]
pub(crate) struct AuditOptions {
    /// A Policy of audit.k8s.io/v1, which says what is recorded
    #[arg(long, value_name = "FILE", requires = "audit_log_path")]
    audit_policy_file: Option<PathBuf>,

    /// Where audit events go; - is standard output
    #[arg(long, value_name = "FILE", requires = "audit_policy_file")]
    audit_log_path: Option<PathBuf>,

    /// The size at which the file is set aside for a new one [default: 100]
    #[arg(long, value_name = "MIB", requires = "audit_log_path")]
    audit_log_maxsize: Option<u32>,

    /// How many old files are kept [default: all]
    #[arg(long, value_name = "COUNT", requires = "audit_log_path")]
    audit_log_maxbackup: Option<u32>,

    /// For how long old files are kept [default: for ever]
    #[arg(long, value_name = "DAYS", requires = "audit_log_path")]
    audit_log_maxage: Option<u32>,
}

impl AuditOptions {
    pub(crate) fn start(&self) -> Result<Option<Arc<Audit>>> {
        let (Some(policy), Some(path)) = (&self.audit_policy_file, &self.audit_log_path) else { return Ok(None) };
        let policy = AuditPolicy::parse(&read_flag_file("--audit-policy-file", policy)?)
            .map_err(|why| anyhow!("--audit-policy-file {} is unusable: {why}", policy.display()))?;
        let sink: Box<dyn Write + Send> = if path == Path::new("-") {
            Box::new(std::io::stdout())
        } else {
            let file = AuditFile::open(path, self.rotation());
            Box::new(file.with_context(|| format!("cannot open --audit-log-path {}", path.display()))?)
        };
        Ok(Some(Audit::start(policy, sink).context("cannot start the audit log")?))
    }

    /// As in Kubernetes, 0 means the default.
    fn rotation(&self) -> Rotation {
        let given = |flag: Option<u32>| flag.filter(|value| *value > 0);
        Rotation {
            max_bytes: u64::from(given(self.audit_log_maxsize).unwrap_or(DEFAULT_MEGABYTES)) << 20,
            max_backups: given(self.audit_log_maxbackup).map(|count| count as usize),
            max_age: given(self.audit_log_maxage).map(|days| Duration::from_hours(24 * u64::from(days))),
        }
    }
}
