//! The netlink messages of `sock_diag`, which tells any user the state of the sockets in their
//! network namespace. The layouts are in the kernel's `inet_diag.h`, `unix_diag.h` and `tcp.h`.

use crate::model::sockets::{TcpSocket, Traffic};
use std::net::{IpAddr, SocketAddr};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const NLM_F_DUMP: u16 = 0x300;
const HEADER_BYTES: usize = 16;

const AF_UNIX: u8 = 1;
pub(crate) const AF_INET: u8 = 2;
pub(crate) const AF_INET6: u8 = 10;
const IPPROTO_TCP: u8 = 6;
const TCP_ESTABLISHED: u8 = 1;
const TCP_SYN_SENT: u8 = 2;
const TCP_LISTEN: u8 = 10;
const INET_DIAG_INFO: u16 = 2;
const INET_DIAG_MSG_BYTES: usize = 72;
const UDIAG_SHOW_PEER: u32 = 4;
const UNIX_DIAG_PEER: u16 = 2;
const UNIX_DIAG_MSG_BYTES: usize = 16;

fn request(flags: u16, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let length = (HEADER_BYTES + body.len()) as u32;
    let (kind, flags) = (SOCK_DIAG_BY_FAMILY.to_ne_bytes(), (NLM_F_REQUEST | flags).to_ne_bytes());
    [&length.to_ne_bytes()[..], &kind, &flags, &[0; 8], &body].concat()
}

/// Asks for every TCP socket of a family that listens, connects or is connected, without its traffic.
pub(crate) fn request_for_all(family: u8) -> Vec<u8> {
    let states: u32 = 1 << TCP_ESTABLISHED | 1 << TCP_SYN_SENT | 1 << TCP_LISTEN;
    request(NLM_F_DUMP, &[&[family, IPPROTO_TCP, 0, 0], &states.to_ne_bytes(), &[0; 48]])
}

/// Asks for the traffic of one socket. The kernel finds it by a hash, however many others there are.
pub(crate) fn request_for_one(socket: &TcpSocket) -> Vec<u8> {
    let family = if socket.local.is_ipv4() { AF_INET } else { AF_INET6 };
    let octets = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => [&ip.octets()[..], &[0; 12]].concat(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let parts: [&[u8]; _] = [
        &[family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0],
        &u32::MAX.to_ne_bytes(),
        &socket.local.port().to_be_bytes(),
        &socket.remote.port().to_be_bytes(),
        &octets(socket.local),
        &octets(socket.remote),
        &socket.interface.to_ne_bytes(),
        &socket.cookie,
    ];
    request(0, &parts)
}

/// Asks which socket is at the other end of a Unix socket.
pub(crate) fn request_for_unix_peer(inode: u32) -> Vec<u8> {
    let (all_states, no_cookie) = (u32::MAX.to_ne_bytes(), [0xff; 8]);
    let show = UDIAG_SHOW_PEER.to_ne_bytes();
    request(0, &[&[AF_UNIX, 0, 0, 0], &all_states, &inode.to_ne_bytes(), &show, &no_cookie])
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn number(bytes: &[u8], at: usize) -> Option<u32> {
    array(bytes, at).map(u32::from_ne_bytes)
}

/// The bodies of the messages in a datagram. One that is `None` ends a dump, or tells of an error.
pub(crate) fn messages(mut datagram: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || {
        let length = number(datagram, 0)? as usize;
        let kind = u16::from_ne_bytes(array(datagram, 4)?);
        let body = datagram.get(HEADER_BYTES..length)?;
        datagram = datagram.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some((kind == SOCK_DIAG_BY_FAMILY).then_some(body))
    })
}

/// Whether a datagram tells of an error. A dump that fails puts one in the message that ends it.
pub(crate) fn is_refusal(datagram: &[u8]) -> bool {
    messages(datagram).next() == Some(None) && number(datagram, HEADER_BYTES) != Some(0)
}

fn attribute(mut attributes: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16::from_ne_bytes(array(attributes, 0)?));
        let value = attributes.get(4..length)?;
        if u16::from_ne_bytes(array(attributes, 2)?) == wanted {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}

pub(crate) fn tcp_socket(body: &[u8]) -> Option<TcpSocket> {
    let [family, state] = array(body, 0)?;
    let address = |ip_at: usize, port_at: usize| {
        let ip = match family {
            AF_INET => IpAddr::from(array::<4>(body, ip_at)?),
            _ => IpAddr::from(array::<16>(body, ip_at)?),
        };
        Some(SocketAddr::new(ip, u16::from_be_bytes(array(body, port_at)?)))
    };
    let socket = TcpSocket {
        inode: number(body, 68)?.into(),
        local: address(8, 4)?,
        remote: address(24, 6)?,
        interface: number(body, 40)?,
        cookie: array(body, 44)?,
        is_listening: state == TCP_LISTEN,
    };
    matches!(state, TCP_ESTABLISHED | TCP_SYN_SENT | TCP_LISTEN).then_some(socket)
}

pub(crate) fn traffic(body: &[u8]) -> Option<Traffic> {
    let info = attribute(body.get(INET_DIAG_MSG_BYTES..)?, INET_DIAG_INFO)?;
    let (data_in, data_out) = (number(info, 152)?, number(info, 156)?);
    Some(Traffic {
        is_connecting: body.get(1) == Some(&TCP_SYN_SENT),
        unread: number(body, 56)?,
        has_unacknowledged_data: number(info, 24)? > 0,
        sent_ms_ago: number(info, 44)?,
        received_ms_ago: number(info, 52)?,
        acknowledged_ms_ago: number(info, 56)?,
        data_out,
        data_in,
        bare_acks_out: number(info, 136)?.wrapping_sub(data_out),
        bare_acks_in: number(info, 140)?.wrapping_sub(data_in),
    })
}

pub(crate) fn unix_peer(body: &[u8]) -> Option<u64> {
    number(attribute(body.get(UNIX_DIAG_MSG_BYTES..)?, UNIX_DIAG_PEER)?, 0).map(u64::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn any_datagram_is_read_to_its_end(datagram in prop::collection::vec(0_u8..40, 0..400)) {
            prop_assert!(messages(&datagram).count() <= datagram.len() / HEADER_BYTES);
            prop_assert!(traffic(&datagram).is_none() || datagram.len() >= INET_DIAG_MSG_BYTES + 164);
            prop_assert!(tcp_socket(&datagram).is_none() || datagram.len() >= INET_DIAG_MSG_BYTES);
        }
    }
}
