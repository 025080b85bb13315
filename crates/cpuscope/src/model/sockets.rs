//! Which TCP connections await a reply, and which peers have been seen to give one.

use std::net::SocketAddr;

/// What the kernel needs to find one TCP socket again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TcpSocket {
    pub inode: u64,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub interface: u32,
    pub cookie: [u8; 8],
    pub is_listening: bool,
}

/// By default, Linux gives outgoing connections a port from here up. Other systems begin higher.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

impl TcpSocket {
    /// Whether its ports are those of an accepted connection, whose listener may have closed.
    pub fn has_ports_of_a_server(&self) -> bool {
        self.local.port() < FIRST_EPHEMERAL_PORT && self.remote.port() >= FIRST_EPHEMERAL_PORT
    }

    /// Whether this is a listener that takes connections to `address`, which is on this machine.
    pub fn listens_on(&self, address: SocketAddr) -> bool {
        let ip = self.local.ip().to_canonical();
        self.is_listening
            && self.local.port() == address.port()
            && (ip.is_unspecified() || ip == address.ip().to_canonical())
    }

    /// The peer, with an IPv4 address written as one even on an IPv6 socket.
    pub fn peer(&self) -> SocketAddr {
        SocketAddr::new(self.remote.ip().to_canonical(), self.remote.port())
    }

    pub fn address(&self) -> SocketAddr {
        SocketAddr::new(self.local.ip().to_canonical(), self.local.port())
    }

    pub fn has_local_peer(&self) -> bool {
        self.peer().ip().is_loopback() || self.remote.ip() == self.local.ip()
    }
}

/// The state of one TCP socket at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traffic {
    pub is_connecting: bool,
    /// The bytes that wait to be read, or for a listener the connections that wait to be accepted.
    pub unread: u32,
    pub has_unacknowledged_data: bool,
    /// How long ago each of these last happened. The kernel counts them in whole ticks.
    pub sent_ms_ago: u32,
    pub received_ms_ago: u32,
    pub acknowledged_ms_ago: u32,
    /// The segments with data so far, and those that only acknowledged.
    pub data_out: u32,
    pub data_in: u32,
    pub bare_acks_out: u32,
    pub bare_acks_in: u32,
}

/// What has been seen of one outgoing connection.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conversation {
    latest: Option<Traffic>,
    /// The slower side of a conversation acknowledges before it has anything to say.
    is_peer_slower: bool,
    /// The peer acknowledges most requests before it answers them, which a quick one has no need to.
    does_peer_acknowledge_first: bool,
    /// At the last look, a thread of its process was blocked on input outside an event loop.
    has_blocked_reader: bool,
    /// At how many looks in a row it had sent more, and received nothing.
    monologue: u32,
}

/// A connection that sends at this many looks in a row, with no answer, expects none.
const LONGEST_REQUEST: u32 = 2;
/// Even a quick peer sends this many segments without data: in the handshake, and for the first request.
const OPENING_ACKS: u32 = 2;

impl Conversation {
    /// Takes in a look at the connection. Returns whether a reply has come since the last.
    /// `has_blocked_reader` is called only if the connection alone does not tell who spoke last.
    pub fn observe(&mut self, now: Traffic, has_blocked_reader: impl FnOnce() -> bool) -> bool {
        let was_awaiting = self.has_request_outstanding();
        let previous = self.latest.replace(now);
        let before = previous.unwrap_or_default();
        let (has_sent, has_received) =
            (now.data_out != before.data_out, now.data_in != before.data_in);
        if has_received {
            let acks_in = now.bare_acks_in.wrapping_sub(before.bare_acks_in);
            self.is_peer_slower = acks_in > now.bare_acks_out.wrapping_sub(before.bare_acks_out);
            let opening = if before.data_in == 0 { OPENING_ACKS } else { 0 };
            let requests = now.data_out.wrapping_sub(before.data_out);
            self.does_peer_acknowledge_first =
                acks_in.saturating_sub(opening) >= requests.div_ceil(2).max(1);
            self.monologue = 0;
        } else if has_sent && previous.is_some() {
            self.monologue += 1;
        }
        self.has_blocked_reader = false;
        if self.does_peer_acknowledge_first
            && now.sent_ms_ago == now.received_ms_ago
            && !self.has_request_outstanding()
        {
            self.has_blocked_reader = has_blocked_reader();
        }
        previous.is_some() && has_received && (has_sent || was_awaiting)
    }

    /// Whether its past is one of requests and replies. A handshake alone has fewer replies.
    pub fn has_been_a_dialogue(&self) -> bool {
        self.latest.is_some_and(|it| it.data_in >= 3 && it.data_in >= it.data_out / 2)
    }

