//! Exec and attach for clients of `v5.channel.k8s.io`, which runtimes do not speak. A WebSocket message starts with
//! the number of its channel, and each channel becomes a SPDY stream.

use futures::{SinkExt, StreamExt};
use kelson_meta::ApiError;
use kelson_subresources::streams::Destination;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tower::BoxError;

use super::spdy::{Event, Reader, Writer};
use crate::websocket::{self, Connection, Message, Receiver, Sender};

pub(super) const WEBSOCKET_PROTOCOL: &str = "v5.channel.k8s.io";
pub(super) const SPDY_PROTOCOL: &str = "v4.channel.k8s.io";

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
/// Carries the `Status` with the exit code.
const OUTCOME: u8 = 3;
const RESIZE: u8 = 4;
/// Its one byte is a channel on which the client has no more to send.
const CLOSE: u8 = 255;
const STREAM_TYPES: [&str; 5] = ["stdin", "stdout", "stderr", "error", "resize"];

fn stream_of(channel: u8) -> u32 {
    2 * u32::from(channel) + 1
}

/// The channels that the runtime waits for, in rising order.
pub(super) fn wanted(destination: &Destination) -> Vec<u8> {
    let [input, output, error, tty] = ["input", "output", "error", "tty"].map(|name| destination.has(name));
    let channels = [(STDIN, input), (STDOUT, output), (STDERR, error && !tty), (OUTCOME, true), (RESIZE, tty)];
    channels.into_iter().filter_map(|(channel, is_wanted)| is_wanted.then_some(channel)).collect()
}

pub(super) async fn translate(
    mut sender: Sender,
    mut receiver: Receiver,
    kubelet: Connection,
    channels: Vec<u8>,
) -> Result<(), BoxError> {
    let (reader, writer) = tokio::io::split(kubelet);
    let mut writer = Writer::new(writer);
    for &channel in &channels {
        writer.open_stream(stream_of(channel), STREAM_TYPES[usize::from(channel)]).await?;
    }
    // A runtime drops what comes on a stream that it has not accepted yet.
    let may_send = CancellationToken::new();
    let sending = pass_output(Reader::new(reader), &mut sender, &channels, may_send.clone());
    let receiving = async {
        may_send.cancelled().await;
        // A process may exit without reading all of its input, and its output is still to be delivered.
        if let Err(error) = pass_input(&mut receiver, writer, &channels).await {
            tracing::debug!(%error, "input for a container was not delivered");
            websocket::discard(&mut receiver).await?;
        }
        Ok(())
    };
    websocket::until_closed(sending, receiving).await
}

async fn pass_input(
    receiver: &mut Receiver,
    mut writer: Writer<impl AsyncWrite + Unpin>,
    channels: &[u8],
) -> std::io::Result<()> {
    let is_input = |channel: &u8| [STDIN, RESIZE].contains(channel) && channels.contains(channel);
    while let Some(Ok(message)) = receiver.next().await {
        match message {
            // The runtime hangs up on a connection that is idle for long.
            Message::Ping(_) => writer.ping().await?,
            Message::Binary(_) | Message::Text(_) => match &message.into_data()[..] {
                [CLOSE, channel] if is_input(channel) => writer.finish(stream_of(*channel)).await?,
                [channel, data @ ..] if is_input(channel) => writer.send(stream_of(*channel), data).await?,
                _ => {}
            },
            _ => {}
        }
    }
    Ok(())
}

async fn pass_output(
    mut reader: Reader<impl AsyncRead + Unpin>,
    sender: &mut Sender,
    channels: &[u8],
    may_send: CancellationToken,
) -> Result<(), BoxError> {
    let message = |channel: u8, data: &[u8]| Message::binary([&[channel], data].concat());
    let mut open: Vec<u8> = channels.iter().copied().filter(|it| [STDOUT, STDERR, OUTCOME].contains(it)).collect();
    // Clients take an empty message as the sign that the connection stands.
    sender.send(message(open.first().copied().unwrap_or(OUTCOME), &[])).await?;
    let (mut accepted, mut has_outcome) = (0, false);
    while !open.is_empty() {
        match reader.next().await {
            Ok(Event::Accepted) => {
                accepted += 1;
                if accepted == channels.len() {
                    may_send.cancel();
                }
            }
            Ok(Event::Data(stream, data)) => {
                let Some(&channel) = open.iter().find(|&&channel| stream_of(channel) == stream) else { continue };
                has_outcome |= channel == OUTCOME;
                sender.send(message(channel, &data)).await?;
            }
            Ok(Event::Ended(stream)) => open.retain(|&channel| stream_of(channel) != stream),
            Ok(Event::Gone) | Err(_) => break,
        }
    }
    may_send.cancel();
    // Silence would pass for success.
    if !has_outcome {
        let lost = ApiError::internal("the connection to the kubelet ended before the command did");
        sender.send(message(OUTCOME, lost.to_status().to_string().as_bytes())).await?;
    }
    websocket::close(sender).await
}
