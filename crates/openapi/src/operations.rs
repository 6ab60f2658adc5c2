//! The operations of a resource, in terms that both versions of OpenAPI share.

use kelson_codec::protobuf::MEDIA_TYPE as PROTOBUF;
use kelson_table::Version;

use crate::builtin::Named;
use crate::{Kind, Resource};

pub(crate) struct Operation {
    pub path: String,
    pub method: &'static str,
    pub id: String,
    pub tag: String,
    /// `x-kubernetes-action` and the kind that it acts on.
    pub action: Option<(&'static str, Kind)>,
    /// The types of the table whose fields are the query parameters.
    pub options: Vec<&'static str>,
    pub request: Option<Body>,
    pub response: Body,
    pub codes: &'static [&'static str],
    /// Where the types do not follow from the method and the action.
    pub media: Option<Media>,
    /// Custom resources have neither protobuf nor strategic merge patches.
    pub is_custom: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Media {
    pub consumes: &'static [&'static str],
    pub produces: &'static [&'static str],
}

const ENCODINGS: &[&str] = &["application/json", "application/yaml", PROTOBUF];
pub(crate) const DISCOVERY: Media = Media { consumes: ENCODINGS, produces: ENCODINGS };
const LOG: Media =
    Media { consumes: &["*/*"], produces: &["text/plain", "application/json", "application/yaml", PROTOBUF] };

#[derive(Clone)]
pub(crate) enum Body {
    Kind(Kind),
    Builtin(Named),
    Text,
}

/// What an operation's path leads to.
struct Target<'a> {
    resource: &'a Resource,
    kind: &'a Kind,
    /// What follows the group version in the path, such as `/namespaces/{namespace}/pods`.
    route: String,
    /// The end of the operation's id, such as `NamespacedPodStatus`.
    noun: String,
}

/// The operation that lists a group version's resources.
fn discovery(resource: &Resource) -> Operation {
    let target = Target { resource, kind: &resource.kind, route: "/".to_owned(), noun: "APIResources".to_owned() };
    let response = Body::Builtin(Named("meta/v1.APIResourceList"));
    Operation { action: None, response, media: Some(DISCOVERY), ..target.plain("get", "get", "get") }
}

pub(crate) fn of(version: Version, resource: &Resource) -> Vec<Operation> {
    let (plural, kind) = (&resource.plural, &resource.kind);
    let (scope, scoped) = if resource.namespaced { ("/namespaces/{namespace}", "Namespaced") } else { ("", "") };
    let target = |kind, route: &str, noun: &str| Target {
        resource,
        kind,
        route: format!("{scope}/{plural}{route}"),
        noun: format!("{scoped}{}{noun}", resource.kind.kind),
    };
    let (collection, item) = (target(kind, "", ""), target(kind, "/{name}", ""));
    let everywhere =
        resource.namespaced.then(|| Target { route: format!("/{plural}"), noun: kind.kind.clone(), ..collection });

    let mut operations = Vec::from_iter(resource.custom_schema.is_none().then(|| discovery(resource)));
    for verb in &resource.verbs {
        match verb.as_str() {
            "list" => {
                operations.push(collection.list());
                operations.extend(everywhere.iter().map(|target| with_suffix(target.list(), "ForAllNamespaces")));
            }
            "watch" if resource.custom_schema.is_none() => {
                operations.extend([item.watch("watch"), with_suffix(collection.watch("watchlist"), "List")]);
                let watch = |target: &Target| with_suffix(target.watch("watchlist"), "ListForAllNamespaces");
                operations.extend(everywhere.iter().map(watch));
            }
            "create" | "deletecollection" => operations.extend(collection.operation(verb)),
            _ => operations.extend(item.operation(verb)),
        }
    }
    for subresource in &resource.subresources {
        let (name, noun) = (&subresource.name, capitalised(&subresource.name));
        let part = target(&subresource.kind, &format!("/{{name}}/{name}"), &noun);
        match name.as_str() {
            "attach" | "exec" | "portforward" => {
                operations.extend(["get", "post"].map(|method| part.connect(version, method)))
            }
            "proxy" => {
                let below = target(&subresource.kind, "/{name}/proxy/{path}", "ProxyWithPath");
                for method in ["get", "put", "post", "delete", "options", "head", "patch"] {
                    operations.extend([part.connect(version, method), below.connect(version, method)]);
                }
            }
            "log" => {
                let options = vec!["core/v1.PodLogOptions"];
                operations.push(Operation {
                    options,
                    response: Body::Text,
                    media: Some(LOG),
                    ..part.plain("get", "read", "get")
                });
            }
            _ => operations.extend(subresource.verbs.iter().filter_map(|verb| part.operation(verb))),
        }
    }
    operations
}

