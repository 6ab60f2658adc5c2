//! A list in any form, rendered a chunk at a time so that no copy of the whole is ever made.

use std::sync::Arc;
use std::vec::IntoIter;

use bytes::Bytes;
use http::StatusCode;
use kelson_catalog::Stored;
use kelson_codec::protobuf;
use kelson_meta::ApiError;
use kelson_verbs::List;
use parking_lot::Mutex;
use serde_json::Value;

use super::chunks::{self, CHUNK_BYTES, Chunk};
use super::negotiate::Projection;
use super::render::{MESSAGES, Renderer, indent, to_yaml};
use super::table;
use crate::list_meta::list_metadata;
use crate::media::Encoding;
use crate::response::with_type;
use crate::spliced::Splicer;
use crate::{Response, blocking};

/// Converting more stored bytes than this takes long enough to hold up other requests.
const QUICK_BYTES: usize = 64 << 10;
/// Shared bytes take no memory, so a chunk can hold more of them. Each chunk costs a wake-up of another thread.
const SPLICED_CHUNK_BYTES: usize = 384 << 10;

impl Renderer {
    pub fn list(self, list: List) -> Result<Response, ApiError> {
        let media_type = self.encoding.media_type();
        let body = if self.encoding == Encoding::Protobuf {
            let mut list = ProtobufList::new(&self, list)?;
            chunks::body(move || Ok(list.next_chunk()))?
        } else {
            let mut list = TextList::new(self, list)?;
            chunks::body(move || if list.is_slow { blocking::run(|| list.next_chunk()) } else { list.next_chunk() })?
        };
        Ok(with_type(StatusCode::OK, media_type, body))
    }
}

fn is_much<'a>(items: impl Iterator<Item = &'a Stored>) -> bool {
    let mut bytes = 0;
    items.map(|item| item.text().len()).any(|size| {
        bytes += size;
        bytes > QUICK_BYTES
    })
}

/// A buffer for the next chunk, and its size with shared bytes. The first stays small, as a lone chunk is copied whole.
fn next_buffer(start: &mut Option<Vec<u8>>) -> (Splicer, usize) {
    match start.take() {
        Some(start) => (Splicer::new(start), CHUNK_BYTES),
        None => (Splicer::new(Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 8)), SPLICED_CHUNK_BYTES),
    }
}

fn has_room(chunk: &Splicer, size: usize) -> bool {
    chunk.text.len() < CHUNK_BYTES && chunk.size() < size
}

/// The envelope starts with its length, so every message is made first. Those of whole objects are shared.
struct ProtobufList {
    start: Option<Vec<u8>>,
    messages: IntoIter<Arc<Bytes>>,
}

impl ProtobufList {
    fn new(renderer: &Renderer, list: List) -> Result<Self, ApiError> {
        let is_whole = renderer.projection == Projection::Whole;
        let unconverted = list.items.iter().filter(|item| !is_whole || MESSAGES.get(item).is_none());
        let convert = || list.items.iter().map(|item| renderer.message(item)).collect::<Result<Vec<_>, _>>();
        // Clients often list at the same moment, as after a restart. Taking turns, only the first does the work.
        // One lock for the process: it spares the cores, and clusters from one snapshot share their objects.
        static FILLING: Mutex<()> = Mutex::new(());
        let convert_in_turn = || {
            let _turn = is_whole.then(|| FILLING.lock());
            convert()
        };
        let messages = if is_much(unconverted) { blocking::run(convert_in_turn) } else { convert() }?;
        let (api_version, sizes) = (renderer.item_type().api_version, messages.iter().map(|message| message.len()));
        let start = protobuf::list_start(api_version, renderer.list_kind(), &list_metadata(&list), sizes)?;
        Ok(Self { start: Some(start), messages: messages.into_iter() })
    }

