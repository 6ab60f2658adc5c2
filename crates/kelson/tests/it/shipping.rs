//! What shells and systemd need of the binary.

use std::os::unix::net::UnixDatagram;
use std::process::Stdio;
use std::time::Duration;

use tempfile::tempdir;

use crate::support::{Process, client_of, complaint, get, kelson, printed};

#[test]
fn each_shell_learns_the_commands_and_their_flags() {
    let home = tempdir().unwrap();
    for shell in ["bash", "fish", "zsh"] {
        let script = printed(kelson(home.path()).args(["completions", shell]));
        assert!(["describe", "data-dir", "lifetime"].iter().all(|word| script.contains(word)), "{shell}");
    }
    assert!(complaint(kelson(home.path()).args(["completions", "sh"])).contains("bash"));
}

#[test]
fn the_api_server_tells_systemd_when_it_is_ready() {
    let home = tempdir().unwrap();
    let address = home.path().join("notify");
    let systemd = UnixDatagram::bind(&address).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let mut command = kelson(home.path());
    command.args(["apiserver", "--in-memory", "--bind-address=127.0.0.1", "--secure-port=0"]);
    let _server = Process(command.env("NOTIFY_SOCKET", address).spawn().unwrap());
    let mut message = [0; 64];
    let length = systemd.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1");
}

#[tokio::test]
async fn the_units_command_tells_systemd_when_the_cluster_can_be_used() {
    let home = tempdir().unwrap();
    let unit = include_str!("../../../../packaging/kelson.service");
    let line = unit.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/local/bin/kelson ")).unwrap();
    let line = line.replace("%S", "state").replace("$KELSON_FLAGS", "--secure-port=0 --controllers=none");
    let address = home.path().join("notify");
    let systemd = UnixDatagram::bind(&address).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(120))).unwrap();

    let mut command = kelson(home.path());
    command.args(line.split(' ')).env_remove("HOME").env("NOTIFY_SOCKET", address).stdout(Stdio::null());
    let _server = Process(command.spawn().unwrap());
    let mut message = [0; 64];
    let length = systemd.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1");
    assert_eq!(get(&client_of(&home.path().join("state/kelson/kubeconfig")).await, "/readyz").await.text, "ok");
}
