use super::*;

fn report(verdicts: &[Verdict], replay: &[&str]) -> Report {
    let attempt = |(number, verdict): (usize, &Verdict)| Attempt {
        id: format!("kill:{number}"),
        class: "kill",
        disturbance: format!("disturbance {number}"),
        verdict: verdict.clone(),
    };
    let finding = |attempt: &Attempt| Finding {
        id: attempt.id.clone(),
        class: attempt.class,
        disturbance: attempt.disturbance.clone(),
        problem: Ending::ScenarioFailed.name(),
        summary: "the scenario fails".into(),
        differences: Vec::new(),
        requests: Vec::new(),
        operator_output: String::new(),
        scenario_output: "<a> & \u{1b}".into(),
        replay: replay.iter().map(|word| word.to_string()).collect(),
        found_after: Duration::ZERO,
    };
    let disturbances: Vec<_> = verdicts.iter().enumerate().map(attempt).collect();
    let findings = disturbances.iter().filter(|it| it.verdict == Verdict::Finding).map(finding).collect();
    let mut report = Report { findings, disturbances, ..Report::default() };
    report.conclude();
    report
}

#[test]
fn the_exit_code_says_no_more_than_is_known() {
    use Verdict::*;
    let cases: [(&[Verdict], u8); 6] = [
        (&[Passed, NotTried, NotReproduced, ScenarioImpatient], 0),
        (&[Passed, Finding, Unconfirmed], 1),
        (&[Passed, Unconfirmed], 2),
        (&[NotTried], 2),
        (&[NotReached], 2),
        (&[], 2),
    ];
    for (verdicts, code) in cases {
        assert_eq!(report(verdicts, &[]).exit_code(), code, "{verdicts:?}");
    }
}

#[test]
fn a_shell_reads_the_replay_as_it_was_given() {
    let words = ["printf", "%s|", "it's $HOME `a` \\n", "", "two\nlines\t1 100% \\c 'é' \u{202e}", "*"];
    let report = report(&[Verdict::Finding], &words);
    let text = report.to_string();
    let in_text = text.lines().find(|line| line.contains("printf")).unwrap().to_owned();
    let in_json = serde_json::to_value(&report).unwrap()["findings"][0]["replay"].as_str().unwrap().to_owned();
    for command in [in_text, in_json] {
        let printed = std::process::Command::new("sh").args(["-c", &command]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), words[2..].join("|") + "|", "{command}");
    }
}

#[test]
fn junit_has_a_case_for_each_disturbance_and_keeps_text_as_text() {
    let junit = report(&[Verdict::Passed, Verdict::Finding, Verdict::NotTried], &["kelson"]).to_junit();
    assert!(junit.contains(r#"tests="4" failures="1" errors="0" skipped="1""#), "{junit}");
    assert!(junit.contains("&lt;a&gt; &amp; \u{fffd}"), "{junit}");
}
