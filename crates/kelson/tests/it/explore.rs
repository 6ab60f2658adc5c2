//! `kelson explore`, where no client is needed. `conformance/tools/explore` runs it on operators.

use std::path::Path;
use std::process::Stdio;

use rustix::process::Signal;
use tempfile::tempdir;

use crate::support::{Process, eventually, kelson};

#[test]
fn what_cannot_be_judged_exits_with_2_and_names_the_cause() {
    let cases: [(&[&str], &str); 8] = [
        (&["--operator", "echo oops; exit 3"], "exits with 3 before it makes any request. Its last lines:\n  oops"),
        (&["--operator", "sleep 1000", "--start-timeout=100ms"], "made no request in 100ms"),
        (&["--operator", "sleep 1000", "--budget=100ms"], "ran out during the undisturbed runs"),
        (&["--operator", "true", "--service-account=a/b"], "no ServiceAccount a/b"),
        (&["--operator", "true", "--apply=nowhere"], "nowhere"),
        (&["--operator", "true", "--apply=-"], "save it to a file"),
        (&["--operator", "true", "--secure-port=6443"], "does not take --secure-port"),
        (&["--operator", "true", "--replay=kill"], "an ID that a report gave"),
    ];
    for (flags, cause) in cases {
        let home = tempdir().unwrap();
        let output = kelson(home.path()).arg("explore").args(flags).args(["--", "true"]).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && said.contains(cause), "{flags:?}: {}, {said}", output.status);
        assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0, "{flags:?} left something behind");
    }
}

#[tokio::test]
async fn no_process_outlives_it() {
    // One child leaves the operator's session and is orphaned, and none heeds a polite signal.
    let operator = "trap '' TERM INT HUP; (setsid sleep 1000 & echo $! $$ > new); mv new pids; sleep 1000";
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let home = tempdir().unwrap();
        let mut command = kelson(home.path());
        command.args(["explore", "--start-timeout=5m", "--operator", operator, "--", "true"]);
        let mut explore = Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let pids = eventually("it runs", async || std::fs::read_to_string(home.path().join("pids")).ok()).await;
        let are_gone = || pids.split_whitespace().all(|pid| !Path::new("/proc").join(pid).exists());
        assert!(!are_gone());
        explore.signal(signal);
        let code = explore.exit().await.code();
        if signal == Signal::KILL {
            eventually("the operator is gone", async || are_gone().then_some(())).await;
        } else {
            assert_eq!((code, are_gone()), (Some(128 + signal.as_raw()), true));
        }
    }
}
