use kelson_table::{Profile, Version};
use serde_json::json;

use super::*;
use crate::{
    compile::{Declarations, Dialect, Returns, compile},
    estimate::estimate,
    eval::Evaluator,
    meter::Meter,
};

fn schema_with(spec: &Json) -> Json {
    json!({"type": "object", "properties": {"spec": spec}})
}

fn describe(errors: &FieldErrors) -> String {
    errors.iter().map(|error| format!("{} {:?}", error.field, error.kind)).collect::<Vec<_>>().join(", ")
}

fn validate(spec_schema: &Json, new: &Json, old: Option<&Json>) -> (FieldErrors, Vec<String>) {
    let (mut errors, old) = (FieldErrors::default(), old.map(|old| json!({"spec": old})));
    let warnings = Rules::compile(&schema_with(spec_schema)).validate(&json!({"spec": new}), old.as_ref(), &mut errors);
    (errors, warnings)
}

/// The outcome and the estimated cost of a rule on the recorded subject.
fn judge(rule: &str, profile: Profile) -> (String, u64) {
    let subject: Json = serde_json::from_str(include_str!("../../testdata/subject.json")).unwrap();
    let schema = json!({"type": "object", "properties": subject["properties"], KEYWORD: [{"rule": rule}]});
    let shape = Shape::nested(&schema).unwrap();
    let cost = match Rule::new(&schema[KEYWORD][0], &schema).test(&shape, Dialect::New(profile)) {
        Ok(compiled) => estimate(&compiled.expr, &shape, profile),
        Err(error) => return (format!("refused: {error}"), 0),
    };
    let outcome = match validate(&schema, &subject["value"], None).0.iter().next() {
        None => "true".into(),
        Some(error) if error.detail.starts_with("failed rule") => "false".into(),
        Some(error) => format!("error: {}", error.detail),
    };
    (outcome, cost)
}

