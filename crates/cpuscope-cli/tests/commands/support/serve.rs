//! Running `serve`, and asking a server on loopback.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use super::{Background, cpuscope, until_some};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Serve {
    pub process: Background,
    pub address: SocketAddr,
}

impl Serve {
    pub fn start(words: &str) -> Serve {
        Serve::spawn(&mut cpuscope(&format!("serve --listen 0 --interval 50ms {words}")))
    }

    pub fn spawn(command: &mut Command) -> Serve {
        let mut process = Background::start(command);
        let address: SocketAddr =
            process.says("serving http://").trim_end_matches("/metrics").parse().unwrap();
        assert!(address.ip().is_loopback());
        Serve { process, address }
    }

    pub fn scrape(&self) -> Page {
        let response = get(self.address, "/metrics");
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        Page(body(&response).to_owned())
    }

    pub fn until(&self, what: &str, holds: impl Fn(&Page) -> bool) -> Page {
        until_some(&format!("the metrics show {what}"), || Some(self.scrape()).filter(&holds))
    }
}

pub fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// All that comes back. A server that refuses a request may hang up before it is all sent.
pub fn exchange(address: SocketAddr, request: &[u8]) -> String {
    let (mut stream, mut response) = (connect(address), Vec::new());
    _ = stream.write_all(request);
    _ = stream.read_to_end(&mut response);
    String::from_utf8(response).unwrap()
}

pub fn get(address: SocketAddr, path: &str) -> String {
    exchange(address, format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())
}

pub fn body(response: &str) -> &str {
    response.split_once("\r\n\r\n").unwrap().1
}

#[derive(Debug)]
pub struct Page(pub String);

impl Page {
    /// The sum of the series that start with `cpuscope_` and `start`, if there are any.
    pub fn sum(&self, start: &str) -> Option<f64> {
        let start = format!("cpuscope_{start}");
        let lines = self.0.lines().filter(|line| line.starts_with(&start));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).reduce(|a, b| a + b)
    }

    pub fn cpu(&self) -> f64 {
        self.sum("cpu_seconds_total").unwrap()
    }

    pub fn up(&self) -> Option<f64> {
        self.sum("target_up")
    }
}
