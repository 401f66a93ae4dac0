//! Loopback ports that parallel tests do not take from each other.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below the ports that the kernel gives to outgoing connections, so that none takes ours while
/// its server starts or restarts.
const CANDIDATES: Range<u16> = 20_000..32_000;

pub struct Port {
    pub number: u16,
    /// Holding the UDP port of the same number tells other tests, in any process, to keep off.
    _reservation: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let try_one = |_| {
            let number = fastrand::u16(CANDIDATES);
            let reservation = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _reservation: reservation })
        };
        (0..1000).find_map(try_one).expect("no loopback port is free")
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://127.0.0.1:{}", self.number)
    }
}
