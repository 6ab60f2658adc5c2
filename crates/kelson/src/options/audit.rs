use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use kelson_config::file::duration;
use kelson_config::kubeconfig::Endpoint;
use kelson_registry::outbound::Remote;
use kelson_server::{Audit, AuditBackend, AuditFile, AuditPolicy, Rotation};

use super::audit_delivery::{LogDelivery, WebhookDelivery};
use super::read_flag_file;

const DEFAULT_MEGABYTES: u32 = 100;

#[derive(clap::Args)]
#[command(next_help_heading = "Audit")]
pub(crate) struct AuditOptions {
    /// A Policy of audit.k8s.io/v1, which says what is recorded
    #[arg(long, value_name = "FILE")]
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

    #[command(flatten)]
    log: LogDelivery,

    /// A kubeconfig that leads to a webhook, which is sent the events
    #[arg(long, value_name = "FILE", requires = "audit_policy_file")]
    audit_webhook_config_file: Option<PathBuf>,

    /// The wait after a first failure. There are five attempts, and each wait is half as long again
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    audit_webhook_initial_backoff: Duration,

    #[command(flatten)]
    webhook: WebhookDelivery,
}

impl AuditOptions {
    pub(crate) fn start(&self) -> Result<Option<Arc<Audit>>> {
        let Some(policy) = &self.audit_policy_file else { return Ok(None) };
        let policy = AuditPolicy::parse(&read_flag_file("--audit-policy-file", policy)?)
            .map_err(|why| anyhow!("--audit-policy-file {} is unusable: {why}", policy.display()))?;
        let mut backends = Vec::new();
        backends.extend(self.audit_log_path.as_deref().map(|path| self.start_log(path)).transpose()?);
        if let Some(path) = &self.audit_webhook_config_file {
            let endpoint = Endpoint::load(path).map_err(|why| anyhow!("--audit-webhook-config-file: {why}"))?;
            backends.push(AuditBackend::webhook(
                Remote::new(endpoint),
                self.audit_webhook_initial_backoff,
                self.webhook.delivery()?,
            ));
        }
        ensure!(!backends.is_empty(), "--audit-policy-file needs --audit-log-path or --audit-webhook-config-file");
        Ok(Some(Audit::new(policy, backends)))
    }

    fn start_log(&self, path: &Path) -> Result<AuditBackend> {
        let mut delivery = self.log.delivery()?;
        // Batches of one need no buffer, and without one a log that is behind refuses requests and loses nothing.
        delivery.batching.take_if(|it| it.max_size == 1 && it.throttle.is_none());
        let sink: Box<dyn Write + Send> = if path == Path::new("-") {
            Box::new(std::io::stdout())
        } else {
            let file = AuditFile::open(path, self.rotation());
            Box::new(file.with_context(|| format!("cannot open --audit-log-path {}", path.display()))?)
        };
        AuditBackend::log(sink, delivery).context("cannot start the audit log")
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
