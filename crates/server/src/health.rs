//! `/livez`, `/readyz` and `/healthz`.

use std::fmt::Write;

use http::StatusCode;
use parking_lot::RwLock;

use crate::Response;
use crate::response::{no_such_page, text};

/// What the failure of a check means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// The process should be restarted. All three endpoints fail.
    Liveness,
    /// The server should get no traffic for now. `/readyz` and `/healthz` fail.
    Readiness,
    /// An administrator must act, and needs the server to do so. `/healthz` fails, and `/readyz` only lists the failure.
    Attention,
}

type Test = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

struct Check {
    name: &'static str,
    probe: Probe,
    test: Test,
}

/// The server's named checks.
#[derive(Default)]
pub struct Health {
    checks: RwLock<Vec<Check>>,
}

impl Health {
    /// Adds a check. It runs on every probe, so it should read a flag and do no work.
    pub fn register(
        &self,
        name: &'static str,
        probe: Probe,
        test: impl Fn() -> Result<(), String> + Send + Sync + 'static,
    ) {
        self.checks.write().push(Check { name, probe, test: Box::new(test) });
    }

    /// Answers `/ENDPOINT`, or `/ENDPOINT/CHECK` if `only` names one.
    pub(crate) fn respond(&self, endpoint: &str, only: Option<&str>, query: &str) -> Response {
        let checks = self.checks.read();
        let mut checks = checks.iter().filter(|check| endpoint != "livez" || check.probe == Probe::Liveness);
        let Some(name) = only else { return report(endpoint, checks, query) };
        match checks.find(|check| check.name == name).map(|check| (check.test)()) {
            None => no_such_page(),
            Some(Ok(())) => text(StatusCode::OK, "ok"),
            Some(Err(why)) => text(StatusCode::INTERNAL_SERVER_ERROR, format!("{name} failed: {why}\n")),
        }
    }
}

fn report<'a>(endpoint: &str, checks: impl Iterator<Item = &'a Check>, query: &str) -> Response {
    let parameters = || form_urlencoded::parse(query.as_bytes());
    let mut excluded: Vec<_> = parameters().filter(|(key, _)| key == "exclude").map(|(_, name)| name).collect();
    let (mut lines, mut passed) = (String::new(), true);
    for Check { name, test, probe } in checks {
        let _ = if excluded.extract_if(.., |other| other.trim() == *name).count() > 0 {
            writeln!(lines, "[+]{name} excluded: ok")
        } else if test().is_ok() {
            writeln!(lines, "[+]{name} ok")
        } else {
            // Anyone may read this page. The reason is on the check's own, which needs authorization.
            passed &= *probe == Probe::Attention && endpoint == "readyz";
            writeln!(lines, "[-]{name} failed: see /{endpoint}/{name}")
        };
    }
    for name in excluded {
        let _ = writeln!(lines, "warn: there is no check {name:?} to exclude");
    }
    if !passed {
        text(StatusCode::INTERNAL_SERVER_ERROR, format!("{lines}{endpoint} check failed\n"))
    } else if parameters().any(|(key, _)| key == "verbose") {
        text(StatusCode::OK, format!("{lines}{endpoint} check passed\n"))
    } else {
        text(StatusCode::OK, "ok")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_endpoint_reports_its_checks() {
        let health = Health::default();
        health.register("ping", Probe::Liveness, || Ok(()));
        health.register("disk", Probe::Readiness, || Err("it is full".into()));
        let cases = [
            ("livez", None, "", 200, "ok"),
            ("livez", None, "verbose", 200, "[+]ping ok\nlivez check passed\n"),
            (
                "livez",
                None,
                "verbose&exclude=x",
                200,
                "[+]ping ok\nwarn: there is no check \"x\" to exclude\nlivez check passed\n",
            ),
            ("readyz", None, "", 500, "[+]ping ok\n[-]disk failed: see /readyz/disk\nreadyz check failed\n"),
            ("readyz", None, "exclude=disk", 200, "ok"),
            (
                "healthz",
                None,
                "exclude=disk&verbose=1",
                200,
                "[+]ping ok\n[+]disk excluded: ok\nhealthz check passed\n",
            ),
            ("readyz", Some("ping"), "", 200, "ok"),
            ("readyz", Some("disk"), "", 500, "disk failed: it is full\n"),
            ("livez", Some("disk"), "", 404, "404 page not found\n"),
        ];
        for (endpoint, only, query, code, body) in cases {
            let response = health.respond(endpoint, only, query);
            assert_eq!(response.status(), code, "{endpoint} {only:?} {query}");
            assert_eq!(response.into_body().read(1000).await.unwrap(), body);
        }
    }

    #[tokio::test]
    async fn a_call_for_attention_keeps_the_server_in_service() {
        let health = Health::default();
        health.register("space", Probe::Attention, || Err("it is full".into()));
        let code = |endpoint, only| health.respond(endpoint, only, "").status().as_u16();
        assert_eq!([code("livez", None), code("readyz", None)], [200, 200]);
        assert_eq!([code("healthz", None), code("readyz", Some("space"))], [500, 500]);
        let listed = health.respond("readyz", None, "verbose").into_body().read(1000).await.unwrap();
        assert_eq!(listed, "[-]space failed: see /readyz/space\nreadyz check passed\n");
    }
}