#[test]
fn expressions_do_and_cost_what_they_do_in_kubernetes() {
    let lines = include_str!("../../testdata/expressions.txt").lines();
    let mut differences = Vec::new();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (expected, rest) = line.split_once(' ').unwrap();
        let (expected_cost, rule) = rest.trim_start().split_once(' ').unwrap();
        let (outcome, cost) = judge(rule, Profile::of(Version::OLDEST));
        let cost_agrees = match expected_cost {
            "-" => true,
            "huge" => cost > 1_000_000_000,
            // Kubernetes has quirks worth a unit or two, which no limit can notice.
            number => number.parse::<u64>().is_ok_and(|expected| cost.abs_diff(expected) <= 2 + expected / 100),
        };
        if !cost_agrees || !outcome.starts_with(expected) && (expected != "-" || outcome.starts_with("refused")) {
            differences.push(format!("{line}\n    kelson: {cost} {outcome}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_stored_rule_that_does_not_compile_refuses_only_a_change() {
    let schema = json!({"type": "string", KEYWORD: [{"rule": "self.matches('a++')"}]});
    let (errors, warnings) = validate(&schema, &json!("a"), Some(&json!("a")));
    assert_eq!((errors.len(), warnings.len()), (0, 1));
    assert_eq!(describe(&validate(&schema, &json!("aa"), Some(&json!("a"))).0), "spec Invalid");
}

#[test]
fn no_expression_runs_away() {
    let ten = "[0,1,2,3,4,5,6,7,8,9]";
    let doubled = |seed: &str, step: &str, times| format!("[{seed}]{}", format!(".map(x, dyn({step}))").repeat(times));
    let cases = [
        (format!("{}true{}", format!("{ten}.all(x, ").repeat(8), ")".repeat(8)), "OverBudget"),
        (format!("{}true{} || true", format!("{ten}.all(x, ").repeat(8), ")".repeat(8)), "OverBudget"),
        (format!("{} == []", doubled("'ab'", "x + x", 40)), "OverBudget"),
        (format!("{} == []", doubled("[1]", "x + x", 40)), "OverBudget"),
        (format!("{} == []", doubled("'ab'", "x.replace('', x)", 9)), "OverBudget"),
        (format!("{}.all(x, x == x)", doubled("1", "[x, x]", 50)), "OverBudget"),
        (format!("'%s'.format({}) == ''", doubled("1", "[x, x]", 50)), "OverBudget"),
        (format!("{} == []", doubled("1", "[[[x]]]", 30)), "nests more than"),
        (format!("[1]{} == []", ".map(x, {x: x})".repeat(60)), "type nests too deeply"),
        (format!("{}true{}", "(".repeat(1000), ")".repeat(1000)), "Recursion limit"),
        (format!("1{} > 0", " + 1".repeat(500)), "Recursion limit"),
        (format!("'{}' == ''", "a".repeat(100_000)), "longer than"),
    ];
    for (rule, expected) in cases {
        // A small budget, so that the test is quick.
        let outcome = compile(&rule, Declarations::of(&[]), Returns::Bool)
            .map(|test| Evaluator::new(&Meter::new(20_000), Vec::new(), &[]).run(&test.expr).err());
        let outcome = format!("{outcome:?}");
        assert!(outcome.contains(expected), "{:.80}: {outcome:.200}", rule);
    }
}

#[test]
fn the_rules_of_one_object_share_a_budget() {
    let rule = json!([{"rule": "self.contains(self)"}]);
    let schema = json!({"type": "array", "items": {"type": "string", KEYWORD: rule}});
    let (errors, _) = validate(&schema, &json!(vec!["a".repeat(9000); 50]), None);
    assert_eq!(describe(&errors), "spec[12] Invalid");
    assert!(errors.to_string().contains("cost limit exceeded"));
}

#[test]
fn rules_meet_old_values() {
    let small = json!({"type": "integer", KEYWORD: [{"rule": "self < 5"}]});
    let growing = json!({"type": "integer", KEYWORD: [{"rule": "self > oldSelf"}]});
    let first =
        json!({"type": "integer", KEYWORD: [{"rule": "oldSelf.hasValue() || self == 1", "optionalOldSelf": true}]});
    let plain = json!({"type": "array", "items": small});
    let keyed = |value: &Json| {
        let item = json!({"type": "object", "properties": {"k": {"type": "string"}, "v": value}});
        json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"], "items": item})
    };
    let (a, b) = (|v: i64| json!({"k": "a", "v": v}), |v: i64| json!({"k": "b", "v": v}));
    let cases = [
        // (rule, schema, old, new, errors, warnings)
        ("a create is never excused", &small, json!(null), json!(9), "spec Invalid", 0),
        ("an unchanged value is excused", &small, json!(9), json!(9), "", 1),
        ("a changed one is not", &small, json!(9), json!(8), "spec Invalid", 0),
        ("a transition needs an old value", &growing, json!(null), json!(1), "", 0),
        ("a transition is never excused", &growing, json!(1), json!(1), "spec Invalid", 0),
        ("an optional old value may be absent", &first, json!(null), json!(2), "spec Invalid", 0),
        ("items follow their unchanged list", &plain, json!([9]), json!([9]), "", 1),
        ("items follow their changed list", &plain, json!([9]), json!([9, 1]), "spec[0] Invalid", 0),
        ("keyed items are excused alone", &keyed(&small), json!([a(9)]), json!([b(9), a(9)]), "spec[0].v Invalid", 1),
        ("keyed items pair up", &keyed(&growing), json!([a(1), b(5)]), json!([b(4), a(2)]), "spec[0].v Invalid", 0),
    ];
    for (rule, schema, old, new, expected, warned) in cases {
        let (errors, warnings) = validate(schema, &new, Some(&old));
        assert_eq!((describe(&errors).as_str(), warnings.len()), (expected, warned), "{rule}");
    }
}

#[test]
fn a_failure_says_what_its_rule_chooses() {
    let cases = [
        (json!({}), r#"spec: Invalid value: "object": failed rule: false"#),
        (json!({"message": "no", "fieldPath": ".m['a.b']"}), r#"spec.m[a.b]: Invalid value: "object": no"#),
        (json!({"messageExpression": "'is ' + self.m.k", "reason": "FieldValueForbidden"}), "spec: Forbidden: is v"),
        (
            json!({"messageExpression": "self.m.z", "message": "no", "reason": "FieldValueRequired"}),
            "spec: Required value: no",
        ),
        (json!({"messageExpression": "'a\\nb'", "message": "no"}), r#"spec: Invalid value: "object": no"#),
    ];
    for (mut rule, expected) in cases {
        rule["rule"] = "false".into();
        let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
        let schema = json!({"type": "object", "properties": {"m": map}, KEYWORD: [rule]});
        assert_eq!(validate(&schema, &json!({"m": {"k": "v"}}), None).0.to_string(), expected);
    }
}

#[test]
fn unusable_rules_are_refused_with_their_crd() {
    let text = |rule: Json| json!({"type": "string", KEYWORD: [rule]});
    let list = |items: Json| json!({"type": "array", "items": items});
    let cases = [
        (text(json!({"rule": "self != ''", "reason": "FieldValueRequired"})), ""),
        (text(json!({"rule": " "})), ".[0].rule Required"),
        (text(json!({"rule": "self"})), ".[0].rule Invalid"),
        (text(json!({"rule": "true &&\ntrue"})), ".[0].message Required"),
        (text(json!({"rule": "true", "message": "a\nb"})), ".[0].message Invalid"),
        (text(json!({"rule": "true", "messageExpression": "1"})), ".[0].messageExpression Invalid"),
        (text(json!({"rule": "true", "reason": ""})), ".[0].reason NotSupported"),
        (text(json!({"rule": "true", "fieldPath": ".a"})), ".[0].fieldPath Invalid"),
        (text(json!({"rule": "true", "optionalOldSelf": false})), ".[0].optionalOldSelf Invalid"),
        (list(text(json!({"rule": "size(oldSelf) > 0"}))), ".items.[0].rule Invalid"),
        (
            list(text(json!({"rule": "self.matches('a')"}))),
            ".items.[0].rule Forbidden, .items.[0].rule Forbidden, s Forbidden",
        ),
        (json!({"type": "string", "default": "", KEYWORD: [{"rule": "self != ''"}]}), ".default Invalid"),
    ];
    for (spec, expected) in cases {
        let (schema, mut errors) = (schema_with(&spec), FieldErrors::default());
        check_rules(&schema, &FieldPath::new("s"), &[&schema], Profile::default(), &mut errors);
        assert!(errors.is_empty(), "a stored schema passes: {spec}");
        check_rules(&schema, &FieldPath::new("s"), &[], Profile::default(), &mut errors);
        assert_eq!(describe(&errors).replace("s.properties[spec]", "").replace(KEYWORD, ""), expected, "{spec}");
    }
}

#[test]
fn later_versions_allow_and_estimate_what_kubernetes_does() {
    let (text, number) = (json!({"type": "string", "maxLength": 100}), json!({"type": "integer"}));
    let list = |items: &Json| json!({"type": "array", "maxItems": 20, "items": items});
    let properties =
        json!({"s": text, "l": list(&number), "ls": list(&text), "ll": list(&list(&number)), "a-b": number});
    let cases = [
        ("1.34", "self.l.reverse().size() > 0", None),
        ("1.35", "self.l.reverse().size() > 0", Some(35)),
        ("1.35", "self.l.slice(1, 5).all(y, true)", Some(30)),
        ("1.35", "lists.range(30).all(y, true)", Some(132)),
        ("1.35", "self.ll.flatten(3).all(y, true)", Some(134)),
        ("1.35", "self.ls.distinct().all(y, true)", Some(2014)),
        ("1.35", "self.ls.sort().all(y, true)", Some(2054)),
        ("1.35", "self.l.sortBy(x, x).all(y, true)", Some(2297)),
        ("1.35", "self.l.sortBy(x, self.s).size() > 0", Some(1158)),
        ("1.35", "self.l.sortBy(x, [x]).size() > 0", None),
        ("1.36", "matches(self.s, self.s)", Some(5)),
        ("1.36", "self.`s` == self.s", None),
        ("1.37", "self.`s` == self.s", Some(44)),
        ("1.37", "self.`a-b` == 1", None),
        ("1.37", "self.l.includes(1)", None),
        ("1.38", "self.ls.includes(self.s)", Some(824)),
        ("1.38", "url(self.s).getEscapedPath().matches('aaaaaaaa')", Some(285)),
    ];
    for (version, rule, expected) in cases {
        let profile = Profile::of(version.parse().unwrap());
        let schema = json!({"type": "object", "properties": properties, KEYWORD: [{"rule": rule}]});
        let (shape, compiled) = (Shape::nested(&schema).unwrap(), Rule::new(&schema[KEYWORD][0], &schema));
        let cost = compiled.test(&shape, Dialect::New(profile)).as_ref().map(|it| estimate(&it.expr, &shape, profile));
        assert_eq!(cost.ok(), expected, "{version}: {rule}");
    }
}

#[test]
fn a_stored_rule_keeps_a_function_that_a_new_one_may_not_use() {
    let rules = json!([{"rule": "[2, 1].sort() == [1, 2]"}]);
    let [old, new] = [1, 2].map(|most| schema_with(&json!({"type": "integer", "maximum": most, KEYWORD: rules})));
    for (stored, refusals) in [(vec![], 1), (vec![&old], 0)] {
        let mut errors = FieldErrors::default();
        check_rules(&new, &FieldPath::new("s"), &stored, Profile::of(Version::OLDEST), &mut errors);
        assert_eq!(errors.len(), refusals);
    }
}

#[test]
fn list_functions_refuse_what_has_no_result() {
    let rules = [
        "[1, 2].slice(2, 1) == []",
        "[1, 2].slice(0, 3) == []",
        "[[1]].flatten(-1) == []",
        "[dyn(2), dyn(1.0)].sort() == []",
        "[1.0, double('NaN')].sort() == []",
        "[1, 2].sortBy(x, dyn([x])) == []",
        "lists.range(710).distinct() == []",
        "lists.range(9223372036854775807) == []",
    ];
    for rule in rules {
        let (outcome, _) = judge(rule, Profile::default());
        assert!(outcome.starts_with("error"), "{rule}: {outcome}");
    }
}
