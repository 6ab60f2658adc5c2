//! A cluster inside the caller's process.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak, mpsc};

use anyhow::{Context, anyhow};
use clap::Parser;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use tokio::sync::oneshot;

use crate::control_plane::Connector;
use crate::fork::Origin;
use crate::host::Host;
use crate::instance::Instance;
use crate::kubeconfig::TemporaryKubeconfig;
use crate::manifests::Manifests;
use crate::options::{Options, Storage};

/// An in-memory control plane for a test. Dropping it stops it and removes its kubeconfig.
///
/// It runs on kelson's own threads, so a test may block while a subprocess talks to it. All the clusters of a process
/// share those threads, and any number can run at once.
///
/// ```
/// use k8s_openapi::api::core::v1::Namespace;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let cluster = kelson::Cluster::builder().start().await?;
/// let namespaces = kube::Api::<Namespace>::all(cluster.client());
/// assert!(namespaces.get_opt("default").await?.is_some());
/// # Ok(())
/// # }
/// ```
pub struct Cluster {
    access: Access,
    _task: Task,
    host: Arc<Host>,
}

/// What the cluster's task hands to its owner.
struct Access {
    connector: Connector,
    origin: Weak<Origin>,
    kubeconfig: TemporaryKubeconfig,
}

impl Cluster {
    /// A cluster that runs all controllers, unless the builder is told otherwise.
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    /// An administrator's client. Its requests pass through the whole server, but through no socket.
    pub fn client(&self) -> kube::Client {
        // The client spawns a task, which should live as long as the cluster and not as long as the caller.
        let _runtime = self.host.serving().enter();
        self.access.connector.admin()
    }

    /// An administrator's kubeconfig, to pass to subprocesses as `KUBECONFIG`.
    pub fn kubeconfig(&self) -> &Path {
        &self.access.kubeconfig.path
    }

    /// Creates or updates a CRD. Its resource is served by the time this returns.
    pub async fn install_crd(&self, crd: &CustomResourceDefinition) -> Result<(), Error> {
        let mut manifests = Manifests::default();
        add_crd(&mut manifests, crd).map_err(Error)?;
        manifests.apply(&self.client()).await.map_err(Error)
    }

    /// An independent copy with the same objects, UIDs, revision and clock, as `kelson fork` makes it.
    ///
    /// It has controllers and credentials of its own. It ends when it is dropped, or when this cluster is.
    pub async fn fork(&self) -> Result<Self, Error> {
        let ((report, made), origin) = (oneshot::channel(), self.access.origin.clone());
        let task = Task::spawn(&self.host, |stopped| async move {
            let made = async { anyhow::Ok(origin.upgrade().context("the cluster has stopped")?.make_fork().await?) };
            let fork = match made.await {
                Ok(fork) => fork,
                Err(error) => return drop(report.send(Err(error))),
            };
            let access = fork.connect().await.and_then(|(connector, origin)| {
                Ok(Access { connector, origin, kubeconfig: fork.kubeconfig().save_temporarily()? })
            });
            drop(report.send(access));
            let _ = stopped.await;
            fork.end().await;
        });
        let access = made.await.context("the fork's task panicked").flatten().map_err(Error)?;
        Ok(Self { access, _task: task, host: self.host.clone() })
    }

    pub(crate) fn lab(&self) -> crate::lab::Client {
        crate::lab::Client(self.client())
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Cluster").field("kubeconfig", &self.kubeconfig()).finish_non_exhaustive()
    }
}

/// The settings of a [`Cluster`] that is yet to start.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing runs until `start` is awaited"]
pub struct ClusterBuilder {
    flags: Vec<OsString>,
    snapshot: Option<PathBuf>,
    paths: Vec<PathBuf>,
    crds: Vec<CustomResourceDefinition>,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true, args_override_self = true)]
#[command(mut_arg("secure_port", |flag| flag.default_value("0")))]
struct Flags {
    #[command(flatten)]
    options: Options,
}

