//! Which connection gives way when there are too many.
//!
//! Turning newcomers away would let idle clients lock out a scrape. So the newcomer always gets
//! in, and the host with the most connections loses its oldest.

use std::net::IpAddr;

/// The index of the connection to close. `peers` are those of the open connections, oldest first.
pub fn first_to_go(peers: &[IpAddr]) -> Option<usize> {
    let held_by = |peer: IpAddr| peers.iter().filter(|&&other| other == peer).count();
    (0..peers.len()).rev().max_by_key(|&index| held_by(peers[index]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_from_one_host_does_not_displace_another_host() {
        let among = |hosts: &[u8]| {
            first_to_go(&hosts.iter().map(|&host| [127, 0, 0, host].into()).collect::<Vec<_>>())
        };
        assert_eq!([among(&[1, 2, 2, 2]), among(&[1, 2, 3]), among(&[])], [Some(1), Some(0), None]);
    }
}
