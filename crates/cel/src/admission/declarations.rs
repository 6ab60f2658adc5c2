//! The types of what admission expressions can name.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use crate::{
    types::Shape,
    types::{Kind, Type},
};

pub(super) fn globals(object: &Type, params: Option<&Type>, has_authorizer: bool) -> [(&'static str, Option<Type>); 7] {
    static REQUEST: LazyLock<Option<Type>> = LazyLock::new(|| Some(Shape::nested(&request())?.ty()));
    static NAMESPACE: LazyLock<Option<Type>> = LazyLock::new(|| Some(Shape::nested(&namespace())?.ty()));
    [
        ("object", Some(object.clone())),
        ("oldObject", Some(object.clone())),
        ("request", REQUEST.clone()),
        ("params", params.cloned()),
        ("namespaceObject", NAMESPACE.clone()),
        ("authorizer", has_authorizer.then_some(Type::Plain(Kind::Authorizer))),
        ("authorizer.requestResource", has_authorizer.then_some(Type::Plain(Kind::ResourceCheck))),
    ]
}

/// A variable keeps its type only as far as that is made of scalars, lists and maps.
pub(super) fn as_variable(ty: &Type) -> Type {
    match ty {
        Type::Plain(kind) if kind.is_ordered() || *kind == Kind::Null => ty.clone(),
        Type::List(item) => Type::list(as_variable(item)),
        Type::Map(key, value) => Type::map(as_variable(key), as_variable(value)),
        _ => Type::Dyn,
    }
}

fn request() -> Json {
    let kind = object(&["group", "version", "kind"], json!({}));
    let resource = object(&["group", "version", "resource"], json!({}));
    let user = object(&["username", "uid"], json!({"groups": list(string()), "extra": map(list(string()))}));
    // Options may be anything, and int-or-string is how a schema spells `dyn`.
    let others = json!({
        "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource, "userInfo": user,
        "dryRun": {"type": "boolean"}, "options": {"x-kubernetes-int-or-string": true},
    });
    object(&["subResource", "requestSubResource", "name", "namespace", "operation"], others)
}

fn namespace() -> Json {
    let (time, integer) = (json!({"type": "string", "format": "date-time"}), json!({"type": "integer"}));
    let metadata = object(
        &["name", "generateName", "namespace", "UID", "resourceVersion"],
        json!({
            "labels": map(string()), "annotations": map(string()), "finalizers": list(string()),
            "creationTimestamp": time, "deletionTimestamp": time,
            "generation": integer, "deletionGracePeriodSeconds": integer,
        }),
    );
    let condition = object(&["status", "type", "message", "reason"], json!({"lastTransitionTime": time}));
    let spec = object(&[], json!({"finalizers": list(string())}));
    let status = object(&["phase"], json!({"conditions": list(condition)}));
    object(&[], json!({"metadata": metadata, "spec": spec, "status": status}))
}

/// The schema of an object with these string properties, and these others.
fn object(strings: &[&str], mut properties: Json) -> Json {
    strings.iter().for_each(|name| properties[name] = string());
    json!({"type": "object", "properties": properties})
}

fn string() -> Json {
    json!({"type": "string"})
}

fn list(items: Json) -> Json {
    json!({"type": "array", "items": items})
}

fn map(values: Json) -> Json {
    json!({"type": "object", "additionalProperties": values})
}
