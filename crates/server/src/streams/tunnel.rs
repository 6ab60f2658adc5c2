//! Port forwarding for clients that wrap SPDY in a WebSocket. The runtime gets it unwrapped.

use futures::{SinkExt, StreamExt};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;
use tower::BoxError;

use crate::websocket::{self, Connection, Message, Receiver, Sender};

pub(super) const WEBSOCKET_PROTOCOL: &str = "SPDY/3.1+portforward.k8s.io";
pub(super) const SPDY_PROTOCOL: &str = "portforward.k8s.io";
const PIECE_BYTES: usize = 32 << 10;

pub(super) async fn join(mut sender: Sender, mut receiver: Receiver, kubelet: Connection) -> Result<(), BoxError> {
    let (reader, mut writer) = tokio::io::split(kubelet);
    let sending = async {
        let mut pieces = ReaderStream::with_capacity(reader, PIECE_BYTES);
        while let Some(Ok(piece)) = pieces.next().await {
            sender.send(Message::Binary(piece)).await?;
        }
        websocket::close(&mut sender).await
    };
    let receiving = async {
        while let Some(message) = receiver.next().await {
            if let Message::Binary(bytes) = message? {
                writer.write_all(&bytes).await?;
                writer.flush().await?;
            }
        }
        Ok(())
    };
    websocket::until_closed(sending, receiving).await
}
