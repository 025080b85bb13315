//! Follows the target's TCP connections, to tell for how long it awaits replies, and from whom.
//!
//! A *survey* lists the target's descriptors to find its sockets, and lists all the machine's
//! sockets only if one of them is new. A *probe* asks about the known outgoing ones. What either
//! finds is taken to hold until the next, or for `LONGEST_STRETCH` at most.

use crate::model::sockets::{Conversation, TcpSocket};
use crate::sys::{Inquiry, System};
use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::time::Duration;

/// The share of a core for surveys, and as much again for probes.
const SHARE: f64 = 0.0015;
const SHORTEST_GAP: Duration = Duration::from_millis(10);
/// The time spent awaiting a peer is a lower bound, so one look stands for no more than this.
const LONGEST_STRETCH: Duration = Duration::from_secs(1);
/// A target with no TCP connection, or none that is new, is surveyed no more often than this.
const GAP_WHILE_STEADY: Duration = Duration::from_millis(100);
/// A probe would miss connections that come and go, so for this long after one did there are only
/// surveys.
const CHURN_LASTS: Duration = Duration::from_secs(5);
/// A socket that is not connected yet is looked for again. After this many tries it is not TCP.
const TRIES: u8 = 2;
/// This many of a process's threads are asked whether they sleep in an event loop.
const MOST_READERS: usize = 4;
/// Bounds memory for a target that talks to ever new peers.
const MOST_PEERS: usize = 1024;

struct Known {
    pid: u32,
    socket: TcpSocket,
    /// Only an outgoing connection has one.
    conversation: Option<Conversation>,
    unread: u32,
    /// The segments with data that it had received at the last look.
    data_in: Option<u32>,
}

/// The segments with data that arrived, on outgoing connections and on accepted ones.
#[derive(Default)]
pub(super) struct Arrivals {
    pub from_peers: u64,
    pub from_clients: u64,
}

#[derive(Default)]
pub(super) struct Peer {
    pub has_replied: bool,
    /// A connection that awaited it has had replies before we looked.
    pub has_replied_before: bool,
    /// At how many looks in this window it was awaited.
    pub looks: u32,
    /// The inode of its listener, if it is on this machine.
    pub listener: Option<u64>,
    /// In this window: for how long a request to it was outstanding, and that time for each process,
    /// summed over its connections.
    pub awaited: Duration,
    pub awaited_by: HashMap<u32, Duration>,
}

/// What was seen of the connections in one window.
pub(super) struct Connections {
    pub awaited: Vec<(SocketAddr, Peer)>,
    /// The time for which connections waited to be accepted or read, summed over them.
    pub queued: Duration,
    pub looks: u32,
    pub arrivals: Arrivals,
}

pub(super) struct Peers {
    system: &'static dyn System,
    inquiry: &'static dyn Inquiry,
    known: HashMap<u64, Known>,
    /// How often each of the target's other sockets has been looked for in vain.
    misses: HashMap<u64, u8>,
    peers: HashMap<SocketAddr, Peer>,
    /// How many of each process's connections to each peer awaited a reply at the last look.
    awaiting: HashMap<(SocketAddr, u32), u32>,
    queued: Duration,
    looks: u32,
    arrivals: Arrivals,
    looked_at: Duration,
    booked_until: Option<Duration>,
    next_survey: Duration,
    next_probe: Duration,
    churn_until: Duration,
    pub is_refused: bool,
}

impl Peers {
    pub fn new(system: &'static dyn System, inquiry: &'static dyn Inquiry) -> Peers {
        Peers {
            system,
            inquiry,
            known: HashMap::new(),
            misses: HashMap::new(),
            peers: HashMap::new(),
            awaiting: HashMap::new(),
            queued: Duration::ZERO,
            looks: 0,
            arrivals: Arrivals::default(),
            looked_at: Duration::ZERO,
            booked_until: None,
            next_survey: Duration::ZERO,
            next_probe: Duration::ZERO,
            churn_until: Duration::ZERO,
            is_refused: false,
        }
    }

