//! The flags of kube-apiserver that kelson has no setting for.

use anyhow::{Result, bail, ensure};

use crate::options::parse_bool;

/// Switches that tune kube-apiserver's caches, connections, logs or profiling. No client can rely on their effect.
const TUNING_SWITCHES: &[&str] = &[
    "alsologtostderr",
    "contention-profiling",
    "log-json-split-stream",
    "log-text-split-stream",
    "logtostderr",
    "permit-address-sharing",
    "profiling",
    "shutdown-send-retry-after",
    "watch-cache",
];

/// The same, for flags that take a value.
const TUNING_FLAGS: &[&str] = &[
    "allow-metric-labels",
    "allow-metric-labels-manifest",
    "apiserver-count",
    "default-watch-cache-size",
    "delete-collection-workers",
    "disabled-metrics",
    "etcd-count-metric-poll-period",
    "etcd-db-metric-poll-interval",
    "etcd-healthcheck-timeout",
    "etcd-readycheck-timeout",
    "goaway-chance",
    "http2-max-streams-per-connection",
    "lease-reuse-duration-seconds",
    "livez-grace-period",
    "log-flush-frequency",
    "log-json-info-buffer-size",
    "log-text-info-buffer-size",
    "min-request-timeout",
    "show-hidden-metrics-for-version",
    "shutdown-watch-termination-grace-period",
    "storage-initialization-timeout",
    "storage-media-type",
    "vmodule",
    "watch-cache-sizes",
];

/// Switches for which kelson has only one position.
const FIXED_SWITCHES: &[(&str, bool)] = &[
    ("audit-log-compress", false),
    ("disable-http2-serving", false),
    ("enable-garbage-collector", true),
    ("enable-logs-handler", false),
    ("permit-port-sharing", false),
    ("service-account-lookup", true),
];

/// Flags for which kelson has only one value.
const FIXED_FLAGS: &[(&str, &str)] = &[
    ("audit-log-format", "json"),
    ("insecure-port", "0"),
    ("kubernetes-service-node-port", "0"),
    ("storage-backend", "etcd3"),
];

/// Takes out the flags that `command` does not have. Returns the rest, and a notice for each that has no effect.
pub(super) fn sift(arguments: Vec<String>, command: &clap::Command) -> Result<(Vec<String>, Vec<String>)> {
    let (mut kept, mut notices) = (Vec::new(), Vec::new());
    // Old envtest templates leave empty arguments behind.
    let mut arguments = arguments.into_iter().filter(|argument| !argument.is_empty());
    while let Some(argument) = arguments.next() {
        let Some(flag) = argument.strip_prefix("--") else {
            kept.push(argument);
            continue;
        };
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value.to_owned())));
        let name = name.replace('_', "-");
        if name == "help" || command.get_arguments().any(|known| known.get_long() == Some(&name)) {
            kept.push(value.map_or_else(|| format!("--{name}"), |value| format!("--{name}={value}")));
        } else if let Some((_, only)) = FIXED_SWITCHES.iter().find(|(fixed, _)| *fixed == name) {
            let position = value.map_or(Some(true), |value| parse_bool(&value).ok());
            ensure!(position == Some(*only), "kelson supports only --{name}={only}");
        } else if let Some((_, only)) = FIXED_FLAGS.iter().find(|(fixed, _)| *fixed == name) {
            let value = value.or_else(|| arguments.next());
            ensure!(value.as_deref() == Some(only), "kelson supports only --{name}={only}");
        } else {
            if TUNING_FLAGS.contains(&name.as_str()) {
                ensure!(value.or_else(|| arguments.next()).is_some(), "--{name} needs a value");
            } else if !TUNING_SWITCHES.contains(&name.as_str()) {
                bail!("kelson does not support --{name}: leave it out; --help lists the flags that there are");
            }
            notices.push(format!("--{name} tunes the insides of kube-apiserver, and has no effect on kelson"));
        }
    }
    Ok((kept, notices))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::super::ApiServer;
    use super::*;

    #[test]
    fn each_flag_is_kept_noticed_or_refused() {
        let cases = [
            ("--secure-port=1 --cert-dir x -v=2", Ok(("--secure-port=1 --cert-dir x -v=2", 0))),
            ("--secure_port=1", Ok(("--secure-port=1", 0))),
            ("--profiling --vmodule a=1 --watch-cache=false --help", Ok(("--help", 3))),
            ("--insecure-port 0 --enable-garbage-collector", Ok(("", 0))),
            ("--insecure-port=8080", Err("only --insecure-port=0")),
            ("--enable-garbage-collector=false", Err("only --enable-garbage-collector=true")),
            ("--authorization-policy-file=x", Err("does not support --authorization-policy-file")),
            ("--vmodule", Err("needs a value")),
        ];
        for (given, expected) in cases {
            match (sift(given.split(' ').map(String::from).collect(), &ApiServer::command()), expected) {
                (Ok((kept, notices)), Ok(expected)) => assert_eq!((&*kept.join(" "), notices.len()), expected),
                (Err(error), Err(words)) => assert!(error.to_string().contains(words), "{given}: {error}"),
                (outcome, _) => panic!("{given}: {outcome:?}"),
            }
        }
    }

    #[test]
    fn no_flag_of_kelson_is_listed_as_foreign() {
        let fixed = FIXED_SWITCHES.iter().map(|(name, _)| name).chain(FIXED_FLAGS.iter().map(|(name, _)| name));
        let command = ApiServer::command();
        for name in TUNING_SWITCHES.iter().chain(TUNING_FLAGS).chain(fixed) {
            assert!(command.get_arguments().all(|known| known.get_long() != Some(name)), "--{name}");
        }
    }
}