fn with_suffix(operation: Operation, suffix: &str) -> Operation {
    Operation { id: operation.id.clone() + suffix, ..operation }
}

impl Target<'_> {
    fn operation(&self, verb: &str) -> Option<Operation> {
        let object = Body::Kind(self.kind.clone());
        let [patch, delete_options, status] =
            ["meta/v1.Patch", "meta/v1.DeleteOptions", "meta/v1.Status"].map(|name| Body::Builtin(Named(name)));
        let write = |operation, options: &[_], request, codes| Operation {
            options: options.to_vec(),
            request: Some(request),
            codes,
            ..operation
        };
        Some(match verb {
            "get" => self.plain("get", "read", "get"),
            "create" => {
                write(self.plain("post", "create", "post"), &["meta/v1.CreateOptions"], object, &["200", "201", "202"])
            }
            "update" => write(self.plain("put", "replace", "put"), &["meta/v1.UpdateOptions"], object, &["200", "201"]),
            "patch" => write(self.plain("patch", "patch", "patch"), &["meta/v1.PatchOptions"], patch, &["200", "201"]),
            "delete" => {
                let response = if self.resource.returns_deleted { object } else { status };
                let operation = Operation { response, ..self.plain("delete", "delete", "delete") };
                write(operation, &["meta/v1.DeleteOptions"], delete_options, &["200", "202"])
            }
            "deletecollection" => {
                let id = self.id("delete", "Collection");
                let operation = Operation { id, response: status, ..self.plain("delete", "", "deletecollection") };
                write(operation, &["meta/v1.DeleteOptions", "meta/v1.ListOptions"], delete_options, &["200"])
            }
            _ => return None,
        })
    }

    fn list(&self) -> Operation {
        let response = Body::Kind(self.resource.list());
        Operation { options: vec!["meta/v1.ListOptions"], response, ..self.plain("get", "list", "list") }
    }

    fn watch(&self, action: &'static str) -> Operation {
        Operation {
            path: format!("/{}/watch{}", self.kind.group_version_path(), self.route),
            options: vec!["meta/v1.ListOptions"],
            response: Body::Builtin(Named("meta/v1.WatchEvent")),
            ..self.plain("get", "watch", action)
        }
    }

    fn connect(&self, version: Version, method: &'static str) -> Operation {
        Operation {
            id: self.id("connect", &capitalised(method)),
            options: Named::of_kind(version, self.kind).map(|options| options.0).into_iter().collect(),
            response: Body::Text,
            ..self.plain(method, "", "connect")
        }
    }

    /// An operation without parameters that answers with the object.
    fn plain(&self, method: &'static str, verb: &str, action: &'static str) -> Operation {
        Operation {
            path: format!("/{}{}", self.resource.kind.group_version_path(), self.route),
            method,
            id: self.id(verb, ""),
            tag: format!("{}_{}", group_tag(&self.resource.kind.group), self.resource.kind.version),
            action: Some((action, self.kind.clone())),
            options: Vec::new(),
            request: None,
            response: Body::Kind(self.kind.clone()),
            codes: &["200"],
            media: None,
            is_custom: self.resource.custom_schema.is_some(),
        }
    }

    fn id(&self, verb: &str, qualifier: &str) -> String {
        let Kind { group, version, .. } = &self.resource.kind;
        format!("{verb}{}{}{qualifier}{}", group_name(group), capitalised(version), self.noun)
    }
}

/// Such as `Core` or `RbacAuthorization`.
pub(crate) fn group_name(group: &str) -> String {
    match group.trim_end_matches(".k8s.io") {
        "" => "Core".to_owned(),
        group => group.split(['.', '-']).map(capitalised).collect(),
    }
}

/// Such as `core` or `rbacAuthorization`.
pub(crate) fn group_tag(group: &str) -> String {
    let name = group_name(group);
    let (initial, rest) = name.split_at_checked(1).unwrap_or_default();
    initial.to_lowercase() + rest
}

fn capitalised(word: &str) -> String {
    let (initial, rest) = word.split_at_checked(1).unwrap_or(("", word));
    initial.to_uppercase() + rest
}
