//! Which process serves from a folder.
//!
//! A file with a process ID would outlive its server, and might then name another process. So the server holds a POSIX
//! lock, and the kernel says who has it.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use kelson_platform::ProcessHandle;
use rustix::fs::{FlockOperation, OFlags, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{FlockType, Pid, Signal, fcntl_getlk};

pub(super) const FILE: &str = "kelson.lock";

/// The process must not open the file a second time, because closing that would release the lock.
pub(super) struct ServerLock {
    /// As an absolute path.
    pub folder: PathBuf,
    _file: File,
}

impl ServerLock {
    pub(super) fn take(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let file = options().write(true).create(true).open(&path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => bail!("{} is in use by another kelson", folder.display()),
            locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        Ok(Self { folder: std::path::absolute(folder)?, _file: file })
    }
}

/// The process that holds a folder's lock.
pub(super) struct ServerProcess {
    pub id: Pid,
    handle: ProcessHandle,
}

impl ServerProcess {
    pub(super) fn find(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        let file = match options().read(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.with_context(|| format!("cannot open {}", path.display()))?,
        };
        let holder = || -> Result<Option<Pid>> {
            let lock = fcntl_getlk(&file, &FlockType::WriteLock.into())?;
            let elsewhere = || format!("the server of {} runs in another container or machine", folder.display());
            lock.map(|lock| lock.pid.with_context(elsewhere)).transpose()
        };
        let Some(id) = holder()? else { return Ok(None) };
        let handle = ProcessHandle::open(id);
        // It may have ended in between, and then the handle could be another's.
        if holder()? != Some(id) {
            return Ok(None);
        }
        Ok(Some(Self { id, handle: handle.with_context(|| format!("cannot reach process {id}"))? }))
    }

    /// Sends SIGTERM, and returns once the process has ended.
    pub(super) async fn stop(self) -> Result<()> {
        self.handle.signal(Signal::TERM).with_context(|| format!("cannot stop process {}", self.id))?;
        Ok(self.handle.ended().await?)
    }
}

/// A link could lead to a file that some other program has locked.
fn options() -> std::fs::OpenOptions {
    let mut options = File::options();
    options.mode(0o600).custom_flags(OFlags::NOFOLLOW.bits().cast_signed());
    options
}
