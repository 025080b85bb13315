//! A small HTTP server that no client can hold up. Each connection carries one request, so there
//! is no idle state to pay for between scrapes.

use std::cell::RefCell;
use std::convert::Infallible;
use std::io::ErrorKind::{ConnectionAborted, ConnectionReset};
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;
use std::{future, io, thread};

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::task::{self, JoinHandle, LocalSet};
use tokio::time;

use super::connections::first_to_go;

/// The pause after `accept` fails, without which a lasting failure would make the loop spin.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(20);
const FEWEST_CONNECTIONS: usize = 4;

/// The most that clients may take of memory, time and descriptors.
#[derive(Clone, Copy, Debug)]
pub struct ClientLimits {
    /// The request line and the headers.
    pub head_bytes: usize,
    /// From connecting to the end of the headers.
    pub head_time: Duration,
    /// From connecting to the end of the response.
    pub whole_time: Duration,
    pub connections: usize,
}

impl Default for ClientLimits {
    fn default() -> ClientLimits {
        ClientLimits {
            head_bytes: 16 * 1024,
            head_time: Duration::from_secs(5),
            whole_time: Duration::from_secs(15),
            connections: 64,
        }
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: StatusCode,
    pub media: &'static str,
    pub body: Bytes,
}

impl Answer {
    pub fn text(status: StatusCode, text: &'static str) -> Answer {
        Answer { status, media: "text/plain; charset=utf-8", body: text.into() }
    }
}

/// Serves on a thread of its own until the process ends.
#[derive(Debug)]
pub struct Server(thread::JoinHandle<()>);

impl Server {
    /// `answer` is given the path of each GET or HEAD.
    pub fn start(
        listener: std::net::TcpListener,
        limits: ClientLimits,
        answer: impl FnMut(&str) -> Answer + Send + 'static,
    ) -> io::Result<Server> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
        let serve = move || LocalSet::new().block_on(&runtime, accept(listener, limits, answer));
        thread::Builder::new().name("http".into()).spawn(serve).map(Server)
    }

    pub fn is_running(&self) -> bool {
        !self.0.is_finished()
    }
}

async fn accept(
    listener: TcpListener,
    limits: ClientLimits,
    answer: impl FnMut(&str) -> Answer + 'static,
) {
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true);
    http.max_header_size(limits.head_bytes).max_buf_size(2 * limits.head_bytes);
    http.timer(TokioTimer::new()).header_read_timeout(limits.head_time);
    let answer = Rc::new(RefCell::new(answer));
    let mut open: Vec<(IpAddr, JoinHandle<()>)> = Vec::new();
    let mut room = limits.connections;
    loop {
        let accepted = listener.accept().await;
        open.retain(|(_, connection)| !connection.is_finished());
        let failed = accepted.is_err();
        match accepted {
            Ok((stream, peer)) => {
                if open.is_empty() {
                    room = limits.connections;
                }
                let answer = Rc::clone(&answer);
                let service = service_fn(move |request| {
                    future::ready(Ok::<_, Infallible>(respond(&request, &mut *answer.borrow_mut())))
                });
                let exchange = http.serve_connection(TokioIo::new(stream), service);
                // A client's mistakes are not logged: it could fill the disk with them.
                let bounded = async move { _ = time::timeout(limits.whole_time, exchange).await };
                open.push((peer.ip(), task::spawn_local(bounded)));
            }
            Err(error) if matches!(error.kind(), ConnectionAborted | ConnectionReset) => continue,
            // Most likely we are out of descriptors, and sampling needs some too.
            Err(_) => room = room.min((open.len() / 2).max(FEWEST_CONNECTIONS)),
        }
        while open.len() > room {
            let peers: Vec<IpAddr> = open.iter().map(|(peer, _)| *peer).collect();
            let Some(index) = first_to_go(&peers) else { break };
            open.remove(index).1.abort();
        }
        // Yielding lets a request that has arrived be answered before newer connections evict it.
        task::yield_now().await;
        if failed {
            time::sleep(PAUSE_AFTER_FAILURE).await;
        }
    }
}

fn respond(
    request: &Request<Incoming>,
    answer: impl FnOnce(&str) -> Answer,
) -> Response<Full<Bytes>> {
    let Answer { status, media, body } = match *request.method() {
        Method::GET | Method::HEAD => answer(request.uri().path()),
        _ => Answer::text(StatusCode::METHOD_NOT_ALLOWED, "use GET\n"),
    };
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(media));
    // Whatever a process calls itself, a browser must show it as text.
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if status == StatusCode::METHOD_NOT_ALLOWED {
        headers.insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{Read, Write};
    use std::net::TcpStream;

    /// More than the socket buffers of Linux and macOS hold.
    const HUGE: usize = 64 << 20;

    #[test]
    fn a_client_that_does_not_read_delays_nobody_and_is_cut_off() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let limits = ClientLimits { whole_time: Duration::from_secs(2), ..ClientLimits::default() };
        let answer = |path: &str| {
            let body = vec![0; if path == "/huge" { HUGE } else { 1 }].into();
            Answer { body, ..Answer::text(StatusCode::OK, "") }
        };
        Server::start(listener, limits, answer).unwrap();
        let ask = |path: &str| {
            let mut stream = TcpStream::connect(address).unwrap();
            stream.write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
            let mut status = [0; 12];
            stream.read_exact(&mut status).unwrap();
            assert_eq!(&status, b"HTTP/1.1 200");
            stream
        };
        let mut stuck = ask("/huge");
        ask("/small");
        thread::sleep(2 * limits.whole_time);
        let mut rest = Vec::new();
        _ = stuck.read_to_end(&mut rest);
        // Winsock takes a whole answer of any size at once, so there the server is done with this
        // client before it can cut it off.
        assert!(cfg!(windows) || rest.len() < HUGE, "{}", rest.len());
    }
}
