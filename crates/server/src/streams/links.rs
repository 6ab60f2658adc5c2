//! The links in a proxied page, which must lead back through the proxy.

use std::io::{self, Read};

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderName, StatusCode};
use http_body::Body as _;
use kelson_meta::ApiError;

use crate::{Response, blocking};

/// Both as it arrives and unpacked.
const MAX_PAGE_BYTES: usize = 32 << 20;

/// The attributes that hold one URL, each with its elements.
const LINKS: [(&str, &str); 15] = [
    ("action", "form"),
    ("background", "body"),
    ("cite", "blockquote del ins q"),
    ("classid", "object"),
    ("codebase", "applet object"),
    ("data", "object"),
    ("formaction", "button input"),
    ("href", "a area base link"),
    ("icon", "command"),
    ("longdesc", "frame iframe img"),
    ("manifest", "html"),
    ("poster", "video"),
    ("profile", "head"),
    ("src", "audio embed frame iframe img input script source track video"),
    ("usemap", "img input object"),
];

pub(super) struct Links<'a> {
    /// The proxy's path, with no slash at the end.
    pub prefix: &'a str,
    /// The hosts, with their ports, that a workload may take to be its own.
    pub hosts: &'a [&'a str],
}

impl Links<'_> {
    /// Anything but a whole page of HTML, in an encoding that can be read, passes as it is.
    pub async fn rewrite(&self, response: Response) -> Result<Response, ApiError> {
        let Some(unpack) = unpacker(&response) else { return Ok(response) };
        let failed = |why: String| ApiError::new(502, "", format!("cannot rewrite the links in the page: {why}"));
        let (mut head, body) = response.into_parts();
        let sent = body.read(MAX_PAGE_BYTES).await.map_err(|error| match error.code() {
            413 => failed(too_large().to_string()),
            _ => failed("it did not arrive whole and in time".into()),
        })?;
        let page = blocking::run(|| read_page(unpack(&sent)).map(|page| self.in_page(&page)));
        head.headers.remove(CONTENT_ENCODING);
        head.headers.remove(CONTENT_LENGTH);
        Ok(Response::from_parts(head, page.map_err(|why| failed(why.to_string()))?.into()))
    }

    /// Only the start of each link changes, so the rest of the page keeps its bytes, whatever its character set.
    fn in_page(&self, page: &[u8]) -> Vec<u8> {
        let (mut element, mut is_link) = (Vec::new(), false);
        let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, span: Span<usize>| {
            match event {
                CallbackEvent::OpenStartTag { name } => element = name.to_vec(),
                CallbackEvent::CloseStartTag { .. } => element.clear(),
                CallbackEvent::AttributeName { name } => is_link = holds_link(&element, name),
                CallbackEvent::AttributeValue { .. } if is_link => return Some(span.start..span.end),
                _ => {}
            }
            None
        });
        // Scripts and styles hold no tags.
        emitter.naively_switch_states(true);
        let prefix = self.prefix.replace('&', "&amp;").replace('"', "%22").replace('\'', "%27");
        let (mut rewritten, mut copied) = (Vec::with_capacity(page.len()), 0);
        for Ok(link) in Tokenizer::new_with_emitter(page, emitter) {
            let (Some(before), Some(url)) = (page.get(copied..link.start), page.get(link.clone())) else { continue };
            if let Some(path) = self.own_path(url) {
                let prefix = if is_below(path, self.prefix) { "" } else { &prefix };
                rewritten.extend([before, prefix.as_bytes(), path].concat());
                copied = link.end;
            }
        }
        rewritten.extend_from_slice(&page[copied..]);
        rewritten
    }

    /// The URL from its path on, if that is absolute and leads to the workload.
    fn own_path<'a>(&self, url: &'a [u8]) -> Option<&'a [u8]> {
        let from_host = ["http://", "https://", "//"].iter().find_map(|scheme| url.strip_prefix(scheme.as_bytes()));
        match from_host {
            Some(rest) => self.hosts.iter().find_map(|host| rest.strip_prefix(host.as_bytes())),
            None => Some(url),
        }
        .filter(|path| path.starts_with(b"/"))
    }
}

type Unpack = fn(&[u8]) -> Box<dyn Read + '_>;

