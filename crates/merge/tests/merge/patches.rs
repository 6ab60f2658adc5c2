use kelson_merge::{json_patch, merge_patch, strategic_patch};
use serde_json::{Value, json};

use crate::{parse, pod_schema};

#[test]
fn json_patches() {
    let cases = [
        ("[{'op':'add','path':'/l/-','value':3},{'op':'add','path':'/l/0','value':0}]", Ok("{'l':[0,1,2,3],'m':{}}")),
        ("[{'op':'add','path':'/l/-1','value':3},{'op':'remove','path':'/l/-2'}]", Ok("{'l':[1,3],'m':{}}")),
        ("[{'op':'replace','path':'/m/a~1b~0','value':1}]", Ok("{'l':[1,2],'m':{'a/b~':1}}")),
        (
            "[{'op':'move','from':'/l','path':'/m/l'},{'op':'copy','from':'/m/l/0','path':'/c'}]",
            Ok("{'c':1,'m':{'l':[1,2]}}"),
        ),
        (
            "[{'op':'test','path':'/absent','value':null},{'op':'test','path':'/l/0','value':1.0}]",
            Ok("{'l':[1,2],'m':{}}"),
        ),
        ("[{'op':'replace','path':'','value':{}}]", Ok("{}")),
        ("[{'op':'test','path':'/m','value':null}]", Err(422)),
        ("[{'op':'remove','path':'/m/absent'}]", Err(422)),
        ("[{'op':'add','path':'/l/3','value':0}]", Err(422)),
        ("[{'op':'add','path':'/l/18446744073709551616','value':0}]", Err(422)),
        ("[{'op':'move','from':'/m','path':'/m/inside'}]", Err(422)),
        ("[{'op':'bogus','path':'/m'}]", Err(422)),
        ("[1]", Err(400)),
        ("{}", Err(400)),
    ];
    for (patch, expected) in cases {
        let mut object = parse("{'l':[1,2],'m':{}}");
        let outcome = json_patch(&mut object, parse(patch)).map(|()| object).map_err(|error| error.code());
        assert_eq!(outcome, expected.map(parse), "{patch}");
    }
}

#[test]
fn a_json_patch_cannot_grow_without_bound() {
    let run = |operations: Vec<Value>| json_patch(&mut json!({"a": {"k": "v"}}), operations.into()).unwrap_err();
    assert_eq!(run(vec![json!({"op": "add", "path": "/b", "value": 1}); 10_001]).code(), 413);
    let doubling = (0..40).map(|i| json!({"op": "copy", "from": "/a", "path": format!("/a/{i}")}));
    assert!(run(doubling.collect()).message().contains("copies more than"));
    let deepen = [
        json!({"op": "add", "path": "/b", "value": {}}),
        json!({"op": "move", "from": "/a", "path": "/b/a"}),
        json!({"op": "move", "from": "/b", "path": "/a"}),
    ];
    assert!(run(deepen.into_iter().cycle().take(900).collect()).message().contains("nested more than"));
}

#[test]
fn a_merge_patch_is_an_object_whose_nulls_remove() {
    let mut object = parse("{'a':{'b':1,'c':2},'l':[1]}");
    merge_patch(&mut object, parse("{'a':{'b':null},'l':[2],'new':{'gone':null}}")).unwrap();
    assert_eq!(object, parse("{'a':{'c':2},'l':[2],'new':{}}"));
    merge_patch(&mut object, parse("{'a':3,'l':{'b':null,'c':[null]},'new':null}")).unwrap();
    assert_eq!(object, parse("{'a':3,'l':{'c':[null]}}"));
    assert_eq!(merge_patch(&mut object, json!([])).unwrap_err().code(), 400);
}

/// `a` is an item of that name, `-a` deletes it, and `!` replaces the list.
fn items(names: &str) -> Value {
    let item = |name: &str| match name.strip_prefix('-') {
        Some(name) => json!({"name": name, "$patch": "delete"}),
        None if name == "!" => json!({"$patch": "replace"}),
        None => json!({"name": name}),
    };
    names.split_whitespace().map(item).collect()
}

#[test]
fn a_strategic_patch_orders_keyed_lists() {
    let cases = [
        // (live, patch, $setElementOrder, result)
        ("a b", "c", None, "c a b"),
        ("c a b", "b d", None, "c a b d"),
        ("a b c", "c a", None, "b c a"),
        ("a b c", "d -a -absent", None, "d b c"),
        ("a b a", "-a", None, "b"),
        ("a b", "c !", None, "c"),
        ("a b", "", Some("b a"), "b a"),
        ("a b", "g", Some("g"), "g a b"),
        ("a b c", "d -c", Some("a d"), "a b d"),
        ("d b c", "e f -d", Some("e f"), "b c e f"),
    ];
    for (live, change, order, expected) in cases {
        let mut pod = json!({"spec": {"containers": items(live)}});
        let mut patch = json!({"spec": {"containers": items(change)}});
        if let Some(order) = order {
            patch["spec"]["$setElementOrder/containers"] = items(order);
        }
        strategic_patch(&mut pod, patch, pod_schema()).unwrap();
        assert_eq!(pod["spec"]["containers"], items(expected), "{live} + {change}");
    }
}

#[test]
fn a_strategic_patch_follows_its_directives() {
    let cases = [
        ("{'finalizers':['c','a']}", Some("{'finalizers':['c','a','b'],'labels':{'k':'v','o':'v'}}")),
        ("{'$deleteFromPrimitiveList/finalizers':['a','x'],'labels':null}", Some("{'finalizers':['b']}")),
        (
            "{'$setElementOrder/finalizers':['b','c','a'],'finalizers':['c'],'labels':null}",
            Some("{'finalizers':['b','c','a']}"),
        ),
        ("{'finalizers':null,'labels':{'$patch':'replace','n':'v'}}", Some("{'labels':{'n':'v'}}")),
        ("{'finalizers':null,'labels':{'$patch':'delete'}}", Some("{'labels':{}}")),
        ("{'$retainKeys':['labels'],'labels':{'k':null}}", Some("{'labels':{'o':'v'}}")),
        ("{'$retainKeys':['annotations'],'annotations':{'k':null,'o':'v'}}", Some("{'annotations':{'o':'v'}}")),
        ("{'$retainKeys':['annotations'],'annotations':{'$patch':'delete'}}", Some("{}")),
        ("{'$retainKeys':['labels'],'name':'a'}", None),
        ("{'$retainKeys':'labels'}", None),
        ("{'$patch':'merge'}", None),
        ("{'$setElementOrder/finalizers':['a'],'finalizers':['c']}", None),
        ("{'finalizers':[{}]}", None),
    ];
    for (patch, expected) in cases {
        let mut pod = parse("{'metadata':{'finalizers':['a','b'],'labels':{'k':'v','o':'v'}}}");
        let outcome = strategic_patch(&mut pod, json!({"metadata": parse(patch)}), pod_schema());
        let outcome = outcome.map(|()| pod["metadata"].take()).map_err(|error| error.code());
        assert_eq!(outcome, expected.map(parse).ok_or(400), "{patch}");
    }
}
