//! The report for CI: a test case for each disturbance.

use super::{Report, Verdict};

impl Report {
    pub fn to_junit(&self) -> String {
        let element = |name: &str, message: &str, body: &str| {
            format!(
                r#"<{name} message="{}">{}</{name}>"#,
                escape(message.lines().next().unwrap_or_default()),
                escape(body)
            )
        };
        let case = |class: &str, name: &str, body: String| {
            format!("    <testcase classname=\"explore.{class}\" name=\"{}\">{body}</testcase>\n", escape(name))
        };
        let error = self.error.as_ref().map(|error| element("error", error, error));
        let mut cases = case("undisturbed", "the exploration can judge", error.unwrap_or_default());
        for attempt in &self.disturbances {
            let body = match (self.findings.iter().find(|finding| finding.id == attempt.id), &attempt.verdict) {
                (Some(finding), _) => element("failure", &finding.summary, &self.details(finding)),
                (None, Verdict::LikeFinding(id)) => element("skipped", &format!("it looked the same as {id}"), ""),
                (None, verdict) => verdict.excuse().map(|why| element("skipped", why, "")).unwrap_or_default(),
            };
            cases += &case(attempt.class, &attempt.id, body);
        }
        let totals = format!(
            r#"name="kelson explore" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
            self.disturbances.len() + 1,
            self.findings.len(),
            u8::from(self.error.is_some()),
            self.count(|verdict| !matches!(verdict, Verdict::Passed | Verdict::Finding)),
            self.took.as_secs_f64(),
        );
        let declaration = r#"<?xml version="1.0" encoding="UTF-8"?>"#;
        format!("{declaration}\n<testsuites {totals}>\n  <testsuite {totals}>\n{cases}  </testsuite>\n</testsuites>\n")
    }
}

fn escape(text: &str) -> String {
    // XML has no way to write these.
    let is_banned = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}');
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    text.replace(is_banned, "\u{fffd}")
}