    fn next_chunk(&mut self) -> Chunk {
        let (mut out, size) = next_buffer(&mut self.start);
        while has_room(&out, size)
            && let Some(message) = self.messages.next()
        {
            protobuf::list_item_start(&mut out.text, message.len());
            out.append(&message, || Bytes::clone(&message));
        }
        let is_last = self.messages.len() == 0;
        if is_last {
            out.text.extend_from_slice(protobuf::ENVELOPE_END);
        }
        Chunk { bytes: out.finish(), is_last }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Compact,
    Indented,
    Yaml,
}

/// The array of items or rows comes last, so that it can be written one element at a time.
struct TextList {
    renderer: Renderer,
    style: Style,
    is_slow: bool,
    start: Option<Vec<u8>>,
    items: IntoIter<Stored>,
    end: &'static str,
    /// The row that a table marks as the default.
    default_name: Option<String>,
}

impl TextList {
    fn new(renderer: Renderer, mut list: List) -> Result<Self, ApiError> {
        let style = match renderer.encoding {
            Encoding::Yaml => Style::Yaml,
            _ if renderer.pretty => Style::Indented,
            _ => Style::Compact,
        };
        // As in Kubernetes, a table does not say which shard it shows.
        list.shard.take_if(|_| matches!(renderer.projection, Projection::Table(_)));
        let mut metadata = list_metadata(&list);
        if renderer.form.is_custom && matches!(renderer.projection, Projection::Whole) && list.continue_token.is_none()
        {
            // Kubernetes always has this key in a list of custom resources, and untyped clients index it.
            metadata["continue"] = "".into();
        }
        let (head, array) = match renderer.projection {
            Projection::Table(api_version) => (table::head(&renderer.form, api_version, &metadata, true), "rows"),
            _ => {
                let [kind, api_version] = [renderer.list_kind(), renderer.item_type().api_version].map(Value::from);
                (format!(r#"{{"kind":{kind},"apiVersion":{api_version},"metadata":{metadata}"#), "items")
            }
        };
        let closed = || format!("{head}}}").into_bytes();
        let (mut start, opening) = match style {
            Style::Compact => (head.into_bytes(), format!(",\"{array}\":[")),
            Style::Indented => {
                let mut text = indent(&closed())?;
                text.truncate(text.len() - "\n}".len());
                (text, format!(",\n  \"{array}\": ["))
            }
            Style::Yaml => {
                (to_yaml(&closed())?, format!("{array}:{}\n", if list.items.is_empty() { " []" } else { "" }))
            }
        };
        start.extend_from_slice(opening.as_bytes());
        let end = match style {
            Style::Compact => "]}\n",
            Style::Indented if list.items.is_empty() => "]\n}\n",
            Style::Indented => "\n  ]\n}\n",
            Style::Yaml => "",
        };
        let only_copies = style == Style::Compact && array == "items";
        let is_slow = !only_copies && is_much(list.items.iter());
        let default_name = if array == "rows" { table::default_name(&renderer.form, &list.items)? } else { None };
        Ok(Self { renderer, style, is_slow, start: Some(start), items: list.items.into_iter(), end, default_name })
    }

    fn next_chunk(&mut self) -> Result<Chunk, ApiError> {
        let (mut out, size) = next_buffer(&mut self.start);
        while has_room(&out, size)
            && let Some(item) = self.items.next()
        {
            if self.style == Style::Compact && self.renderer.projection == Projection::Whole {
                self.renderer.splice_item(&mut out, &item);
            } else {
                self.write_element(&mut out.text, &item)?;
            }
            if self.style != Style::Yaml && self.items.len() > 0 {
                out.text.push(b',');
            }
        }
        let is_last = self.items.len() == 0;
        if is_last {
            out.text.extend_from_slice(self.end.as_bytes());
        }
        Ok(Chunk { bytes: out.finish(), is_last })
    }

    fn write_element(&self, out: &mut Vec<u8>, item: &Stored) -> Result<(), ApiError> {
        let (renderer, start) = (&self.renderer, out.len());
        match renderer.projection {
            Projection::Table(api_version) => {
                let (now, is_default) = (renderer.clock.now(), self.default_name.as_deref() == Some(item.name()));
                table::write_row(out, &renderer.form, api_version, item, renderer.include, now, is_default)?
            }
            _ => renderer.write_item(out, item, renderer.form.is_custom),
        }
        match self.style {
            Style::Compact => {}
            Style::Indented => {
                for line in indent(&out.split_off(start))?.split(|byte| *byte == b'\n') {
                    out.extend_from_slice(b"\n    ");
                    out.extend_from_slice(line);
                }
            }
            // Sequences of one element, one after the other, make one sequence.
            Style::Yaml => {
                let sequence = [b"[", &*out.split_off(start), b"]"].concat();
                out.extend(to_yaml(&sequence)?);
            }
        }
        Ok(())
    }
}
