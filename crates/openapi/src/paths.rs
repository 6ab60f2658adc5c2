//! Writes operations as a document's `paths`.

use kelson_codec::protobuf::MEDIA_TYPE as PROTOBUF;
use kelson_table::{GoType, Version};
use serde_json::{Map, Value, json};

use crate::definitions::Definitions;
use crate::operations::{self, Body, Operation};
use crate::{Dialect, Resource};

pub(crate) fn render(resources: &[Resource], definitions: &mut Definitions) -> Value {
    let dialect = definitions.dialect;
    let mut paths = Map::new();
    for resource in resources {
        let discovery = resource.custom_schema.is_none().then(|| operations::discovery(resource));
        for operation in discovery.into_iter().chain(operations::of(definitions.version, resource)) {
            let item = paths.entry(&operation.path).or_insert_with(|| path_item(&operation.path, dialect));
            item[operation.method] = render_operation(&operation, definitions);
        }
    }
    Value::Object(paths)
}

fn path_item(path: &str, dialect: Dialect) -> Value {
    let variables = ["name", "namespace", "path"].into_iter().filter(|name| path.contains(&format!("{{{name}}}")));
    let mut parameters: Vec<_> = variables.map(|name| parameter(name, "path", "string", dialect)).collect();
    parameters.push(parameter("pretty", "query", "string", dialect));
    json!({"parameters": parameters})
}

fn parameter(name: &str, place: &str, json_type: &str, dialect: Dialect) -> Value {
    let mut parameter = json!({"name": name, "in": place});
    match dialect {
        Dialect::V2 => parameter["type"] = json_type.into(),
        Dialect::V3 => parameter["schema"] = json!({"type": json_type}),
    }
    if place == "path" {
        parameter["required"] = true.into();
    }
    parameter
}

fn query_parameters(operation: &Operation, version: Version, dialect: Dialect) -> Vec<Value> {
    let options = operation.options.iter().filter_map(|name| kelson_table::find_struct(version, name));
    let mut fields: Vec<_> = options.flat_map(kelson_table::Struct::fields).collect();
    fields.sort_by_key(|field| field.name);
    let to_parameter = |field: &kelson_table::Field| {
        let name = field.name?;
        if operation.method == "delete" && ["watch", "allowWatchBookmarks"].contains(&name) {
            return None;
        }
        Some(parameter(name, "query", query_type(&field.go_type)?, dialect))
    };
    fields.iter().filter_map(to_parameter).collect()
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

fn render_operation(operation: &Operation, definitions: &mut Definitions) -> Value {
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

    let (consumes, produces) = (request_types(operation), response_types(operation));
    let content =
        |types: &[&str], schema: &Value| types.iter().map(|t| (*t, json!({"schema": schema}))).collect::<Value>();
    let mut parameters = query_parameters(operation, definitions.version, dialect);
    if let Some(request) = &operation.request {
        let (schema, required) = (schema(request, definitions), operation.method != "delete");
        match dialect {
            Dialect::V2 => {
                parameters.insert(0, json!({"name": "body", "in": "body", "required": required, "schema": schema}));
            }
            Dialect::V3 => {
                rendered["requestBody"] = json!({"content": content(&consumes, &schema), "required": required})
            }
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
        (rendered["consumes"], rendered["produces"], rendered["schemes"]) =
            (consumes.into(), produces.into(), json!(["https"]));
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
