//! As much of a SPDY/3.1 client as a container runtime needs. Runtimes do no flow control, and their replies carry
//! no headers worth inflating.

use std::io;

use http::StatusCode;
use http::header::{CONNECTION, UPGRADE};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use kelson_catalog::Call;
use kelson_meta::ApiError;
use kelson_subresources::streams::Destination;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{kubelet_uri, refusal, unreachable};
use crate::Body;
use crate::websocket::Connection;

const CONTROL: u32 = 0x8003_0000;
const SYN_STREAM: u32 = CONTROL | 1;
const SYN_REPLY: u32 = CONTROL | 2;
const RST_STREAM: u32 = CONTROL | 3;
const PING: u32 = CONTROL | 6;
const GOAWAY: u32 = CONTROL | 7;
const FIN: u8 = 1;
/// The zlib header that names SPDY's dictionary. Stored blocks never refer to the dictionary itself.
const ZLIB_HEADER: [u8; 6] = [0x78, 0xbb, 0xe3, 0xc6, 0xa7, 0xc2];
/// Data is read and written in pieces of at most this size, however long its frame or message.
const PIECE_BYTES: usize = 32 << 10;

/// Asks the kubelet for a SPDY connection that speaks `protocol`.
pub(super) async fn open(call: &Call, destination: &Destination, protocol: &str) -> Result<Connection, ApiError> {
    let request = http::Request::post(kubelet_uri(destination)?)
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "SPDY/3.1")
        .header("x-stream-protocol-version", protocol)
        .body(Body::empty().boxed_unsync());
    let response = destination.client.send(request.map_err(ApiError::internal)?).await.map_err(unreachable)?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(refusal(call, response.map(Body::from)).await);
    }
    hyper::upgrade::on(response).await.map(TokioIo::new).map_err(|why| unreachable(why.to_string()))
}

pub(super) struct Writer<W> {
    connection: W,
    has_sent_headers: bool,
    last_ping: u32,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub fn new(connection: W) -> Self {
        Self { connection, has_sent_headers: false, last_ping: 1 }
    }

    /// Streams need odd and rising numbers.
    pub async fn open_stream(&mut self, stream: u32, stream_type: &str) -> io::Result<()> {
        let mut headers = 1u32.to_be_bytes().to_vec();
        for text in ["streamtype", stream_type] {
            headers.extend((text.len() as u32).to_be_bytes().into_iter().chain(text.bytes()));
        }
        // No associated stream, priority or slot.
        let mut payload = [&stream.to_be_bytes()[..], &[0; 6]].concat();
        if !std::mem::replace(&mut self.has_sent_headers, true) {
            payload.extend(ZLIB_HEADER);
        }
        // The empty block makes the inflater hand over what it has.
        for block in [&headers[..], &[]] {
            let length = block.len() as u16;
            payload.extend([&[0][..], &length.to_le_bytes(), &(!length).to_le_bytes(), block].concat());
        }
        self.frame(SYN_STREAM, 0, &payload).await
    }

    pub async fn send(&mut self, stream: u32, data: &[u8]) -> io::Result<()> {
        for piece in data.chunks(PIECE_BYTES) {
            self.frame(stream, 0, piece).await?;
        }
        Ok(())
    }

    pub async fn finish(&mut self, stream: u32) -> io::Result<()> {
        self.frame(stream, FIN, &[]).await
    }

    pub async fn ping(&mut self) -> io::Result<()> {
        self.last_ping = self.last_ping.wrapping_add(2);
        self.frame(PING, 0, &self.last_ping.to_be_bytes()).await
    }

    async fn frame(&mut self, first_word: u32, flags: u8, payload: &[u8]) -> io::Result<()> {
        let second_word = u32::from(flags) << 24 | payload.len() as u32;
        self.connection.write_all(&[&first_word.to_be_bytes(), &second_word.to_be_bytes(), payload].concat()).await?;
        self.connection.flush().await
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Event {
    /// One of our streams is open.
    Accepted,
    Data(u32, Vec<u8>),
    /// Nothing more comes on this stream.
    Ended(u32),
    /// Nothing more comes at all.
    Gone,
}

pub(super) struct Reader<R> {
    connection: R,
    /// The data frame that is being read: its stream, the bytes left, and whether the stream ends with it.
    current: (u32, usize, bool),
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(connection: R) -> Self {
        Self { connection, current: (0, 0, false) }
    }

    pub async fn next(&mut self) -> io::Result<Event> {
        loop {
            let (stream, left, is_last) = &mut self.current;
            if *left > 0 {
                let mut piece = vec![0; PIECE_BYTES.min(*left)];
                *left -= self.connection.read_exact(&mut piece).await?;
                return Ok(Event::Data(*stream, piece));
            }
            if std::mem::take(is_last) {
                return Ok(Event::Ended(*stream));
            }
            let (first_word, second_word) = (self.connection.read_u32().await?, self.connection.read_u32().await?);
            let (flags, length) = ((second_word >> 24) as u8, second_word & 0xff_ffff);
            if first_word >> 31 == 0 {
                self.current = (first_word, length as usize, flags & FIN != 0);
                continue;
            }
            let mut payload = (&mut self.connection).take(length.into());
            let event = match first_word {
                SYN_REPLY => Some(Event::Accepted),
                RST_STREAM => Some(Event::Ended(payload.read_u32().await?)),
                GOAWAY => Some(Event::Gone),
                _ => None,
            };
            tokio::io::copy(&mut payload, &mut tokio::io::sink()).await?;
            if let Some(event) = event {
                return Ok(event);
            }
        }
    }
}
