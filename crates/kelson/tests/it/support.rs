//! What the tests share.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use http::HeaderMap;
use http_body_util::BodyExt;
use kelson_clock::real;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// Only a broken test waits this long.
const DEADLINE: Duration = Duration::from_secs(120);

/// Asks until there is an answer.
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let began = real::now();
    loop {
        if let Some(answer) = ask().await {
            return answer;
        }
        assert!(began.elapsed() < DEADLINE, "gave up waiting until {what}");
        real::sleep(Duration::from_millis(20)).await;
    }
}

pub struct Reply {
    pub code: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {} {}", self.code, self.text))
    }
}

/// Sends a request such as `GET /version`, and returns whatever comes back. A body is JSON unless `headers` say not.
pub async fn send(client: &Client, line: &str, headers: &[(&str, &str)], body: Option<&Value>) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    let mut request = http::Request::builder().method(method).uri(path);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    if body.is_some() && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        request = request.header("content-type", "application/json");
    }
    let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
    let (head, body) = client.send(request.body(body.into()).unwrap()).await.unwrap().into_parts();
    let text = String::from_utf8_lossy(&body.collect().await.unwrap().to_bytes()).into_owned();
    Reply { code: head.status.as_u16(), headers: head.headers, text }
}

pub async fn get(client: &Client, path: &str) -> Reply {
    send(client, &format!("GET {path}"), &[], None).await
}

/// The settings with which a client reaches a cluster over TLS, whatever proxy the environment names.
pub async fn config_of(kubeconfig: &Path) -> Config {
    let file = Kubeconfig::read_from(kubeconfig).unwrap();
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
    config.proxy_url = None;
    config
}

pub async fn client_of(kubeconfig: &Path) -> Client {
    config_of(kubeconfig).await.try_into().unwrap()
}

/// The `kelson` command, with `home` as its home, working and temporary folder.
pub fn kelson(home: &Path) -> Command {
    program(Path::new(env!("CARGO_BIN_EXE_kelson")), home)
}

pub fn program(path: &Path, home: &Path) -> Command {
    let mut command = Command::new(path);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home).env("TMPDIR", home);
    command.current_dir(home).stdin(Stdio::null());
    command
}

/// What a command that must fail prints.
pub fn complaint(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(!status.success(), "{command:?} succeeded: {stderr}");
    stderr
}

/// What a command that must succeed prints.
pub fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

pub fn first_line(output: impl Read) -> String {
    let mut line = String::new();
    BufReader::new(output).read_line(&mut line).unwrap();
    line.trim_end().to_owned()
}

/// A child process that is killed on drop.
pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("the process exits", async || self.0.try_wait().unwrap()).await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Starts `kelson up` on a free port, and returns it with the kubeconfig that it names once it is ready.
pub fn up(home: &Path, flags: &[&str]) -> (Process, PathBuf) {
    let mut command = kelson(home);
    command.args(["up", "--secure-port=0"]).args(flags).stdout(Stdio::piped());
    let mut server = Process(command.spawn().unwrap());
    let line = first_line(server.0.stdout.take().unwrap());
    let kubeconfig = line.strip_prefix("export KUBECONFIG=").unwrap_or_else(|| panic!("kelson up printed {line:?}"));
    (server, kubeconfig.trim_matches('\'').into())
}
