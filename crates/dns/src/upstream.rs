//! The machine's own name servers, which answer for all that is outside the cluster.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use kelson_clock::real::{self, Instant};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::sync::Semaphore;

const PORT: u16 = 53;
/// As many as the C library tries.
const MAX_SERVERS: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(2);
/// A laptop changes its servers with its network.
const REREAD_AFTER: Duration = Duration::from_secs(5);
/// Also ends a loop through a server that forwards back to this one.
const MAX_EXCHANGES: usize = 512;
const HEADER_BYTES: usize = 12;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Transport {
    Udp,
    Tcp,
}

type Servers = dyn Fn() -> Vec<SocketAddr> + Send + Sync;

pub struct Upstream {
    servers: Box<Servers>,
    places: Semaphore,
}

impl Upstream {
    /// Follows a `resolv.conf`. `own` is the address of the cluster's DNS Service, which would lead back here.
    pub fn from_file(path: PathBuf, own: IpAddr) -> Self {
        let kept = Mutex::new(None::<(Instant, Vec<SocketAddr>)>);
        Self::new(move || {
            let mut kept = kept.lock();
            kept.take_if(|(read_at, _)| real::now() - *read_at > REREAD_AFTER);
            let read = || {
                let listed = name_servers(&std::fs::read_to_string(&path).unwrap_or_default());
                let others = listed.into_iter().filter(|address| *address != own).take(MAX_SERVERS);
                (real::now(), others.map(|address| SocketAddr::new(address, PORT)).collect())
            };
            kept.get_or_insert_with(read).1.clone()
        })
    }

    pub(crate) fn new(servers: impl Fn() -> Vec<SocketAddr> + Send + Sync + 'static) -> Self {
        Self { servers: Box::new(servers), places: Semaphore::new(MAX_EXCHANGES) }
    }

    /// The answer of the first server that gives one, as it came.
    pub(crate) async fn exchange(&self, query: &[u8], transport: Transport) -> Option<Vec<u8>> {
        let _place = self.places.try_acquire().ok()?;
        for server in (self.servers)() {
            match real::timeout(TIMEOUT, ask(server, query, transport)).await {
                Ok(Ok(answer)) => return Some(answer),
                Ok(Err(error)) => tracing::debug!(%server, %error, "cannot forward a DNS query"),
                Err(_) => tracing::debug!(%server, "no answer to a forwarded DNS query"),
            }
        }
        None
    }
}

/// The addresses in the text of a `resolv.conf`.
pub fn name_servers(text: &str) -> Vec<IpAddr> {
    let address = |line: &str| line.strip_prefix("nameserver")?.split_whitespace().next()?.parse().ok();
    text.lines().filter_map(address).collect()
}

async fn ask(server: SocketAddr, query: &[u8], transport: Transport) -> io::Result<Vec<u8>> {
    if let Transport::Tcp = transport {
        let mut stream = TcpStream::connect(server).await?;
        write_framed(&mut stream, query).await?;
        return read_framed(&mut stream).await;
    }
    // A socket for each query, so that a forger must guess its port as well as its ID.
    let any: IpAddr = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket.send(query).await?;
    let mut answer = Vec::with_capacity(u16::MAX.into());
    loop {
        answer.clear();
        let length = socket.recv_buf(&mut answer).await?;
        if length >= HEADER_BYTES && answer.get(..2) == query.get(..2) {
            return Ok(answer);
        }
    }
}

/// Over TCP, each message follows its length.
pub(crate) async fn read_framed(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut message = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut message).await?;
    Ok(message)
}

pub(crate) async fn write_framed(stream: &mut TcpStream, message: &[u8]) -> io::Result<()> {
    let length = u16::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), message].concat()).await
}