fn unpacker(response: &Response) -> Option<Unpack> {
    let header = |name: HeaderName| response.headers().get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let is_html = header(CONTENT_TYPE).split(';').next()?.trim().eq_ignore_ascii_case("text/html");
    let is_whole = response.status() != StatusCode::PARTIAL_CONTENT && !response.body().is_end_stream();
    match header(CONTENT_ENCODING) {
        _ if !is_html || !is_whole => None,
        "" => Some(|page| Box::new(page)),
        "gzip" => Some(|page| Box::new(MultiGzDecoder::new(page))),
        "deflate" => Some(|page| Box::new(ZlibDecoder::new(page))),
        _ => None,
    }
}

fn holds_link(element: &[u8], attribute: &[u8]) -> bool {
    let mut elements =
        LINKS.iter().filter(|(name, _)| name.as_bytes() == attribute).flat_map(|(_, all)| all.split(' '));
    elements.any(|name| name.as_bytes() == element)
}

fn is_below(path: &[u8], prefix: &str) -> bool {
    path.strip_prefix(prefix.as_bytes()).is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
}

fn read_page(unpacked: impl Read) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    unpacked.take(MAX_PAGE_BYTES as u64 + 1).read_to_end(&mut page)?;
    if page.len() > MAX_PAGE_BYTES { Err(too_large()) } else { Ok(page) }
}

fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than {} MiB; use `kubectl port-forward`", MAX_PAGE_BYTES >> 20))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const PROXY: Links = Links { prefix: "/proxy", hosts: &["10.0.0.1:80", "api:6443"] };

    #[test]
    fn only_links_to_the_workloads_own_paths_change() {
        let cases = [
            r#"<a href="«/proxy»/a?b&amp;c">x</a>"#,
            "<A HREF='«/proxy»/'><img alt=/a src=«/proxy»/b.png><form method=post action = \"«/proxy»/c\">",
            r#"<a href="/proxy/a"><a href="«/proxy»/proxy-b"><a href="a/b"><a href=""><a href><a href="?a">"#,
            r#"<a href="//example.com/a"><a href="http://10.0.0.1:8080/a"><a href="mailto:a@example.com">"#,
            r#"<p href="/a">href="/a"</p href="/a"><!-- <a href="/a"> -->"#,
            r#"<script src="«/proxy»/a.js">write('<a href="/a">')</script><textarea><a href="/a"></textarea>"#,
            "é\r\n<a\r\nhref=\"«/proxy»/é\">\r\n<a href=\"«/proxy»/b\">",
        ];
        for case in cases {
            let found = PROXY.in_page(case.replace("«/proxy»", "").as_bytes());
            assert_eq!(String::from_utf8(found).unwrap(), case.replace(['«', '»'], ""));
        }
        let absolute = br#"<a href="http://10.0.0.1:80/a"><a href="https://api:6443/proxy/b">"#;
        assert_eq!(PROXY.in_page(absolute), br#"<a href="/proxy/a"><a href="/proxy/b">"#);
        assert_eq!(PROXY.in_page(b"\xe9<a href=/\xe9>"), b"\xe9<a href=/proxy/\xe9>");
    }

    #[tokio::test]
    async fn a_page_is_unpacked_up_to_the_limit() {
        let answer = async |content_type, page: &[u8]| {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packed.write_all(page).unwrap();
            let response =
                http::Response::builder().header(CONTENT_TYPE, content_type).header(CONTENT_ENCODING, "gzip");
            PROXY.rewrite(response.body(packed.finish().unwrap().into()).unwrap()).await
        };
        let page = answer("text/HTML; charset=utf-8", b"<a href=/a>").await.unwrap();
        assert!(!page.headers().contains_key(CONTENT_ENCODING));
        assert_eq!(page.into_body().read(99).await.unwrap(), "<a href=/proxy/a>");
        assert!(answer("text/plain", b"<a href=/a>").await.unwrap().headers().contains_key(CONTENT_ENCODING));
        let refusal = answer("text/html", &vec![b' '; MAX_PAGE_BYTES + 1]).await.err().unwrap();
        assert!(refusal.code() == 502 && refusal.message().contains("32 MiB"));
    }
}
