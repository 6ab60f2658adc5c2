//! The options of a stream, read from its query.

use kelson_catalog::{Call, Result};
use kelson_meta::{ApiError, FieldErrors, FieldPath};
use kelson_types::Json;
use kelson_types::core::v1::{PodAttachOptions, PodExecOptions, PodLogOptions, PodPortForwardOptions, PodProxyOptions};
use kelson_verbs::ConnectOptions;

pub(super) fn for_connection(call: &Call, query: &str, path: &str) -> Result<ConnectOptions> {
    let query = Query(query);
    let [stdin, stdout, stderr, tty] = ["stdin", "stdout", "stderr", "tty"].map(|name| query.flag(name));
    let container = query.text("container");
    let tree = match call.subresource_name() {
        "attach" => PodAttachOptions { stdin, stdout, stderr, tty, container }.to_value(),
        "exec" => PodExecOptions { stdin, stdout, stderr, tty, container, command: query.all("command") }.to_value(),
        "portforward" => PodPortForwardOptions { ports: query.ports()? }.to_value(),
        _ => PodProxyOptions { path: path.to_owned() }.to_value(),
    };
    Ok(ConnectOptions::new(tree))
}

pub(super) fn for_log(call: &Call, query: &str) -> Result<PodLogOptions> {
    let query = Query(query);
    let since_time = Some(query.text("sinceTime")).filter(|text| !text.is_empty());
    let since_time = since_time.map(|text| parse::<jiff::Timestamp>("sinceTime", &text, "an RFC 3339 time"));
    let options = PodLogOptions {
        container: query.text("container"),
        follow: query.flag("follow"),
        previous: query.flag("previous"),
        timestamps: query.flag("timestamps"),
        insecure_skip_tls_verify_backend: query.flag("insecureSkipTLSVerifyBackend"),
        since_seconds: query.integer("sinceSeconds")?,
        since_time: since_time.transpose()?.map(Into::into),
        tail_lines: query.integer("tailLines")?,
        limit_bytes: query.integer("limitBytes")?,
        stream: query.first("stream"),
    };
    let mut errors = FieldErrors::default();
    let numbers = [
        ("tailLines", options.tail_lines, 0),
        ("limitBytes", options.limit_bytes, 1),
        ("sinceSeconds", options.since_seconds, 1),
    ];
    for (name, value, least) in numbers {
        if name == "sinceSeconds" && value.is_some() && options.since_time.is_some() {
            errors.forbidden(&FieldPath::ROOT.key(""), "give sinceTime or sinceSeconds, not both");
        } else if let Some(value) = value.filter(|&value| value < least) {
            errors.invalid(&FieldPath::new(name), value, format!("must be at least {least}"));
        }
    }
    if options.stream.is_some() {
        errors.forbidden(&FieldPath::new("stream"), "this alpha feature is not served");
    }
    if errors.is_empty() { Ok(options) } else { Err(ApiError::invalid("", "PodLogOptions", &call.name, errors)) }
}

#[derive(Clone, Copy)]
struct Query<'a>(&'a str);

impl Query<'_> {
    fn all(self, name: &str) -> Vec<String> {
        let pairs = url::form_urlencoded::parse(self.0.as_bytes());
        pairs.filter(|(key, _)| key == name).map(|(_, value)| value.into_owned()).collect()
    }

    fn first(self, name: &str) -> Option<String> {
        self.all(name).into_iter().next()
    }

    fn text(self, name: &str) -> String {
        self.first(name).unwrap_or_default()
    }

    fn flag(self, name: &str) -> bool {
        self.first(name).is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    fn integer(self, name: &str) -> Result<Option<i64>> {
        self.first(name).map(|text| parse(name, &text, "a 64-bit whole number")).transpose()
    }

    fn ports(self) -> Result<Vec<i32>> {
        let lists = self.all("ports");
        let ports = lists.iter().flat_map(|list| list.split(','));
        ports.map(|text| parse::<u16>("ports", text, "a port number").map(i32::from)).collect()
    }
}

fn parse<T: std::str::FromStr>(name: &str, text: &str, expected: &str) -> Result<T> {
    text.parse().map_err(|_| ApiError::bad_request(format!("the {name} parameter {text:?} is not {expected}")))
}
