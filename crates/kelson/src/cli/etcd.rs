//! kelson under the name `etcd`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use tokio::net::TcpListener;

use super::etcd_stand_in::{self, WHAT_IT_IS};
use super::process;

const LISTEN_FLAG: &str = "--listen-client-urls";
const DEFAULT_URL: &str = "http://127.0.0.1:2379";

/// etcd has a hundred flags. All but one are about data and peers, of which the stand-in has neither.
pub(super) async fn run(arguments: Vec<String>) -> Result<ExitCode> {
    if arguments.iter().any(|argument| ["--help", "-h", "--version"].contains(&argument.as_str())) {
        println!("kelson {}: {WHAT_IT_IS}.\n", env!("CARGO_PKG_VERSION"));
        println!(
            "Usage: etcd [{LISTEN_FLAG}=URLS]\n\nIt listens on {DEFAULT_URL} by default. Other flags have no effect."
        );
        return Ok(ExitCode::SUCCESS);
    }
    let (stop, orphaned) = (process::stop_requested()?, process::orphaned());
    let mut servers = Vec::new();
    for url in listen_urls(&arguments).split(',') {
        let address = etcd_stand_in::host_and_port(url).with_context(|| format!("{WHAT_IT_IS}; {LISTEN_FLAG}"))?;
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {url}"))?;
        servers.push(etcd_stand_in::serve(listener));
    }
    eprintln!("{WHAT_IT_IS}; flags other than {LISTEN_FLAG} have no effect");
    tokio::select! {
        Err(error) = try_join_all(servers) => Err(error),
        () = stop => Ok(ExitCode::SUCCESS),
        () = orphaned => Ok(ExitCode::SUCCESS),
    }
}

fn listen_urls(arguments: &[String]) -> &str {
    let mut words = arguments.iter().flat_map(|argument| argument.splitn(2, '='));
    words.by_ref().find(|word| *word == LISTEN_FLAG).and_then(|_| words.next()).unwrap_or(DEFAULT_URL)
}
