//! A server in a process of its own, which can outlive the command that started it.
//!
//! The command runs itself again with [`FLAG`]. The server's standard input is a socket, on which it sends the outcome
//! of its start, and it stops when that socket closes unless the command has let it go first. Its output goes to a log
//! file, so it holds none of the command's pipes open.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::oneshot;

use super::node::OwnNode;
use super::server_lock::ServerLock;
use super::{client_config, process};
use crate::host::Host;
use crate::instance::Instance;
use crate::kubeconfig::Kubeconfig;
use crate::options::{Options, Storage};
use crate::private_file;
use crate::scratch_folder::ScratchFolder;

/// The hidden flag that makes a command the server. Its value is the server's folder.
pub(super) const FLAG: &str = "serve-in-background";
const KUBECONFIG_FILE: &str = "kubeconfig";
const LOG_FILE: &str = "kelson.log";
const LET_GO: u8 = b'\n';

/// The command's handle on the server, which stops if this is dropped.
pub(super) struct Background {
    /// It has the server's kubeconfig, lock and log.
    pub folder: PathBuf,
    socket: tokio::net::UnixStream,
    process: Child,
    /// Positioned after what has been shown, or what earlier servers wrote.
    log: File,
    _scratch: Option<ScratchFolder>,
}

impl Background {
    /// Starts a server with this process's flags. Without a data folder, it gets a temporary one.
    pub(super) fn spawn(data_folder: Option<&Path>) -> Result<Self> {
        let (folder, _scratch) = match data_folder {
            Some(folder) => private_file::create_folder(folder).map(|()| (folder.to_owned(), None))?,
            None => {
                let scratch = ScratchFolder::new().context("cannot make a folder among the temporary files")?;
                (scratch.path().to_owned(), Some(scratch))
            }
        };
        let folder = std::path::absolute(folder)?;
        let path = folder.join(LOG_FILE);
        let open =
            |options: &mut OpenOptions| options.open(&path).with_context(|| format!("cannot open {}", path.display()));
        let output = open(File::options().append(true).create(true).mode(0o600))?;
        let mut log = open(File::options().read(true))?;
        log.seek(SeekFrom::End(0))?;
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;

        let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
        // Just after the subcommand, since what ends the line may be another program's.
        arguments.splice(1..1, [format!("--{FLAG}").into(), folder.clone().into()]);
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).stdin(OwnedFd::from(theirs)).stdout(output.try_clone()?).stderr(output);
        let process = command.spawn().context("cannot start the server's process")?;
        Ok(Self { folder, socket: tokio::net::UnixStream::from_std(ours)?, process, log, _scratch })
    }

    /// Waits until the cluster is ready, and returns an administrator's client and the server's URL.
    pub(super) async fn ready(&mut self) -> Result<(kube::Client, String)> {
        let mut answer = Vec::new();
        self.socket.read_to_end(&mut answer).await?;
        let Ok(outcome) = serde_json::from_slice::<Result<String, String>>(&answer) else {
            let status = self.process.wait().await?;
            self.show_log();
            bail!("the server ended before it was ready ({status})");
        };
        let server = outcome.map_err(|why| anyhow!(why))?;
        let file = client_config::read_files(&[self.kubeconfig()])?;
        let mut config = client_config::local(file)?;
        // As for a client in the server's process: an API that is down is reported, and not waited for.
        config.default_retry = false;
        Ok((config.try_into()?, server))
    }

    pub(super) fn kubeconfig(&self) -> PathBuf {
        self.folder.join(KUBECONFIG_FILE)
    }

    pub(super) fn log_file(&self) -> PathBuf {
        self.folder.join(LOG_FILE)
    }

    /// Copies what the server has logged since the last call to standard error.
    pub(super) fn show_log(&mut self) {
        let _ = std::io::copy(&mut self.log, &mut std::io::stderr());
    }

    /// Leaves the server running until `kelson down`.
    pub(super) async fn let_go(&mut self) -> Result<()> {
        self.socket.write_all(&[LET_GO]).await.context("the server has stopped")
    }

    /// Returns once the server has ended.
    pub(super) async fn stop(&mut self) {
        let _ = self.socket.shutdown().await;
        let _ = self.process.wait().await;
    }
}

/// The server's side. `kubeconfig` is where the user wants one, beside that in `folder`.
pub(super) async fn serve(
    host: &Host,
    options: &Options,
    storage: Result<Storage>,
    node: Result<Option<OwnNode>>,
    folder: &Path,
    kubeconfig: Option<&Path>,
) -> Result<ExitCode> {
    // Out of reach of the terminal's signals, and of those for the command's process group.
    rustix::process::setsid().context("cannot leave the terminal's session")?;
    let _scratch = ScratchFolder::share(folder)?;
    let mut socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let (signalled, abandoned) = (process::stop_requested()?, abandoned(socket.try_clone()?));
    let mut stop = std::pin::pin!(async {
        tokio::select! {
            () = signalled => {}
            Ok(()) = abandoned => {}
        }
    });
    let start = async {
        let announce = |saved: &Kubeconfig| {
            let lock = ServerLock::take(folder)?;
            saved.save(&folder.join(KUBECONFIG_FILE), Some(folder))?;
            kubeconfig.map_or(Ok(()), |path| saved.save(path, Some(folder))).map(|()| lock)
        };
        let mut node = node?;
        let (instance, lock) = Instance::start_telling(host, options, &storage?, announce).await?;
        let instance = instance.ready().await?;
        OwnNode::start(&mut node, host, &instance).await?;
        anyhow::Ok((instance, node, lock))
    };
    let started = tokio::select! {
        started = start => started,
        () = &mut stop => return Ok(ExitCode::FAILURE),
    };
    let outcome = started.as_ref().map(|(it, ..)| &it.kubeconfig().server).map_err(|error| format!("{error:#}"));
    // If the command has gone, `stop` says so.
    let _ = socket.write_all(&serde_json::to_vec(&outcome)?).and_then(|()| socket.shutdown(std::net::Shutdown::Write));
    let Ok((instance, mut node, _lock)) = started else { return Ok(ExitCode::FAILURE) };
    tokio::select! {
        () = stop => {}
        never = OwnNode::run(&mut node) => never,
    }
    OwnNode::stop(node).await;
    instance.stop().await;
    Ok(ExitCode::SUCCESS)
}

/// Gives `Ok` if the command goes without letting the server go.
fn abandoned(mut socket: UnixStream) -> oneshot::Receiver<()> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || socket.read_exact(&mut [0]).is_err().then(|| sender.send(())));
    receiver
}
