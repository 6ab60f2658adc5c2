//! The verbs of every resource over HTTP: from a request to a call on the registry, and from its answer to bytes.

mod chunks;
mod input;
mod list;
mod negotiate;
mod query;
mod render;
mod table;
mod watch;
mod watch_socket;

use std::sync::Arc;

use http::header::{ACCEPT, USER_AGENT, WARNING};
use http::{HeaderMap, HeaderValue};
use kelson_catalog::{Answer, Attributes, Call, Change, Handler, ListOptions, PatchType, Verb, Warnings, WriteOptions};
use kelson_lab::record::Trace;
use kelson_meta::ApiError;
use kelson_registry::Registry;
use tokio_util::sync::CancellationToken;

use crate::audit::AuditContext;
use crate::lab::StaleAt;
use crate::websocket::Handshake;
use crate::{Request, Response, response, streams};
pub(crate) use input::name_in;
use negotiate::Shape;
pub(crate) use query::Query;
use render::Renderer;

const MAX_MANAGER_CHARS: usize = 128;

/// Answers an authorized request for a resource that this server holds itself.
pub(crate) async fn handle(
    registry: &Registry,
    stopping: &CancellationToken,
    attributes: &Attributes,
    request: Request,
) -> Result<Response, ApiError> {
    let mut call = resolve(registry, attributes)?;
    call.warnings.extend(&call.resource.deprecation);
    let accept = request.headers().get(ACCEPT).cloned();
    let audit: AuditContext = request.extensions().get().cloned().unwrap_or_default();
    call.audit = audit.annotations();
    let outcome = carry(registry, stopping, &mut call, attributes, request).await;
    let outcome = outcome.inspect_err(|error| audit.failed(error));
    let mut response = outcome.unwrap_or_else(|error| {
        let mut response = response::failure(&error, accept.as_ref());
        // For the record of refusals.
        response.extensions_mut().insert(error);
        response
    });
    add_warnings(response.headers_mut(), &call.warnings);
    Ok(response)
}

/// Finds what the path names, and checks that it offers the verb.
fn resolve(registry: &Registry, attributes: &Attributes) -> Result<Call, ApiError> {
    let Attributes { user, verb, group, version, resource, subresource, namespace, name, .. } = attributes;
    let unknown = || ApiError::new(404, "NotFound", "the server could not find the requested resource");
    let resource = registry.catalog().find(group, version, resource).ok_or_else(unknown)?.clone();
    let subresource = match subresource.as_str() {
        "" => None,
        name => Some(resource.subresource(name).ok_or_else(unknown)?.clone()),
    };
    let reads_many = matches!(verb, Verb::List | Verb::Watch);
    let is_own_namespace = resource.is("", "namespaces") && namespace == name;
    let is_misplaced = match resource.namespaced {
        true => namespace.is_empty() && !name.is_empty() && !reads_many,
        false => !namespace.is_empty() && !is_own_namespace,
    };
    if is_misplaced {
        return Err(unknown());
    }
    let needs_name = subresource.is_some() || !matches!(verb, Verb::Create | Verb::DeleteCollection);
    let fits_path = reads_many || (needs_name != name.is_empty() && !(resource.namespaced && namespace.is_empty()));
    // A proxy also takes OPTIONS, for which there is no verb.
    let is_offered = subresource.as_ref().map_or(&resource.verbs, |sub| &sub.verbs).contains(verb)
        || (*verb == Verb::Unspecified && attributes.subresource == "proxy");
    if !fits_path || !is_offered {
        return Err(ApiError::method_not_allowed("the server does not allow this method on the requested resource"));
    }
    Ok(Call {
        user: user.clone(),
        namespace: if resource.namespaced { namespace.clone() } else { String::new() },
        name: if reads_many { String::new() } else { name.clone() },
        resource,
        subresource,
        options: WriteOptions::default(),
        warnings: Warnings::default(),
        audit: Default::default(),
        witness: None,
        needs_admission: true,
    })
}

/// Chooses between a stream, a watch over a WebSocket, and a plain answer.
async fn carry(
    registry: &Registry,
    stopping: &CancellationToken,
    call: &mut Call,
    attributes: &Attributes,
    mut request: Request,
) -> Result<Response, ApiError> {
    if call.subresource.as_ref().is_some_and(|subresource| matches!(subresource.handler, Handler::Stream)) {
        // Boxed, so that no other request pays for the size of this future.
        return Box::pin(streams::serve(registry, stopping, call, &attributes.path, request)).await;
    }
    let socket = if attributes.verb == Verb::Watch { Handshake::begin(&mut request, |_| true)? } else { None };
    let response = serve(registry, call, attributes, request).await?;
    match socket {
        Some(socket) => watch_socket::send(socket, response, stopping),
        None => Ok(response),
    }
}