impl ClusterBuilder {
    /// Adds a server flag of `kelson run`, such as `--controllers=none`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into().into());
        self
    }

    /// Picks the version of Kubernetes, such as `1.35`, as `--kubernetes-version` does.
    ///
    /// Without this, the variable `KELSON_KUBERNETES_VERSION` picks it, or else it is the default one.
    pub fn kubernetes_version(self, version: impl AsRef<str>) -> Self {
        self.flag(format!("--kubernetes-version={}", version.as_ref()))
    }

    /// Turns one of that version's feature gates on or off, as `--feature-gates` does.
    pub fn feature_gate(self, name: impl AsRef<str>, is_on: bool) -> Self {
        self.flag(format!("--feature-gates={}={is_on}", name.as_ref()))
    }

    /// Adds nodes on which pods run in name only, as `--simulated-nodes` does.
    pub fn simulated_nodes(self, count: u32) -> Self {
        self.flag(format!("--simulated-nodes={count}"))
    }

    /// Reads groups of simulated nodes and rules for their pods from a file, as `--simulation-config` does.
    pub fn simulation_config(mut self, file: impl AsRef<Path>) -> Self {
        self.flags.push(OsString::from_iter(["--simulation-config=".as_ref(), file.as_ref().as_os_str()]));
        self
    }

    /// Starts with the objects of a file that `kelson snapshot save` wrote, as `kelson run --from` does.
    pub fn snapshot(self, file: impl Into<PathBuf>) -> Self {
        Self { snapshot: Some(file.into()), ..self }
    }

    /// Installs a CRD at the start.
    pub fn crd(mut self, crd: CustomResourceDefinition) -> Self {
        self.crds.push(crd);
        self
    }

    /// Loads the manifests in a file or a folder at the start, CRDs before their objects.
    ///
    /// A folder with a kustomization is built with `kubectl kustomize`.
    pub fn apply(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// Starts the cluster, and waits until it is ready and everything is loaded.
    pub async fn start(self) -> Result<Cluster, Error> {
        self.spawn().await.map_err(Error)
    }

    async fn spawn(self) -> anyhow::Result<Cluster> {
        let host = Host::shared()?;
        let (report, started) = oneshot::channel();
        let task = Task::spawn(&host, |stopped| self.run(host.clone(), report, stopped));
        Ok(Cluster { access: started.await.context("the cluster's task panicked")??, _task: task, host })
    }

    async fn run(
        self,
        host: Arc<Host>,
        report: oneshot::Sender<anyhow::Result<Access>>,
        mut stopped: oneshot::Receiver<()>,
    ) {
        let started = tokio::select! {
            started = self.start_on(&host) => started,
            _ = &mut stopped => return,
        };
        match started {
            Ok((instance, access)) => {
                drop(report.send(Ok(access)));
                let _ = stopped.await;
                instance.discard().await;
            }
            Err(error) => drop(report.send(Err(error))),
        }
    }

    async fn start_on(&self, host: &Host) -> anyhow::Result<(Instance, Access)> {
        let first_line = |error: clap::Error| {
            anyhow!("{}", error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
        };
        let Flags { options } = Flags::try_parse_from(&self.flags).map_err(first_line)?;
        // Building a kustomization takes a while, and other clusters share this thread.
        let paths = self.paths.clone();
        let mut manifests = tokio::task::spawn_blocking(move || Manifests::read(&paths)).await??;
        self.crds.iter().try_for_each(|crd| add_crd(&mut manifests, crd))?;

        let storage = Storage { from: self.snapshot.clone(), ..Storage::default() };
        let instance = Instance::start(host, &options, &storage).await?.ready().await?;
        let connector = instance.connector();
        manifests.apply(&connector.admin()).await?;
        let access =
            Access { connector, origin: instance.origin(), kubeconfig: instance.kubeconfig().save_temporarily()? };
        Ok((instance, access))
    }
}

fn add_crd(manifests: &mut Manifests, crd: &CustomResourceDefinition) -> anyhow::Result<()> {
    manifests.add("a CRD given in code", serde_json::to_value(crd)?);
    Ok(())
}

/// Stops the cluster's task on drop, and waits until its port is free.
struct Task {
    stop: Option<oneshot::Sender<()>>,
    /// Nothing is sent: the sender goes when the task ends. The lock only makes a cluster `Sync`.
    ended: parking_lot::Mutex<mpsc::Receiver<()>>,
}

impl Task {
    /// `life` is handed what tells it to end.
    fn spawn<F: Future<Output = ()> + Send + 'static>(
        host: &Host,
        life: impl FnOnce(oneshot::Receiver<()>) -> F,
    ) -> Self {
        let ((stop, stopped), (is_running, ended)) = (oneshot::channel(), mpsc::channel());
        let life = life(stopped);
        host.serving().spawn(async move {
            life.await;
            drop(is_running);
        });
        Self { stop: Some(stop), ended: ended.into() }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        drop(self.stop.take());
        let _ = self.ended.get_mut().recv();
    }
}

/// Why a cluster could not start, or could not do what it was asked.
pub struct Error(pub(crate) anyhow::Error);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}
