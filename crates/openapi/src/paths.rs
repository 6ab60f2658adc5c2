//! Writes operations as a document's `paths`.

use std::collections::{BTreeMap, BTreeSet};

use kelson_codec::protobuf::MEDIA_TYPE as PROTOBUF;
use kelson_table::{GoType, Version};
use serde_json::{Map, Value, json};

use crate::Dialect;
use crate::definitions::Definitions;
use crate::operations::{Body, Operation};

/// Ordered as documents list them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Parameter {
    name: &'static str,
    place: &'static str,
    json_type: &'static str,
}

/// `operations` must hold all those of each of their paths, since a path lists the parameters that they share.
pub(crate) fn render(operations: &[Operation], paths: &mut Map<String, Value>, definitions: &mut Definitions) {
    let (version, dialect) = (definitions.version(), definitions.dialect);
    let mut by_path: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for operation in operations {
        by_path.entry(&operation.path).or_default().push((operation, parameters(operation, version)));
    }
    for (path, operations) in by_path {
        let shared = operations.iter().map(|(_, own)| own.clone()).reduce(|a, b| &a & &b).unwrap_or_default();
        let mut item = json!({});
        if !shared.is_empty() {
            item["parameters"] = shared.iter().map(|parameter| parameter.render(dialect)).collect();
        }
        for (operation, own) in operations {
            let own = own.difference(&shared).map(|parameter| parameter.render(dialect)).collect();
            item[operation.method] = render_operation(operation, own, definitions);
        }
        paths.insert(path.to_owned(), item);
    }
}

impl Parameter {
    fn render(self, dialect: Dialect) -> Value {
        let schema = json!({"type": self.json_type, "uniqueItems": true});
        let mut parameter = if dialect == Dialect::V2 { schema } else { json!({"schema": schema}) };
        (parameter["name"], parameter["in"]) = (self.name.into(), self.place.into());
        if self.place == "path" {
            parameter["required"] = true.into();
        }
        parameter
    }
}

/// All but the body.
fn parameters(operation: &Operation, version: Version) -> BTreeSet<Parameter> {
    let text = |name, place| Parameter { name, place, json_type: "string" };
    let variables =
        ["name", "namespace", "path"].into_iter().filter(|name| operation.path.contains(&format!("{{{name}}}")));
    let pretty = operation.action.as_ref().filter(|(action, _)| *action != "connect").map(|_| text("pretty", "query"));
    let options = operation.options.iter().filter_map(|name| kelson_table::find_struct(version, name));
    let queried = options.flat_map(kelson_table::Struct::fields).filter_map(|field| {
        let name = field
            .name
            .filter(|name| operation.method != "delete" || !["watch", "allowWatchBookmarks"].contains(name))?;
        Some(Parameter { name, place: "query", json_type: query_type(&field.go_type)? })
    });
    variables.map(|name| text(name, "path")).chain(pretty).chain(queried).collect()
}

/// A struct cannot be written in a query.
fn query_type(go_type: &GoType) -> Option<&'static str> {
    match go_type {
        GoType::Pointer(of) | GoType::Slice(of) => query_type(of),
        GoType::Leaf("bool") => Some("boolean"),
        GoType::Leaf("int32" | "int64") => Some("integer"),
        GoType::Leaf(_) => Some("string"),
        _ => None,
    }
}

fn render_operation(operation: &Operation, mut parameters: Vec<Value>, definitions: &mut Definitions) -> Value {
    let dialect = definitions.dialect;
    let mut rendered = json!({
        "operationId": operation.id,
        "tags": [operation.tag],
        "responses": {"401": {"description": "Unauthorized"}},
    });
    if let Some((action, kind)) = &operation.action {
        rendered["x-kubernetes-action"] = (*action).into();
        rendered["x-kubernetes-group-version-kind"] = kind.to_value();
    }

    let (consumes, produces) = match operation.media {
        Some(media) => (media.consumes.to_vec(), media.produces.to_vec()),
        None => (request_types(operation), response_types(operation)),
    };
    let content =
        |types: &[&str], schema: &Value| types.iter().map(|t| (*t, json!({"schema": schema}))).collect::<Value>();
    if let Some(request) = &operation.request {
        let schema = schema(request, definitions);
        let mut body = match dialect {
            Dialect::V2 => json!({"name": "body", "in": "body", "schema": schema}),
            Dialect::V3 => json!({"content": content(&consumes, &schema)}),
        };
        if operation.method != "delete" {
            body["required"] = true.into();
        }
        match dialect {
            Dialect::V2 => parameters.insert(0, body),
            Dialect::V3 => rendered["requestBody"] = body,
        }
    }
    if !parameters.is_empty() {
        rendered["parameters"] = parameters.into();
    }

    let response = schema(&operation.response, definitions);
    for code in operation.codes {
        let description = match *code {
            "201" => "Created",
            "202" => "Accepted",
            _ => "OK",
        };
        rendered["responses"][code] = match dialect {
            Dialect::V2 => json!({"description": description, "schema": response}),
            Dialect::V3 => json!({"description": description, "content": content(&produces, &response)}),
        };
    }
    if dialect == Dialect::V2 {
        (rendered["produces"], rendered["schemes"]) = (produces.into(), json!(["https"]));
        if !consumes.is_empty() {
            rendered["consumes"] = consumes.into();
        }
    }
    rendered
}

fn schema(body: &Body, definitions: &mut Definitions) -> Value {
    match body {
        Body::Kind(kind) => definitions.refer_to_kind(kind),
        Body::Builtin(named) => definitions.refer_to(*named),
        Body::Text => json!({"type": "string"}),
    }
}

/// kubectl decides from these whether it may send a strategic merge patch.
fn request_types(operation: &Operation) -> Vec<&'static str> {
    if operation.method != "patch" || operation.request.is_none() {
        return vec!["*/*"];
    }
    let strategic = (!operation.is_custom).then_some("application/strategic-merge-patch+json");
    let others = ["application/json-patch+json", "application/merge-patch+json"];
    others.into_iter().chain(strategic).chain(["application/apply-patch+yaml"]).collect()
}

fn response_types(operation: &Operation) -> Vec<&'static str> {
    let mut types = vec!["application/json", "application/yaml"];
    match (&operation.response, &operation.action) {
        (Body::Text, _) => return vec!["*/*"],
        _ if operation.is_custom => {}
        (_, Some(("list" | "watch" | "watchlist", _))) => {
            types.extend([
                PROTOBUF,
                "application/json;stream=watch",
                "application/vnd.kubernetes.protobuf;stream=watch",
            ]);
        }
        _ => types.push(PROTOBUF),
    }
    types
}
