use kelson_meta::{FieldErrors, FieldPath};
use kelson_table::{Profile, Version};
use serde_json::{Value, json};

use super::*;
use crate::normalise;

/// Parses JSON written with single quotes, in which `x-` stands for `x-kubernetes-`.
fn parse(text: &str) -> Value {
    let json = text.replace('\'', "\"").replace("x-", "x-kubernetes-");
    serde_json::from_str(&json).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn with_spec(spec: &str) -> Value {
    json!({"type": "object", "properties": {"spec": parse(spec)}})
}

fn causes(errors: &FieldErrors) -> String {
    let mut causes: Vec<_> = errors.iter().map(|error| format!("{} {:?}", error.field, error.kind)).collect();
    causes.sort();
    causes.dedup();
    causes.join(", ").replace("properties[spec].", "").replace("x-kubernetes-", "x-")
}

#[test]
fn a_definitions_mistakes_are_reported_on_their_keywords() {
    let cases = [
        ("{'type':'object','properties':{'a':{'type':'integer','default':1}}}", ""),
        ("{'x-int-or-string':true,'allOf':[{'anyOf':[{'type':'integer'},{'type':'string'}]}]}", ""),
        ("{'type':'object','oneOf':[{'required':['a']},{'properties':{'b':{'minimum':1}}}]}", ""),
        (
            "{'type':'object','properties':{'a':{},'b':{'type':'array'}}}",
            "properties[a].type Required, properties[b].items Required",
        ),
        (
            "{'type':'object','anyOf':[{'type':'object','nullable':true}]}",
            "anyOf[0].nullable Forbidden, anyOf[0].type Forbidden",
        ),
        ("{'$ref':'a'}", "$ref Forbidden"),
        ("{'type':'null'}", "type Forbidden, type NotSupported"),
        ("{'type':'string','pattern':'(a'}", "pattern Invalid"),
        ("{'type':'string','x-list-type':'bag'}", "type Invalid, x-list-type NotSupported"),
        ("{'type':'array','x-list-type':'set','items':{'type':'object'}}", "items.x-map-type Invalid"),
        (
            "{'type':'array','x-list-type':'map','x-list-map-keys':['a','b'],'items':{'type':'object','properties':{'a':{'type':'string'}}}}",
            "items.properties[a].default Required, x-list-map-keys Invalid",
        ),
        ("{'type':'object','x-embedded-resource':true}", "properties Required"),
        ("{'type':'integer','minimum':1,'default':0}", "default Invalid"),
        ("{'type':'object','default':{'unknown':1}}", "default Invalid"),
    ];
    for (spec, expected) in cases {
        let mut errors = FieldErrors::default();
        check_schema(&with_spec(spec), &FieldPath::ROOT, &|_, _, _, _| {}, Profile::default(), &mut errors);
        assert_eq!(causes(&errors), expected, "{spec}");
    }
}

#[test]
fn values_are_pruned_and_defaulted() {
    let nulls = "{'type':'object','properties':{'plain':{'type':'string'},'nullable':{'type':'string','nullable':true,'default':'d'},'defaulted':{'type':'string','default':'d'}}}";
    let cases = [
        // (schema, value, result, unknown fields)
        ("{'type':'array','items':{'type':'object'}}", "[{'a':1}]", "[{}]", "spec[0].a"),
        (
            "{'x-preserve-unknown-fields':true,'properties':{'a':{'type':'object'}}}",
            "{'a':{'b':1},'c':[{'d':2.0}]}",
            "{'a':{},'c':[{'d':2}]}",
            "spec.a.b",
        ),
        ("{'type':'object','additionalProperties':true}", "{'a':null,'b':{'c':1}}", "{'a':null,'b':{}}", "spec.b.c"),
        (nulls, "{'plain':null,'nullable':null,'defaulted':null}", "{'nullable':null,'defaulted':'d'}", ""),
        (nulls, "{}", "{'nullable':'d','defaulted':'d'}", ""),
        ("{'type':'object','default':{},'properties':{'a':{'type':'integer','default':1}}}", "null", "{'a':1}", ""),
        (
            "{'type':'object','x-embedded-resource':true,'properties':{'a':{'type':'integer'}}}",
            "{'kind':'K','metadata':{'name':'n','labels':{},'extra':1},'a':1}",
            "{'kind':'K','metadata':{'name':'n'},'a':1}",
            "spec.metadata.extra",
        ),
    ];
    for (spec, value, expected, unknown) in cases {
        let (schema, mut object) = (resource_schema(&with_spec(spec)), json!({"spec": parse(value)}));
        assert_eq!(normalise(&mut object, &schema).unwrap().join(" "), unknown, "{value}");
        fill_defaults(&mut object, &schema);
        assert_eq!(object, json!({"spec": parse(expected)}), "{value}");
    }
}

#[test]
fn defaults_cannot_fill_memory() {
    let spec = format!("{{'type':'array','items':{{'type':'string','default':'{}'}}}}", "a".repeat(1 << 20));
    let mut object = json!({"spec": vec![Value::Null; 10_000]});
    fill_defaults(&mut object, &resource_schema(&with_spec(&spec)));
    assert_eq!(object["spec"].as_array().unwrap().iter().filter(|item| item.is_string()).count(), 2);
}

#[test]
fn values_are_validated_and_unchanged_ones_spared() {
    let keyed = "{'type':'array','x-list-type':'map','x-list-map-keys':['k'],'items':{'type':'object','properties':{'k':{'type':'integer'},'v':{'type':'integer','maximum':1}}}}";
    let one_of = "{'type':'object','oneOf':[{'required':['a']},{'required':['b']}]}";
    let cases = [
        // (schema, old value, value, causes)
        ("{'type':'integer'}", None, "1.5", "spec TypeInvalid"),
        ("{'x-int-or-string':true}", None, "true", "spec TypeInvalid"),
        ("{'type':'number','minimum':0,'exclusiveMinimum':true}", None, "0", "spec Invalid"),
        ("{'type':'number','maximum':0.3,'multipleOf':0.1}", None, "0.3", ""),
        ("{'type':'integer','multipleOf':5}", None, "7", "spec Invalid"),
        ("{'type':'string','maxLength':2,'pattern':'ö'}", None, "'äö'", ""),
        (
            "{'type':'string','maxLength':2,'format':'date','enum':['a']}",
            None,
            "'abc'",
            "spec NotSupported, spec TooLong, spec TypeInvalid",
        ),
        (
            "{'type':'array','maxItems':1,'items':{'type':'string'}}",
            None,
            "['a',null]",
            "spec TooMany, spec[1] TypeInvalid",
        ),
        ("{'type':'object','minProperties':1,'required':['a']}", None, "{}", "spec Invalid, spec.a Required"),
        (one_of, None, "{'b':1}", ""),
        (one_of, None, "{}", "<nil> Invalid, spec.a Required"),
        (one_of, None, "{'a':1,'b':1}", "<nil> Invalid"),
        ("{'type':'string','pattern':'a++'}", Some("'a'"), "'a'", ""),
        ("{'type':'string','not':{'enum':['root']}}", None, "'root'", "<nil> Invalid"),
        (keyed, None, "[{'k':1},{'k':1,'v':1},{'k':1}]", "spec[1] Duplicate"),
        (keyed, Some("[{'k':1},{'k':1}]"), "[{'k':2},{'k':2}]", ""),
        (keyed, Some("[{'k':1,'v':9}]"), "[{'k':0,'v':9},{'k':1,'v':9}]", "spec[0].v Invalid"),
        ("{'type':'array','items':{'type':'integer','maximum':1}}", Some("[9]"), "[9]", ""),
        ("{'type':'array','items':{'type':'integer','maximum':1}}", Some("[9]"), "[9,1]", "spec[0] Invalid"),
    ];
    for (spec, old, value, expected) in cases {
        let schema = resource_schema(&with_spec(spec));
        let (object, old) = (json!({"spec": parse(value)}), old.map(|old| json!({"spec": parse(old)})));
        let mut errors = FieldErrors::default();
        validate(&object, old.as_ref(), &schema, &FieldPath::ROOT, Profile::of(Version::OLDEST), &mut errors);
        validate_list_types(&object, old.as_ref(), &schema, &mut errors);
        assert_eq!(causes(&errors), expected, "{spec} on {value}");
    }
}
