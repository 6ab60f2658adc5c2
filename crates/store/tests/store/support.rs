use std::{
    collections::BTreeMap,
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Arc,
};

use kelson_store::{
    Body, Change, Collection, Decoded, Encoding, EtcdSettings, Key, Object, OpenError, Options, Store, Write,
};
use serde_json::json;
use tempfile::TempDir;

pub fn body(value: &str) -> Body {
    Body::encode("v1", &json!({"value": value}))
}

/// Text that no other seed's resembles.
pub fn noise(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.alphanumeric()).collect()
}

pub fn value(object: &Object) -> String {
    object.field("value").unwrap().to_owned()
}

/// Creates or replaces an object.
pub async fn set(store: &Store, things: &Collection, path: &str, value: &str) -> Change {
    let key = Key::from_path(path);
    let write = match things.cached().get(&key) {
        Some(old) => Write::update(things, key, old.revision(), body(value)),
        None => Write::create(things, key, body(value)),
    };
    store.commit(vec![write]).await.unwrap().remove(0)
}

pub async fn remove(store: &Store, things: &Collection, path: &str) -> Change {
    let old = things.cached().get(&Key::from_path(path)).unwrap();
    store.commit(vec![Write::delete(things, old.key().clone(), old.revision())]).await.unwrap().remove(0)
}

pub fn open(path: &Path) -> Result<Store, OpenError> {
    Store::open(path, Options::default())
}

/// The objects of the collection `things`, by name.
pub fn contents(store: &Store) -> BTreeMap<String, String> {
    store.collection("things").cached().all(None).iter().map(|it| (it.key().to_string(), value(it))).collect()
}

/// The bytes of a snapshot, as a server sends them.
pub fn stream(store: &Store) -> Vec<u8> {
    store.snapshot().into_chunks().flat_map(Result::unwrap).collect()
}

/// The files of a folder, by name. Those of an open store are what a kill would leave.
#[derive(Clone, PartialEq)]
pub struct Files(pub BTreeMap<String, Vec<u8>>);

impl Files {
    pub fn of(folder: &Path) -> Self {
        let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
        Self(files.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).collect())
    }

    /// A new folder that has them, and the path of `db` in it.
    pub fn unpack(&self) -> (TempDir, PathBuf) {
        let folder = TempDir::new().unwrap();
        self.0.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
        let path = folder.path().join("db");
        (folder, path)
    }

    pub fn containing(&self, text: &str) -> Vec<&str> {
        let files = self.0.iter().filter(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some());
        files.map(|(name, _)| name.as_str()).collect()
    }
}

/// A store, and what must outlive it.
pub struct Fixture {
    pub store: Store,
    _folder: Option<TempDir>,
    _etcd: Option<Etcd>,
}

pub async fn memory(options: Options) -> Option<Fixture> {
    Some(Fixture { store: Store::in_memory(options), _folder: None, _etcd: None })
}

pub async fn sqlite(options: Options) -> Option<Fixture> {
    let folder = TempDir::new().unwrap();
    Some(Fixture {
        store: Store::open(&folder.path().join("db"), options).unwrap(),
        _folder: Some(folder),
        _etcd: None,
    })
}

pub async fn etcd(options: Options) -> Option<Fixture> {
    let etcd = Etcd::start()?;
    Some(Fixture {
        store: Store::connect(etcd.settings("/test"), options).await.unwrap(),
        _folder: None,
        _etcd: Some(etcd),
    })
}

/// A real etcd, which is killed on drop.
pub struct Etcd {
    process: Child,
    url: String,
    _folder: TempDir,
}

impl Etcd {
    /// `./test` sets ETCD. Without it, the tests on etcd are left out.
    pub fn start() -> Option<Self> {
        let Some(program) = std::env::var_os("ETCD") else {
            eprintln!("skipped: ETCD does not name an etcd program");
            return None;
        };
        let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [url, peer] = ports.map(|port| format!("http://{}", port.local_addr().unwrap()));
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(program);
        command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url, "--listen-peer-urls", &peer]);
        command.args(["--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=100"]);
        let process = command.current_dir(&folder).stderr(Stdio::null()).spawn().unwrap();
        Some(Self { process, url, _folder: folder })
    }

    pub fn settings(&self, prefix: &str) -> EtcdSettings {
        let (servers, encoding) = (vec![self.url.parse().unwrap()], Arc::new(Verbatim));
        EtcdSettings { servers, tls: None, prefix: prefix.into(), encoding, compaction_interval: None }
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Stores bodies as they are. It cannot read the value `unreadable`, and takes `partial` for having lost a field.
struct Verbatim;

impl Encoding for Verbatim {
    fn split<'a>(&self, path: &'a str) -> Option<(&'a str, &'a str)> {
        path.split_once('/')
    }

    fn encode(&self, _: &str, _: Option<&str>, body: &Body) -> Result<Vec<u8>, String> {
        Ok(body.json().to_vec())
    }

    fn decode(&self, _: &str, value: &[u8]) -> Result<Decoded, String> {
        let found = Body::from_canonical("v1", value).ok().filter(|found| *found != body("unreadable"));
        found.map(|found| Decoded { is_whole: found != body("partial"), body: found }).ok_or("it is garbled".into())
    }
}
