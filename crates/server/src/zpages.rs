//! `/flagz` and `/statusz`: text for people, or an object of `config.k8s.io` for a client that asks for it by name.

use http::header::{ACCEPT, CONTENT_TYPE, WARNING};
use http::{HeaderValue, StatusCode};
use kelson_meta::ApiError;
use kelson_table::{Gate, Profile};
use serde_json::{Value, json};

use crate::media::{self, Encoding};
use crate::{Request, Response, Server, git_version, response};

const COMPONENT: &str = "apiserver";
const GROUP: &str = "config.k8s.io";
const VERSIONS: [&str; 2] = ["v1beta1", "v1alpha1"];

/// The paths of those that are served.
pub(crate) fn paths(profile: Profile) -> impl Iterator<Item = &'static str> {
    let pages = [("/flagz", Gate::ComponentFlagz), ("/statusz", Gate::ComponentStatusz)];
    pages.into_iter().filter_map(move |(path, gate)| profile.is_on(gate).then_some(path))
}

pub(crate) fn flagz(server: &Server, request: &Request) -> Result<Response, ApiError> {
    let flags = || server.flags().iter();
    let lines = flags().map(|(name, value)| format!("{name}={}\n", value.replace(char::is_control, " "))).collect();
    respond("Flagz", json!({"flags": flags().cloned().collect::<Value>()}), lines, request)
}

pub(crate) fn statusz(server: &Server, request: &Request) -> Result<Response, ApiError> {
    let (profile, started) = (server.registry().profile(), server.started());
    let seconds = server.registry().clock().now().duration_since(started).as_secs();
    let (started, release) = (format!("{started:.0}"), git_version(profile.version()));
    let (binary, emulation) = (release.trim_start_matches('v'), profile.version().name());
    let mut pages: Vec<_> = paths(profile).chain(["/healthz", "/livez", "/metrics", "/readyz", "/version"]).collect();
    pages.sort_unstable();
    let lines = format!(
        "Started: {started}\nUp: {seconds} sec\nBinary version: {binary}\nEmulation version: {emulation}\nPaths: {}\n",
        pages.join(" ")
    );
    let object = json!({
        "startTime": started, "uptimeSeconds": seconds, "binaryVersion": binary, "emulationVersion": emulation,
        "paths": pages,
    });
    respond("Statusz", object, lines, request)
}

fn respond(kind: &str, mut object: Value, lines: String, request: &Request) -> Result<Response, ApiError> {
    response::only_get(request)?;
    let accept = request.headers().get(ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let structured = media::choose(accept, |accepted| {
        let is_this = accepted.parameter("g") == Some(GROUP) && accepted.parameter("as") == Some(kind);
        let version = VERSIONS.into_iter().find(|version| accepted.parameter("v") == Some(version))?;
        (is_this && accepted.encoding != Encoding::Protobuf).then_some((accepted.encoding, version))
    });
    let Some((encoding, version)) = structured else {
        let mut types = accept.split(',').filter_map(|entry| entry.split(';').next());
        if !types.any(|media_type| ["", "*/*", "text/*", "text/plain"].contains(&media_type.trim())) {
            let why =
                format!("this page is served as text/plain, or as application/json;g={GROUP};v=v1beta1;as={kind}");
            return Err(ApiError::not_acceptable(why));
        }
        let title = format!("{COMPONENT} {}\nThis text is for people, and its form may change.", kind.to_lowercase());
        return Ok(response::text(StatusCode::OK, format!("{title}\n\n{lines}")));
    };
    (object["kind"], object["apiVersion"]) = (kind.into(), format!("{GROUP}/{version}").into());
    object["metadata"] = json!({"name": COMPONENT});
    let mut response = Response::new(encoding.encode(&object)?.into());
    let content_type = format!("{};g={GROUP};v={version};as={kind}", encoding.media_type());
    response.headers_mut().insert(CONTENT_TYPE, content_type.try_into().map_err(ApiError::internal)?);
    if version != VERSIONS[0] {
        let warning = HeaderValue::from_static("299 - \"this version of the page is deprecated; use v1beta1\"");
        response.headers_mut().insert(WARNING, warning);
    }
    Ok(response)
}