    /// Whether it waits for its peer to accept it, or to answer.
    pub fn is_awaiting(&self) -> bool {
        self.latest.is_some_and(|it| it.is_connecting) || self.has_request_outstanding()
    }

    /// Whether it has sent data since it last received any.
    pub fn has_request_outstanding(&self) -> bool {
        let Some(traffic) = self.latest else { return false };
        if traffic.data_out == 0 || traffic.unread > 0 || self.monologue >= LONGEST_REQUEST {
            return false;
        }
        if traffic.data_in == 0 || traffic.sent_ms_ago != traffic.received_ms_ago {
            return traffic.data_in == 0 || traffic.sent_ms_ago < traffic.received_ms_ago;
        }
        // Both were in one tick: a quick reply and then a pause, or a reply and the next request.
        traffic.has_unacknowledged_data
            || traffic.acknowledged_ms_ago < traffic.received_ms_ago
            || self.is_peer_slower
            || (self.does_peer_acknowledge_first && self.has_blocked_reader)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traffic(data_out: u32, data_in: u32, sent_ms_ago: u32, received_ms_ago: u32) -> Traffic {
        let acknowledged_ms_ago = received_ms_ago;
        Traffic {
            data_out,
            data_in,
            sent_ms_ago,
            received_ms_ago,
            acknowledged_ms_ago,
            ..Traffic::default()
        }
    }

    /// Whether a reply was seen, and whether it awaits one at the end.
    fn follow(looks: &[Traffic]) -> (bool, bool) {
        follow_with(looks, false)
    }

    fn follow_with(looks: &[Traffic], is_blocked: bool) -> (bool, bool) {
        let mut conversation = Conversation::default();
        let replies =
            looks.iter().filter(|&&look| conversation.observe(look, || is_blocked)).count();
        (replies > 0, conversation.is_awaiting())
    }

    #[test]
    fn only_a_client_is_seen_to_get_replies() {
        let client = [traffic(1, 0, 8, 8), traffic(2, 1, 4, 20)];
        let logger = [traffic(1, 0, 8, 8), traffic(5, 0, 4, 108), traffic(9, 0, 4, 208)];
        let subscriber = [traffic(1, 3, 900, 8), traffic(1, 7, 1000, 4)];
        assert_eq!(follow(&client), (true, true));
        assert_eq!(follow(&logger), (false, false));
        assert_eq!(follow(&subscriber), (false, false));
    }

    #[test]
    fn a_blocked_client_awaits_a_peer_that_answers_in_two_parts() {
        let first = traffic(10, 18, 50, 50);
        let slow_peer = Traffic { bare_acks_in: 1, bare_acks_out: 1, ..traffic(11, 20, 60, 60) };
        assert_eq!(follow_with(&[first, slow_peer], true), (true, true));
        assert_eq!(follow_with(&[first, slow_peer], false), (true, false));
        // A client at its prompt is blocked too, but its peer was quick.
        let quick_peer = Traffic { bare_acks_in: 0, ..slow_peer };
        assert_eq!(follow_with(&[first, quick_peer], true), (true, false));
        let new = Traffic { bare_acks_in: 2, bare_acks_out: 3, ..traffic(3, 3, 60, 60) };
        assert_eq!(follow_with(&[new], true), (false, false));
    }

    #[test]
    fn a_connection_that_is_not_accepted_yet_is_awaited() {
        let connecting = Traffic { is_connecting: true, ..Traffic::default() };
        assert_eq!(follow(&[connecting, connecting]), (false, true));
        assert_eq!(follow(&[connecting, traffic(0, 1, 9, 4)]), (false, false));
    }

    #[test]
    fn ports_tell_an_accepted_connection_without_its_listener() {
        let socket = |local, remote| TcpSocket {
            inode: 1,
            local: SocketAddr::from(([10, 0, 0, 1], local)),
            remote: SocketAddr::from(([10, 0, 0, 2], remote)),
            interface: 0,
            cookie: [0; 8],
            is_listening: false,
        };
        assert!(socket(8080, 41000).has_ports_of_a_server());
        assert!(!socket(41000, 8080).has_ports_of_a_server());
        assert!(!socket(41000, 50051).has_ports_of_a_server());
    }

    #[test]
    fn in_a_tie_the_side_that_sends_bare_acknowledgements_is_the_slow_one() {
        let first = traffic(10, 9, 50, 50);
        let slow_peer = Traffic { bare_acks_in: 2, ..traffic(12, 11, 60, 60) };
        let pausing_client = Traffic { bare_acks_out: 2, ..traffic(12, 11, 60, 60) };
        assert_eq!(follow(&[first, slow_peer]), (true, true));
        assert_eq!(follow(&[first, pausing_client]), (true, false));
    }
}
