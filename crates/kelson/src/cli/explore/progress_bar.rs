//! One line on a terminal that says how far the exploration is.

use std::cell::RefCell;
use std::io::{IsTerminal, Write, stderr};
use std::time::Duration;

use kelson_clock::real::{self, Instant};
use kelson_explore::{Report, Verdict};

const WIDTH: usize = 24;
const REFRESH: Duration = Duration::from_millis(200);
const ERASE_LINE: &str = "\r\x1b[K";

/// Never returns. The line is erased when the future is dropped.
pub(super) async fn show(report: &RefCell<Report>, began: Instant) -> ! {
    struct Erases;
    impl Drop for Erases {
        fn drop(&mut self) {
            let _ = write!(stderr(), "{ERASE_LINE}");
        }
    }

    let shown = stderr().is_terminal().then(|| Erases);
    loop {
        if shown.is_some() {
            let _ = write!(stderr(), "{ERASE_LINE}{} s {}", began.elapsed().as_secs(), line(&report.borrow()));
        }
        real::sleep(REFRESH).await;
    }
}

fn line(report: &Report) -> String {
    let count = |verdict| report.disturbances.iter().filter(|attempt| attempt.verdict == verdict).count();
    let (planned, confirming) = (report.disturbances.len(), count(Verdict::Unconfirmed));
    let done = planned - count(Verdict::NotTried) - confirming;
    let Some(filled) = (WIDTH * done).checked_div(planned) else { return "learning from undisturbed runs".to_owned() };
    let bar = "#".repeat(filled) + &"-".repeat(WIDTH - filled);
    format!("[{bar}] {done}/{planned}, {confirming} to confirm, {} found", report.findings.len())
}
