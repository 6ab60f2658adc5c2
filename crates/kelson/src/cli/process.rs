//! What a server needs of its process: signals, limits, and a runtime.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use anyhow::{Context, Result};
use kelson_clock::real;
use rustix::process::getppid;
use tokio::signal::unix::{SignalKind, signal};

use crate::host::Host;

const PARENT_POLL: Duration = Duration::from_millis(100);
/// How long blocking work gets to finish once the command is done.
const EXIT_GRACE: Duration = Duration::from_millis(200);

/// Runs a command on all cores.
pub(super) fn block_on<T>(command: impl AsyncFnOnce(&Host) -> Result<T>) -> Result<T> {
    let host = Host::start()?;
    let result = host.serving().block_on(command(&host));
    host.stop(EXIT_GRACE);
    result
}

/// Resolves on SIGTERM or SIGINT. They are caught from this call on, even before the first poll.
pub(super) fn stop_requested() -> Result<impl Future<Output = ()>> {
    let catch = |kind| signal(kind).context("cannot catch signals");
    let (mut terminate, mut interrupt) = (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Resolves once the process that started this one has gone.
///
/// Linux's parent-death signal will not do: it follows the parent's thread, and Go ends threads at will.
pub(super) fn orphaned() -> impl Future<Output = ()> {
    let parent = getppid();
    async move {
        while getppid() == parent {
            real::sleep(PARENT_POLL).await;
        }
    }
}

/// Tells systemd that the server is ready, if a unit of `Type=notify` started it.
pub(super) fn notify_systemd() {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let address = kelson_platform::unix_address(&name);
    if let Err(error) = address.and_then(|address| UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address)) {
        tracing::warn!(%error, "cannot tell systemd that the server is ready");
    }
}

/// `text` as one word of a POSIX shell.
pub(super) fn shell_word(text: &std::path::Path) -> Result<String> {
    let text = text.to_str().with_context(|| format!("{} is not valid UTF-8", text.display()))?;
    Ok(shlex::try_quote(text)?.into_owned())
}
