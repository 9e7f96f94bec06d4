//! Opening a listening socket.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

/// The kernel lowers this to its own limit, `net.core.somaxconn`.
const BACKLOG: i32 = 4096;

/// Opens a listening socket.
///
/// As in Go, and so in k8s.io/apiserver, `0.0.0.0` and `::` both mean every address of every family that the host has.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    bind_with(address, listen)
}

fn bind_with<T>(address: SocketAddr, listen: impl Fn(SocketAddr) -> io::Result<T>) -> io::Result<T> {
    if !address.ip().is_unspecified() {
        return listen(address);
    }
    match listen((Ipv6Addr::UNSPECIFIED, address.port()).into()) {
        // Hosts without IPv6 fail in several ways. A port that is taken must not leave us with half of the addresses.
        Err(error) if error.kind() != ErrorKind::AddrInUse => listen((Ipv4Addr::UNSPECIFIED, address.port()).into()),
        outcome => outcome,
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        // The default depends on the host's `net.ipv6.bindv6only`.
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The address that is listened on, on a host where IPv6 fails with this error.
    fn bound(address: &str, ipv6_error: Option<ErrorKind>) -> Result<String, ErrorKind> {
        let listen = |address: SocketAddr| match ipv6_error {
            Some(error) if address.is_ipv6() => Err(error.into()),
            _ => Ok(address.to_string()),
        };
        bind_with(address.parse().unwrap(), listen).map_err(|error| error.kind())
    }

    #[test]
    fn a_wildcard_means_the_families_that_the_host_has() {
        for wildcard in ["0.0.0.0:443", "[::]:443"] {
            assert_eq!(bound(wildcard, None).unwrap(), "[::]:443");
            assert_eq!(bound(wildcard, Some(ErrorKind::Unsupported)).unwrap(), "0.0.0.0:443");
            assert_eq!(bound(wildcard, Some(ErrorKind::AddrNotAvailable)).unwrap(), "0.0.0.0:443");
            assert_eq!(bound(wildcard, Some(ErrorKind::AddrInUse)), Err(ErrorKind::AddrInUse));
        }
    }

    #[test]
    fn any_other_address_means_itself() {
        assert_eq!(bound("127.0.0.1:443", None).unwrap(), "127.0.0.1:443");
        assert_eq!(bound("[::1]:443", Some(ErrorKind::Unsupported)), Err(ErrorKind::Unsupported));
    }
}
