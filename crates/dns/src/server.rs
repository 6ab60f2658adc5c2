//! The sockets, for UDP and TCP.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use kelson_clock::real;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;

use crate::Resolver;
use crate::upstream::{Transport, read_framed, write_framed};

const MAX_QUERY_BYTES: usize = 4096;
/// More than can be forwarded at once, so that a silent upstream server does not hold up the cluster's own names.
const MAX_DATAGRAMS: usize = 2048;
const MAX_CONNECTIONS: usize = 1024;
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct Server {
    udp: Arc<UdpSocket>,
    tcp: TcpListener,
}

impl Server {
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        let tcp = TcpListener::bind(address).await?;
        Ok(Self { udp: UdpSocket::bind(tcp.local_addr()?).await?.into(), tcp })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }

    /// Never returns. Dropping the future ends all that it started.
    pub async fn serve(&self, resolver: Resolver) {
        let resolver = Arc::new(resolver);
        tokio::join!(self.serve_datagrams(&resolver), self.serve_connections(&resolver));
    }

    async fn serve_datagrams(&self, resolver: &Arc<Resolver>) {
        let (mut answering, mut buffer) = (JoinSet::new(), vec![0; MAX_QUERY_BYTES]);
        loop {
            let Ok((length, client)) = self.udp.recv_from(&mut buffer).await else {
                real::sleep(RETRY_DELAY).await;
                continue;
            };
            let (resolver, socket, query) = (resolver.clone(), self.udp.clone(), buffer[..length].to_vec());
            make_room(&mut answering, MAX_DATAGRAMS).await;
            answering.spawn(async move {
                if let Some(answer) = resolver.respond(&query, client.ip(), Transport::Udp).await {
                    // The client asks again if this is lost.
                    let _ = socket.send_to(&answer, client).await;
                }
            });
        }
    }

    async fn serve_connections(&self, resolver: &Arc<Resolver>) {
        let mut connections = JoinSet::new();
        loop {
            match self.tcp.accept().await {
                Ok((stream, client)) if resolver.serves(client.ip()) => {
                    make_room(&mut connections, MAX_CONNECTIONS).await;
                    connections.spawn(converse(resolver.clone(), stream, client.ip()));
                }
                // A stranger gets no place to hold.
                Ok(_) => {}
                Err(_) => real::sleep(RETRY_DELAY).await,
            }
        }
    }
}

async fn make_room(tasks: &mut JoinSet<()>, most: usize) {
    while tasks.try_join_next().is_some() {}
    if tasks.len() >= most {
        tasks.join_next().await;
    }
}

async fn converse(resolver: Arc<Resolver>, mut stream: TcpStream, client: IpAddr) {
    while let Ok(Ok(query)) = real::timeout(IDLE_TIMEOUT, read_framed(&mut stream)).await
        && let Some(answer) = resolver.respond(&query, client, Transport::Tcp).await
        && let Ok(Ok(())) = real::timeout(IDLE_TIMEOUT, write_framed(&mut stream, &answer)).await
    {}
}