    /// Looks at the connections if that is due. `processes` gives each live process, with those of
    /// its threads that can be awaiting a reply.
    pub fn sample(&mut self, processes: impl FnOnce() -> HashMap<u32, Vec<u64>>) {
        let now = self.system.now();
        let is_survey = now >= self.next_survey;
        let has_outgoing = || self.known.values().any(|known| known.conversation.is_some());
        if !is_survey && (now < self.next_probe.max(self.churn_until) || !has_outgoing()) {
            return;
        }
        let (began, is_first) = (self.system.own_cpu_time(), self.booked_until.is_none());
        let processes = processes();
        self.book(now);
        self.looked_at = now;
        let mut has_churn = is_survey && self.find_sockets(&processes, is_first) && !is_first;
        has_churn |= self.read_traffic(is_survey, &processes);
        self.count_awaiting(&processes);

        if has_churn {
            self.churn_until = now + CHURN_LASTS;
        }
        let gap = self.system.own_cpu_time().saturating_sub(began).div_f64(SHARE);
        if !is_survey {
            self.next_probe = now + gap.max(SHORTEST_GAP);
        } else if now < self.churn_until {
            self.next_survey = now + (gap / 2).max(SHORTEST_GAP);
        } else {
            // The first survey is the costliest, and says nothing of the next.
            self.next_survey =
                now + if is_first { GAP_WHILE_STEADY } else { gap.max(GAP_WHILE_STEADY) };
        }
    }

    /// Returns whether there is a new outgoing connection.
    fn find_sockets(&mut self, processes: &HashMap<u32, Vec<u64>>, is_first: bool) -> bool {
        let mut owners = HashMap::new();
        for &pid in processes.keys() {
            owners.extend(self.inquiry.socket_inodes(pid).into_iter().map(|inode| (inode, pid)));
        }
        self.misses.retain(|inode, _| owners.contains_key(inode));
        owners.retain(|inode, _| {
            !self.known.contains_key(inode) && self.misses.get(inode).is_none_or(|&it| it < TRIES)
        });
        if owners.is_empty() {
            return false;
        }
        let all = self.inquiry.tcp_sockets();
        self.is_refused = all.is_none();
        let all = all.unwrap_or_default();
        let listeners: Vec<&TcpSocket> = all.iter().filter(|it| it.is_listening).collect();
        let listener_on =
            |address| listeners.iter().find(|it| it.listens_on(address)).map(|it| it.inode);
        let mut has_new_outgoing = false;
        for &socket in &all {
            let Some(pid) = owners.remove(&socket.inode) else { continue };
            let peer_listener = listener_on(socket.peer()).filter(|_| socket.has_local_peer());
            let is_accepted = listener_on(socket.local).is_some()
                || (peer_listener.is_none() && socket.has_ports_of_a_server());
            let is_outgoing = !socket.is_listening && !is_accepted;
            if is_outgoing && socket.has_local_peer() {
                self.peers.entry(socket.peer()).or_default().listener = peer_listener;
            }
            has_new_outgoing |= is_outgoing;
            let conversation = is_outgoing.then(Conversation::default);
            // What a socket had received before the first survey is not of this window.
            let data_in = (!is_first).then_some(0);
            self.known
                .insert(socket.inode, Known { pid, socket, conversation, unread: 0, data_in });
        }
        for inode in owners.into_keys() {
            *self.misses.entry(inode).or_default() += 1;
        }
        has_new_outgoing
    }

