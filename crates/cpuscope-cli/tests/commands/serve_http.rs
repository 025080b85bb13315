//! `cpuscope serve` as an HTTP server, on loopback: its paths and its limits.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::support::serve::{Serve, body, connect, exchange};
use crate::support::unique_name;

const HEAD_TIME: Duration = Duration::from_secs(5);

fn status(response: &str) -> &str {
    response.split(' ').nth(1).unwrap_or("none")
}

fn is_closed(mut stream: &TcpStream, within: Duration) -> bool {
    _ = stream.set_read_timeout(Some(within));
    let waiting = |kind| matches!(kind, ErrorKind::WouldBlock | ErrorKind::TimedOut);
    !stream.read_to_end(&mut Vec::new()).is_err_and(|error| waiting(error.kind()))
}

#[test]
fn two_paths_and_two_methods() {
    let serve = Serve::start(&unique_name());
    let ask = |line: &str| exchange(serve.address, format!("{line}\r\n\r\n").as_bytes());
    for (line, expected) in [
        ("GET /metrics?x=1 HTTP/1.1", "200"),
        ("GET /metrics HTTP/1.0", "200"),
        ("GET /healthz HTTP/1.1", "200"),
        ("GET / HTTP/1.1", "404"),
        ("GET /metrics/more HTTP/1.1", "404"),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 999999999", "405"),
        ("not HTTP at all", "400"),
    ] {
        assert_eq!(status(&ask(line)), expected, "{line}");
    }
    let head = ask("HEAD /metrics HTTP/1.1\r\nAccept: application/openmetrics-text");
    assert!(head.contains("content-type: text/plain; version=0.0.4"), "{head}");
    assert!(head.contains("connection: close") && body(&head).is_empty(), "{head}");
}

#[test]
fn headers_are_limited_to_16_kib() {
    let serve = Serve::start(&unique_name());
    let with = |bytes: usize| {
        let request = format!("GET /healthz HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(bytes));
        exchange(serve.address, request.as_bytes())
    };
    assert_eq!(status(&with(16_000)), "200");
    // With some of the request unread, the close may overtake the answer.
    for bytes in [16_400, 4_000_000] {
        assert!(["431", "none"].contains(&status(&with(bytes))));
    }
    serve.scrape();
}

#[test]
fn idle_and_dripping_clients_are_dropped_after_five_seconds() {
    let serve = Serve::start(&unique_name());
    let start = Instant::now();
    let (idle, mut dripping) = (connect(serve.address), connect(serve.address));
    dripping.write_all(b"GET /metrics HTTP/1.1\r\nX: ").unwrap();
    while !is_closed(&dripping, Duration::from_millis(200)) {
        _ = dripping.write_all(b"x");
        serve.scrape();
    }
    assert!(is_closed(&idle, HEAD_TIME));
    assert!((HEAD_TIME..3 * HEAD_TIME).contains(&start.elapsed()), "{:?}", start.elapsed());
}

#[test]
fn a_crowd_of_idle_clients_gives_way_to_a_scrape() {
    let serve = Serve::start(&unique_name());
    let crowd: Vec<_> = (0..100).map(|_| connect(serve.address)).collect();
    serve.scrape();
    // The scrape did not have to wait for the youngest to time out.
    let closed = |index: usize| is_closed(&crowd[index], Duration::from_millis(50));
    assert_eq!((closed(100 - 64), closed(100 - 63)), (true, false));
}

#[test]
#[cfg(target_os = "linux")]
fn clients_do_not_use_up_the_descriptors_that_sampling_needs() {
    use crate::support::serve::get;
    use crate::support::{App, cpuscope_in_shell};

    let app = App::new();
    let arguments = format!("serve {} --listen 0 --interval 50ms", app.name);
    let serve = Serve::spawn(&mut cpuscope_in_shell("ulimit -n 40", &arguments));
    let crowd: Vec<_> = (0..100).map(|_| connect(serve.address)).collect();
    let _load = app.start();
    serve.until("it come up", |page| page.up() == Some(1.0));
    assert!(!is_closed(&crowd[99], Duration::from_millis(10)));
    assert_eq!(status(&get(serve.address, "/healthz")), "200");
}
