//! Probes and lifecycle hooks.

use std::sync::LazyLock;

use kelson_meta::{FieldErrors, FieldPath, names};
use kelson_table::{Version, find_struct};
use kelson_types::IntOrString;
use kelson_types::core::v1::{Container, ExecAction, HTTPGetAction, LifecycleHandler, PodSpec, Probe, TCPSocketAction};

use super::first_member;
use crate::checks::Checks;

pub(super) fn validate_probes_and_hooks(
    container: &Container,
    pod: &PodSpec,
    path: &FieldPath,
    errors: &mut FieldErrors,
) {
    for (field, probe) in [("livenessProbe", &container.liveness_probe), ("startupProbe", &container.startup_probe)] {
        let Some(probe) = probe else { continue };
        let path = path.child(field);
        validate_probe(probe, &path, errors);
        if probe.success_threshold != 1 {
            errors.invalid(&path.child("successThreshold"), probe.success_threshold, "must be 1");
        }
    }
    if let Some(probe) = &container.readiness_probe {
        let path = path.child("readinessProbe");
        validate_probe(probe, &path, errors);
        if let Some(seconds) = probe.termination_grace_period_seconds {
            let why = "a readiness probe never stops its container";
            errors.invalid(&path.child("terminationGracePeriodSeconds"), seconds, why);
        }
    }
    if let Some(lifecycle) = &container.lifecycle {
        for (field, hook) in [("postStart", &lifecycle.post_start), ("preStop", &lifecycle.pre_stop)] {
            if let Some(hook) = hook {
                validate_hook(
                    hook,
                    pod.termination_grace_period_seconds,
                    &path.child("lifecycle").child(field),
                    errors,
                );
            }
        }
        if let Some(signal) = &lifecycle.stop_signal {
            validate_stop_signal(signal, pod, &path.child("lifecycle.stopSignal"), errors);
        }
    }
}

fn validate_stop_signal(signal: &str, pod: &PodSpec, path: &FieldPath, errors: &mut FieldErrors) {
    static LINUX_SIGNALS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let lifecycle = find_struct(Version::NEWEST, "core/v1.Lifecycle");
        let field = lifecycle.and_then(|it| it.fields().find(|field| field.name == Some("stopSignal")));
        field.and_then(|field| serde_json::from_str(field.tags.get("enum")?).ok()).unwrap_or_default()
    });
    match pod.os.as_ref().map(|os| os.name.as_str()) {
        None => errors.forbidden(path, "needs spec.os.name, because signals differ between operating systems"),
        Some("linux") => _ = errors.one_of(path, signal, &LINUX_SIGNALS),
        Some("windows") => _ = errors.one_of(path, signal, &["SIGKILL", "SIGTERM"]),
        Some(_) => {}
    }
}

fn validate_probe(probe: &Probe, path: &FieldPath, errors: &mut FieldErrors) {
    let handler = &probe.probe_handler;
    let grpc = handler.grpc.as_ref();
    let actions = Actions {
        exec: handler.exec.as_deref(),
        http_get: handler.http_get.as_deref(),
        tcp_socket: handler.tcp_socket.as_deref(),
        other: ("grpc", grpc.is_some()),
    };
    if actions.validate(path, errors) == Some("grpc")
        && let Some(grpc) = grpc
    {
        errors.within(&path.child("grpc.port"), grpc.port, 1..=65535);
        errors.one_of(&path.child("grpc.mode"), &grpc.mode, &["Plaintext", "TLS"]);
    }
    errors.at_least(&path.child("initialDelaySeconds"), probe.initial_delay_seconds, 0);
    errors.at_least(&path.child("timeoutSeconds"), probe.timeout_seconds, 0);
    errors.at_least(&path.child("periodSeconds"), probe.period_seconds, 0);
    errors.at_least(&path.child("successThreshold"), probe.success_threshold, 0);
    errors.at_least(&path.child("failureThreshold"), probe.failure_threshold, 0);
    errors.at_least(&path.child("terminationGracePeriodSeconds"), probe.termination_grace_period_seconds, 1);
}

fn validate_hook(hook: &LifecycleHandler, grace_period: Option<i64>, path: &FieldPath, errors: &mut FieldErrors) {
    let sleep = hook.sleep.as_ref().map(|sleep| sleep.seconds);
    let actions = Actions {
        exec: hook.exec.as_deref(),
        http_get: hook.http_get.as_deref(),
        tcp_socket: hook.tcp_socket.as_deref(),
        other: ("sleep", sleep.is_some()),
    };
    if actions.validate(path, errors) == Some("sleep")
        && let (Some(sleep), Some(grace)) = (sleep, grace_period)
        && !(0..=grace).contains(&sleep)
    {
        let why = format_args!("must be between 0 and terminationGracePeriodSeconds ({grace})");
        errors.invalid(&path.child("sleep"), sleep, why);
    }
}

/// The actions that probes and hooks share, and the one that each has to itself.
struct Actions<'a> {
    exec: Option<&'a ExecAction>,
    http_get: Option<&'a HTTPGetAction>,
    tcp_socket: Option<&'a TCPSocketAction>,
    other: (&'static str, bool),
}

impl Actions<'_> {
    /// Gives the field of the action that counts.
    fn validate(&self, path: &FieldPath, errors: &mut FieldErrors) -> Option<&'static str> {
        let Self { exec, http_get, tcp_socket, other } = *self;
        let members =
            [("exec", exec.is_some()), ("httpGet", http_get.is_some()), ("tcpSocket", tcp_socket.is_some()), other];
        let Some(chosen) = first_member(&members, path, errors) else {
            errors.required(path, format_args!("needs one of exec, httpGet, tcpSocket and {}", other.0));
            return None;
        };
        let path = path.child(chosen);
        match (exec, http_get, tcp_socket) {
            (Some(exec), ..) if exec.command.is_empty() => errors.required(&path.child("command"), ""),
            (None, Some(http_get), _) => validate_http_get(http_get, &path, errors),
            (None, None, Some(socket)) => validate_port(&socket.port, &path.child("port"), errors),
            _ => {}
        }
        Some(chosen)
    }
}

fn validate_http_get(action: &HTTPGetAction, path: &FieldPath, errors: &mut FieldErrors) {
    validate_port(&action.port, &path.child("port"), errors);
    errors.one_of(&path.child("scheme"), &action.scheme, &["HTTP", "HTTPS"]);
    errors.one_of(&path.child("protocol"), &action.protocol, &["HTTP1", "HTTP2"]);
    if action.protocol.as_deref() == Some("HTTP2") {
        if action.scheme != "HTTP" {
            errors.invalid(&path.child("protocol"), "HTTP2", "needs the scheme HTTP");
        }
        if !action.host.is_empty() {
            errors.invalid(&path.child("host"), &action.host, "cannot be set with the protocol HTTP2");
        }
    }
    for header in &action.http_headers {
        errors.matching(&path.child("httpHeaders"), &header.name, names::http_header_name);
    }
}

fn validate_port(port: &IntOrString, path: &FieldPath, errors: &mut FieldErrors) {
    match port {
        IntOrString::Int(number) => errors.within(path, *number, 1..=65535),
        IntOrString::String(name) => errors.matching(path, name, names::port_name),
    };
}
