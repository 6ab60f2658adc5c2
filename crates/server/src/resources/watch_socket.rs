//! A watch over a WebSocket: one event to a message.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use kelson_meta::ApiError;
use tokio_util::sync::CancellationToken;

use crate::Response;
use crate::media::{JSON, YAML};
use crate::websocket::{Handshake, Message};

/// Each chunk of the watch's body holds whole events.
pub(super) fn send(socket: Handshake, watch: Response, stopping: &CancellationToken) -> Result<Response, ApiError> {
    let messages = match watch.headers().get(CONTENT_TYPE) {
        Some(media_type) if media_type == JSON => lines,
        Some(media_type) if media_type == YAML => documents,
        _ => frames,
    };
    socket.send_body(watch.into_body(), stopping, messages)
}

fn lines(chunk: Bytes) -> Vec<Message> {
    String::from_utf8_lossy(&chunk).split_inclusive('\n').map(Message::text).collect()
}

fn documents(chunk: Bytes) -> Vec<Message> {
    let text = String::from_utf8_lossy(&chunk);
    text.trim_start_matches("---\n").split("\n---\n").map(|document| Message::text(format!("{document}\n"))).collect()
}

/// A message has a length of its own, so that of the frame is left off.
fn frames(mut chunk: Bytes) -> Vec<Message> {
    let mut messages = Vec::new();
    while let Some(length) = chunk.first_chunk::<4>() {
        let end = chunk.len().min(4 + u32::from_be_bytes(*length) as usize);
        messages.push(Message::Binary(chunk.split_to(end).slice(4..)));
    }
    messages
}