async fn serve(
    registry: &Registry,
    call: &mut Call,
    attributes: &Attributes,
    request: Request,
) -> Result<Response, ApiError> {
    let (head, body) = request.into_parts();
    let (query, verb) = (Query::parse(head.uri.query().unwrap_or_default()), &attributes.verb);
    let shape = match verb {
        Verb::List | Verb::DeleteCollection => Shape::List,
        Verb::Watch => Shape::Stream,
        _ => Shape::One,
    };
    let mut renderer = Renderer::new(call, negotiate::output(&head.headers, call, shape)?, &query, registry.clock())?;
    let audit: AuditContext = head.extensions.get().cloned().unwrap_or_default();
    if *verb == Verb::Get {
        let answer = Answer::Ok(registry.verbs().get(call, query.text("resourceVersion")).await?);
        audit.answered(call.form(), &answer);
        return renderer.answer(&answer);
    }
    // The other verbs have kilobytes of state, which every get would otherwise have to allocate and move.
    Box::pin(async move {
        let stale_at = head.extensions.get().map(|StaleAt(revision)| *revision);
        let list_options = || query.list_options(&attributes.name).map(|options| ListOptions { stale_at, ..options });
        let trace = |call: &mut Call, is_apply, name: &str| {
            if let Some(trace) = head.extensions.get::<Arc<Trace>>() {
                trace.follow(call, verb, is_apply, name);
            }
        };
        let answer = match verb {
            Verb::List => {
                query.integer("timeoutSeconds")?;
                let list = registry.verbs().list(call, &list_options()?).await?;
                audit.listed(call, &list);
                return renderer.list(list);
            }
            Verb::Watch => {
                let timing = watch::Timing::new(&query, registry.random())?;
                let options = list_options()?;
                let changes = match timing.until_current {
                    true => registry.verbs().watch_until_current(call, &options).await?,
                    false => registry.verbs().watch(call, &options).await?,
                };
                let (sent, valve) = (head.extensions.get().cloned(), head.extensions.get().cloned());
                return Ok(watch::stream(changes, renderer, timing, sent.unwrap_or_default(), valve));
            }
            Verb::Delete | Verb::DeleteCollection => {
                let options =
                    input::delete_options(registry.profile().version(), &head.headers, &query, body, &audit).await?;
                call.options.default_manager = default_manager(&head.headers);
                call.options.dry_run.clone_from(&options.dry_run);
                trace(call, false, "");
                if *verb == Verb::DeleteCollection {
                    let list = registry.verbs().delete_collection(call, &query.list_options("")?, &options).await?;
                    audit.listed(call, &list);
                    return renderer.list(list);
                }
                registry.verbs().delete(call, &options).await?
            }
            Verb::Patch => {
                let patch_type = negotiate::patch_type(&head.headers, call.form())?;
                call.options = query.write_options(default_manager(&head.headers), true);
                call.options.validate("PatchOptions", patch_type == PatchType::Apply)?;
                let patch = input::patch(registry.profile().version(), patch_type, body).await?;
                audit.sent(&patch.tree);
                trace(call, patch_type == PatchType::Apply, "");
                registry.verbs().update(call, Change::Patch(patch_type, patch)).await?
            }
            _ => {
                let encoding = negotiate::input(&head.headers, call.form().is_custom)?;
                call.options = query.write_options(default_manager(&head.headers), false);
                call.options.validate(if *verb == Verb::Create { "CreateOptions" } else { "UpdateOptions" }, false)?;
                let sent = input::object(registry.profile().version(), encoding, body).await?;
                audit.sent_object(&sent.tree);
                trace(call, false, if call.name.is_empty() { input::name_of(&sent) } else { "" });
                if *verb == Verb::Create {
                    registry.verbs().create(call, sent).await?
                } else {
                    registry.verbs().update(call, Change::Replace(sent)).await?
                }
            }
        };
        audit.answered(call.form(), &answer);
        renderer.caches = false;
        renderer.answer(&answer)
    })
    .await
}

/// The program's name from the User-Agent.
fn default_manager(headers: &HeaderMap) -> String {
    let agent = headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    let name: String =
        agent.chars().take_while(|&c| c != '/').filter(|c| !c.is_control()).take(MAX_MANAGER_CHARS).collect();
    if name.is_empty() { "unknown".to_owned() } else { name }
}

fn add_warnings(headers: &mut HeaderMap, warnings: &Warnings) {
    for warning in warnings.take() {
        let text = warning.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
        headers.extend(HeaderValue::from_bytes(format!("299 - \"{text}\"").as_bytes()).map(|value| (WARNING, value)));
    }
}