    /// Returns whether an outgoing connection has been closed.
    fn read_traffic(&mut self, with_accepted: bool, processes: &HashMap<u32, Vec<u64>>) -> bool {
        let is_asked =
            |it: &Known| with_accepted || it.conversation.is_some() || it.socket.is_listening;
        let asked: Vec<TcpSocket> =
            self.known.values().filter(|it| is_asked(it)).map(|it| it.socket).collect();
        if asked.is_empty() {
            return false;
        }
        let found: HashMap<_, _> = self.inquiry.traffic(&asked).into_iter().collect();
        let mut has_closed = false;
        let (inquiry, mut is_blocked) = (self.inquiry, HashMap::new());
        let mut has_blocked_reader = |pid: u32| {
            let mut readers = processes.get(&pid).into_iter().flatten().take(MOST_READERS);
            let ask = || readers.any(|&tid| !inquiry.is_event_loop(pid, tid));
            *is_blocked.entry(pid).or_insert_with(ask)
        };
        for socket in asked {
            let has_replied = match (found.get(&socket.inode), self.known.get_mut(&socket.inode)) {
                (Some(&traffic), Some(known)) => {
                    known.unread = traffic.unread;
                    let before = known.data_in.replace(traffic.data_in).unwrap_or(traffic.data_in);
                    let arrived = u64::from(traffic.data_in.wrapping_sub(before));
                    if let Some(conversation) = &mut known.conversation {
                        self.arrivals.from_peers += arrived;
                        conversation.observe(traffic, || has_blocked_reader(known.pid))
                    } else {
                        self.arrivals.from_clients += arrived;
                        false
                    }
                }
                // A connection for one request is closed as soon as its reply has come.
                _ => {
                    let closed = self.known.remove(&socket.inode).and_then(|it| it.conversation);
                    has_closed |= closed.is_some();
                    closed.is_some_and(|conversation| conversation.has_request_outstanding())
                }
            };
            if has_replied {
                self.peers.entry(socket.peer()).or_default().has_replied = true;
            }
        }
        has_closed
    }

    fn count_awaiting(&mut self, processes: &HashMap<u32, Vec<u64>>) {
        self.awaiting.clear();
        self.looks += 1;
        let mut awaited = HashSet::new();
        for known in self.known.values() {
            let Some(conversation) = known.conversation.filter(Conversation::is_awaiting) else {
                continue;
            };
            let count = self.awaiting.entry((known.socket.peer(), known.pid)).or_default();
            // An event loop awaits many replies at once, in the time of one thread.
            let readers = processes.get(&known.pid).map_or(0, |tids| tids.len() as u32);
            *count = (*count + 1).min(readers.max(1));
            let peer = self.peers.entry(known.socket.peer()).or_default();
            peer.looks += u32::from(awaited.insert(known.socket.peer()));
            peer.has_replied_before |= conversation.has_been_a_dialogue();
        }
    }

    /// Books what the last look found, up to `now`.
    fn book(&mut self, now: Duration) {
        let from = self.booked_until.replace(now).unwrap_or(now);
        let stretch = now.min(self.looked_at + LONGEST_STRETCH).saturating_sub(from);
        let mut booked = HashSet::new();
        for (&(address, pid), &count) in &self.awaiting {
            let peer = self.peers.entry(address).or_default();
            *peer.awaited_by.entry(pid).or_default() += stretch * count;
            if booked.insert(address) {
                peer.awaited += stretch;
            }
        }
        for known in self.known.values().filter(|known| known.conversation.is_none()) {
            let connections =
                if known.socket.is_listening { known.unread } else { known.unread.min(1) };
            self.queued += stretch * connections;
        }
    }

    pub fn close_window(&mut self) -> Connections {
        self.book(self.system.now());
        let mut awaited = Vec::new();
        let is_awaited = |peer: &Peer| peer.looks > 0 || !peer.awaited.is_zero();
        for (&address, peer) in self.peers.iter_mut().filter(|(_, peer)| is_awaited(peer)) {
            let Peer { has_replied, has_replied_before, listener, .. } = *peer;
            let next = Peer { has_replied, has_replied_before, listener, ..Peer::default() };
            awaited.push((address, std::mem::replace(peer, next)));
        }
        if self.peers.len() > MOST_PEERS {
            let connected: HashSet<_> = self.known.values().map(|it| it.socket.peer()).collect();
            self.peers.retain(|address, _| connected.contains(address));
        }
        let (queued, looks) = (std::mem::take(&mut self.queued), std::mem::take(&mut self.looks));
        Connections { awaited, queued, looks, arrivals: std::mem::take(&mut self.arrivals) }
    }
}
