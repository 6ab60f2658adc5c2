//! The socket that the server listens on.

use std::io::{self, ErrorKind};
use std::net::{Ipv6Addr, SocketAddr};

use anyhow::{Result, anyhow, ensure};
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};

const ACCEPT_BACKLOG: u32 = 4096;

/// The address families to listen on, by Go's names for them.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Network {
    Tcp,
    Tcp4,
    Tcp6,
}

pub(super) fn listen(address: SocketAddr, network: Network) -> Result<TcpListener> {
    let ip = address.ip();
    ensure!(network != Network::Tcp4 || ip.is_ipv4(), "--bind-network=tcp4 needs an IPv4 --bind-address, not {ip}");
    ensure!(network != Network::Tcp6 || ip.is_ipv6(), "--bind-network=tcp6 needs an IPv6 --bind-address, not {ip}");
    open(address, network, TcpSocket::new_v6).map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => anyhow!("{address} is in use: stop what listens there, or pass another --secure-port"),
        ErrorKind::PermissionDenied => {
            anyhow!("this user may not listen on {address}: pass a --secure-port above 1023")
        }
        ErrorKind::AddrNotAvailable => anyhow!("{ip} is not this machine's address: pass another --bind-address"),
        _ => anyhow!("cannot listen on {address}: {error}"),
    })
}

fn open(address: SocketAddr, network: Network, new_v6: fn() -> io::Result<TcpSocket>) -> io::Result<TcpListener> {
    let ipv6 = || {
        let socket = new_v6()?;
        SockRef::from(&socket).set_only_v6(network == Network::Tcp6).map(|()| socket)
    };
    let means_both = network == Network::Tcp && address.ip().is_unspecified();
    let (socket, address) = match address {
        SocketAddr::V6(_) => (ipv6()?, address),
        SocketAddr::V4(_) => match means_both.then(ipv6) {
            Some(Ok(socket)) => (socket, (Ipv6Addr::UNSPECIFIED, address.port()).into()),
            // Either only IPv4 is wanted, or the machine has nothing else.
            None | Some(Err(_)) => (TcpSocket::new_v4()?, address),
        },
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(ACCEPT_BACKLOG)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether IPv4 and IPv6 clients can reach it.
    fn families(listener: &TcpListener) -> (bool, bool) {
        let is_ipv6 = listener.local_addr().unwrap().is_ipv6();
        (!is_ipv6 || !SockRef::from(listener).only_v6().unwrap(), is_ipv6)
    }

    #[tokio::test]
    async fn the_unspecified_address_means_every_family_that_is_wanted_and_there() {
        let has_ipv6 = TcpSocket::new_v6().is_ok();
        let cases = [
            ("0.0.0.0:0", Network::Tcp, Some((true, has_ipv6))),
            ("0.0.0.0:0", Network::Tcp4, Some((true, false))),
            ("127.0.0.1:0", Network::Tcp, Some((true, false))),
            ("[::]:0", Network::Tcp, has_ipv6.then_some((true, true))),
            ("[::]:0", Network::Tcp6, has_ipv6.then_some((false, true))),
            ("[::]:0", Network::Tcp4, None),
            ("0.0.0.0:0", Network::Tcp6, None),
        ];
        for (address, network, expected) in cases {
            let listener = listen(address.parse().unwrap(), network).ok();
            assert_eq!(listener.as_ref().map(families), expected, "{address} {network:?}");
        }
        let without_ipv6 = open("0.0.0.0:0".parse().unwrap(), Network::Tcp, || Err(ErrorKind::Unsupported.into()));
        assert_eq!(families(&without_ipv6.unwrap()), (true, false));
    }
}
