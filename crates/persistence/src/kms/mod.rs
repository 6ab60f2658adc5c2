//! The provider `kms`, version 2. A plugin wraps one seed, from which the key of each value is derived.
//!
//! So no write calls the plugin, and a read only does for a seed that it has not seen. A plugin has a thread of its
//! own, since a store is opened, and its values are sealed, where nothing can be awaited.

mod client;
mod envelope;

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use kelson_clock::real::{self, Instant};
use parking_lot::{Mutex, RwLock};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

pub(crate) use self::client::Client;
use self::client::Failure;
use self::envelope::{Envelope, Secret, Wrapped, random};

const POLL: Duration = Duration::from_secs(10);
/// Also for how long a failure to unwrap a seed stands.
const POLL_WHILE_UNWELL: Duration = Duration::from_secs(2);
/// For how long writes go on without word from the plugin. Its key may have been withdrawn.
const SEED_LIFETIME: Duration = Duration::from_secs(180);
/// How long a start waits for a plugin that it needs, which may be starting too.
const START_PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Plugin {
    shared: Arc<Shared>,
    runtime: Handle,
    /// Dropping it ends the thread.
    _stop: oneshot::Sender<()>,
}

struct Shared {
    client: Client,
    seed: RwLock<Option<Seed>>,
    /// Why the last poll failed.
    problem: RwLock<Option<String>>,
    unwrapped: RwLock<HashMap<Wrapped, Unwrapped>>,
    /// When it last gave no answer, and how that showed.
    away: Mutex<Option<(Instant, String)>>,
}

struct Seed {
    secret: Secret,
    wrapped: Wrapped,
    confirmed_at: Instant,
}

type Unwrapped = Result<Secret, (Instant, String)>;

impl Plugin {
    /// Returns after the first call, whatever came of it.
    pub fn start(client: Client) -> Result<Self, String> {
        let (seed, problem, unwrapped, away) = Default::default();
        let (shared, (stop, stopped)) =
            (Arc::new(Shared { client, seed, problem, unwrapped, away }), oneshot::channel());
        let (started, has_started) = mpsc::channel();
        let polled = shared.clone();
        let run = move || {
            let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else { return };
            runtime.block_on(polled.poll());
            let _ = started.send(runtime.handle().clone());
            runtime.spawn(async move {
                loop {
                    let pause = if polled.problem.read().is_some() { POLL_WHILE_UNWELL } else { POLL };
                    real::sleep(pause).await;
                    polled.poll().await;
                }
            });
            let _ = runtime.block_on(stopped);
        };
        let thread = std::thread::Builder::new().name("kms".into()).spawn(run);
        let runtime =
            thread.ok().and_then(|_| has_started.recv().ok()).ok_or("cannot start a thread for the KMS plugin")?;
        Ok(Self { shared, runtime, _stop: stop })
    }

    pub fn client(&self) -> &Client {
        &self.shared.client
    }

    pub fn health(&self) -> Result<(), String> {
        self.shared.problem.read().as_ref().map_or(Ok(()), |why| Err(self.shared.failed(why)))
    }

    /// That of the key which new values depend on. It is empty until the plugin has answered.
    pub fn key_id(&self) -> String {
        self.shared.seed.read().as_ref().map(|seed| seed.wrapped.key_id.clone()).unwrap_or_default()
    }

    /// Fails unless new values may be written.
    pub fn check(&self) -> Result<(), String> {
        let is_fresh = self.shared.seed.read().as_ref().is_some_and(|seed| seed.confirmed_at.elapsed() < SEED_LIFETIME);
        if is_fresh { Ok(()) } else { self.health() }
    }

    /// It works with an old seed too, so that a snapshot can be saved while the plugin is away.
    pub fn seal(&self, path: &str, plain: &[u8]) -> Result<Vec<u8>, String> {
        let sealed =
            self.shared.seed.read().as_ref().and_then(|seed| Envelope::seal(&seed.secret, &seed.wrapped, path, plain));
        sealed.ok_or_else(|| self.health().err().unwrap_or_else(|| "it cannot be encrypted".into()))
    }

