//! Asking `sock_diag` about sockets.

use crate::decode::sock_diag as decode;
use crate::model::sockets::{TcpSocket, Traffic};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use std::os::fd::OwnedFd;

/// The answers to this many requests fit into a netlink socket's buffer.
const REQUESTS_AT_ONCE: usize = 32;
/// The kernel sends no larger datagram.
const BUFFER_BYTES: usize = 32 << 10;

/// The kernel answers while it takes a request, so no call here blocks.
struct Netlink {
    socket: OwnedFd,
    buffer: Vec<u8>,
}

impl Netlink {
    fn open() -> Option<Netlink> {
        let (flags, protocol) =
            (SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, net::netlink::SOCK_DIAG);
        let socket =
            net::socket_with(AddressFamily::NETLINK, SocketType::RAW, flags, Some(protocol));
        Some(Netlink { socket: socket.ok()?, buffer: vec![0; BUFFER_BYTES] })
    }

    fn send(&self, requests: &[u8]) -> Option<()> {
        net::send(&self.socket, requests, SendFlags::empty()).ok().map(drop)
    }

    fn receive(&mut self) -> Option<&[u8]> {
        let (length, _) = net::recv(&self.socket, &mut self.buffer[..], RecvFlags::empty()).ok()?;
        Some(&self.buffer[..length])
    }

    fn dump(&mut self, family: u8, sockets: &mut Vec<TcpSocket>) -> Option<()> {
        self.send(&decode::request_for_all(family))?;
        loop {
            let datagram = self.receive().filter(|datagram| !decode::is_refusal(datagram))?;
            for message in decode::messages(datagram) {
                let Some(body) = message else { return Some(()) };
                sockets.extend(decode::tcp_socket(body));
            }
        }
    }
}

pub(super) fn tcp_sockets() -> Option<Vec<TcpSocket>> {
    let (mut netlink, mut sockets) = (Netlink::open()?, Vec::new());
    netlink.dump(decode::AF_INET, &mut sockets)?;
    // A kernel may have no IPv6.
    let _ = netlink.dump(decode::AF_INET6, &mut sockets);
    Some(sockets)
}

pub(super) fn traffic(sockets: &[TcpSocket]) -> Vec<(u64, Traffic)> {
    let mut found = Vec::with_capacity(sockets.len());
    let Some(mut netlink) = Netlink::open() else { return found };
    for batch in sockets.chunks(REQUESTS_AT_ONCE) {
        let requests: Vec<u8> = batch.iter().flat_map(decode::request_for_one).collect();
        netlink.send(&requests);
        while let Some(datagram) = netlink.receive() {
            let traffic_of = |body| Some((decode::tcp_socket(body)?.inode, decode::traffic(body)?));
            found.extend(decode::messages(datagram).flatten().filter_map(traffic_of));
        }
    }
    found
}

pub(super) fn unix_peer(inode: u64) -> Option<u64> {
    let mut netlink = Netlink::open()?;
    netlink.send(&decode::request_for_unix_peer(inode.try_into().ok()?))?;
    decode::unix_peer(decode::messages(netlink.receive()?).next()??)
}