    /// The plain text, and whether it depends on another key than new values do.
    pub fn open(&self, path: &str, stored: &[u8]) -> Result<(Vec<u8>, bool), String> {
        let envelope = Envelope::parse(stored).ok_or("it is not a value of KMS v2")?;
        let secret = match self.shared.unwrapped.read().get(&envelope.wrapped) {
            Some(Ok(secret)) => *secret,
            Some(Err((_, why))) => return Err(self.shared.failed(why)),
            None => return Err(self.shared.failed("it has yet to be asked for the key")),
        };
        let plain =
            envelope.open(&secret, path).ok_or_else(|| self.shared.failed("its key does not decrypt the value"))?;
        let is_stale =
            self.shared.seed.read().as_ref().is_some_and(|seed| seed.wrapped.key_id != envelope.wrapped.key_id);
        Ok((plain, is_stale))
    }

    /// What must be awaited before a value is opened, if anything.
    pub fn fetch_key(&self, stored: &[u8]) -> Option<Pin<Box<dyn Future<Output = ()> + Send>>> {
        let (wrapped, shared) = (self.lacking(stored)?, self.shared.clone());
        let fetching = self.runtime.spawn(async move { shared.unwrap(&wrapped).await });
        Some(Box::pin(async { drop(fetching.await) }))
    }

    /// The same for a start, which blocks, and waits for a plugin that is not there yet.
    pub fn wait_for_key(&self, stored: &[u8]) {
        let Some(wrapped) = self.lacking(stored) else { return };
        let (shared, (done, is_done)) = (self.shared.clone(), mpsc::channel::<()>());
        self.runtime.spawn(async move {
            let began = real::now();
            while shared.unwrap(&wrapped).await && began.elapsed() < START_PATIENCE {
                real::sleep(POLL_WHILE_UNWELL / 4).await;
            }
            if shared.seed.read().is_none() {
                shared.poll().await;
            }
            drop(done);
        });
        let _ = is_done.recv();
    }

    fn lacking(&self, stored: &[u8]) -> Option<Wrapped> {
        let wrapped = Envelope::parse(stored)?.wrapped;
        let is_due = |known: &Unwrapped| known.as_ref().is_err_and(|(at, _)| at.elapsed() > POLL_WHILE_UNWELL);
        let is_lacking = self.shared.unwrapped.read().get(&wrapped).is_none_or(is_due);
        is_lacking.then_some(wrapped)
    }
}

impl Shared {
    fn failed(&self, why: &str) -> String {
        format!("the KMS plugin {:?} cannot be used: {why}", self.client.name)
    }

    /// Whether the plugin is away. One that has just been so is not called, as each call would take its whole timeout.
    async fn unwrap(&self, wrapped: &Wrapped) -> bool {
        let lately = self.away.lock().clone().filter(|(at, _)| at.elapsed() < POLL_WHILE_UNWELL);
        let outcome = match lately {
            Some((_, why)) => Err(Failure { why, is_away: true }),
            None => self.client.decrypt(wrapped.clone()).await.inspect_err(|failure| {
                *self.away.lock() = failure.is_away.then(|| (real::now(), failure.why.clone()));
            }),
        };
        let is_away = outcome.as_ref().is_err_and(|failure| failure.is_away);
        let mut unwrapped = self.unwrapped.write();
        if unwrapped.get(wrapped).is_none_or(Result::is_err) {
            unwrapped.insert(wrapped.clone(), outcome.map_err(|failure| (real::now(), failure.why)));
        }
        is_away
    }

    async fn poll(&self) {
        let problem = self.renew_seed().await.err().map(|failure| failure.why);
        match (&problem, std::mem::replace(&mut *self.problem.write(), problem.clone())) {
            (Some(why), None) => tracing::error!("{}", self.failed(why)),
            (None, Some(_)) => tracing::info!(plugin = self.client.name, "the KMS plugin works again"),
            _ => {}
        }
    }

    async fn renew_seed(&self) -> Result<(), Failure> {
        let key_id = self.client.status().await?;
        if let Some(seed) = self.seed.write().as_mut().filter(|seed| seed.wrapped.key_id == key_id) {
            seed.confirmed_at = real::now();
            return Ok(());
        }
        let secret = random().ok_or("there is no randomness for a seed")?;
        let wrapped = self.client.encrypt(&secret).await?;
        if wrapped.key_id != key_id {
            return Err("it encrypts with another key than its status names".into());
        }
        // A plugin that may encrypt and not decrypt would otherwise show only at the next start, with the data lost.
        if self.client.decrypt(wrapped.clone()).await? != secret {
            return Err("it does not decrypt what it has encrypted".into());
        }
        self.unwrapped.write().insert(wrapped.clone(), Ok(secret));
        *self.seed.write() = Some(Seed { secret, wrapped, confirmed_at: real::now() });
        Ok(())
    }
}
