//! Findings on real sockets, pipes and locks. The loads are threads of this process.

use crate::support::*;
use crate::{turn, until_asleep};
use cpuscope::{Cause, Counter, Finding, FindingKind, Launcher, Quantity, Usage};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};
use workload::{Load, Program};

fn why(pid: u32, window: Duration) -> Usage {
    Counter::builder(pid).why(true).build().unwrap().measure(window).unwrap()
}

fn of_kind(usage: &Usage, kind: FindingKind) -> Option<Finding> {
    usage.findings().into_iter().find(|finding| finding.kind() == kind)
}

/// Measures while `client` is called again and again on a connection to a server that answers each
/// `?` after `delay`. Returns the server's address too.
fn with_server(delay: Duration, mut client: impl FnMut(&mut TcpStream) + Send) -> (Usage, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let stop = AtomicBool::new(false);
    let usage = thread::scope(|scope| {
        scope.spawn(|| {
            let (mut stream, mut byte) = (listener.accept().unwrap().0, [0]);
            while stream.read_exact(&mut byte).is_ok() {
                if byte == *b"?" {
                    thread::sleep(delay);
                    stream.write_all(b"!").unwrap();
                }
            }
        });
        let call = || {
            let (mut stream, start) = (TcpStream::connect(address).unwrap(), Instant::now());
            while !stop.load(Relaxed) && start.elapsed() < FOREVER {
                client(&mut stream);
            }
        };
        thread::Builder::new().name("client".into()).spawn_scoped(scope, call).unwrap();
        thread::sleep(ms(1500));
        let usage = why(std::process::id(), ms(4000));
        stop.store(true, Relaxed);
        usage
    });
    (usage, address.to_string())
}

fn ask(stream: &mut TcpStream) {
    stream.write_all(b"?").unwrap();
    stream.read_exact(&mut [0]).unwrap();
}

#[test]
fn a_slow_peer_is_named_even_if_each_request_follows_a_reply_within_a_tick() {
    let _turn = turn();
    for delay in [20, 100] {
        let (usage, address) = with_server(ms(delay), ask);
        let finding = of_kind(&usage, FindingKind::Peer).unwrap_or_else(|| panic!("{usage:#?}"));
        let who = finding.who().unwrap();
        assert_eq!((who.pid, who.address.as_ref()), (Some(std::process::id()), Some(&address)));
    }
}

#[test]
fn neither_a_client_that_pauses_nor_a_logger_awaits_a_peer() {
    let _turn = turn();
    let clients: [fn(&mut TcpStream); 2] = [ask, |stream| stream.write_all(b"log").unwrap()];
    for client in clients {
        let (usage, _) = with_server(ms(0), |stream| {
            client(stream);
            thread::sleep(ms(100));
        });
        assert_eq!(of_kind(&usage, FindingKind::Peer), None, "{usage:#?}");
    }
}

#[test]
fn the_reader_of_a_full_pipe_or_socket_is_named() {
    let _turn = turn();
    let (_unread_pipe, pipe) = std::io::pipe().unwrap();
    let (_unread_unix, unix) = std::os::unix::net::UnixStream::pair().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let tcp = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let _unread_tcp = listener.accept().unwrap();
    let outputs: [std::os::fd::OwnedFd; 3] = [pipe.into(), unix.into(), tcp.into()];
    for output in outputs {
        let mut command = Command::new("head");
        command.args(["-c", "1000000000", "/dev/zero"]).stdout(Stdio::from(output));
        let mut writer = command.spawn().unwrap();
        until_asleep(writer.id());
        let usage = why(writer.id(), ms(300));
        writer.kill().and_then(|()| writer.wait()).unwrap();
        let finding = of_kind(&usage, FindingKind::Output).unwrap_or_else(|| panic!("{usage:#?}"));
        assert_eq!(finding.who().and_then(|who| who.pid), Some(std::process::id()), "{usage:#?}");
        assert!(usage.blocked().unwrap().time(Cause::Input).is_zero());
    }
}

#[test]
fn a_child_that_only_inherited_a_pipe_is_not_named_as_its_reader() {
    let _turn = turn();
    let mut shell = Command::new("sh");
    shell.args(["-c", "sleep 3; exit"]).stdin(Stdio::piped());
    let mut shell = shell.spawn().unwrap();
    let mut head = Command::new("head");
    head.args(["-c", "1000000000", "/dev/zero"]).stdout(shell.stdin.take().unwrap());
    let mut writer = head.spawn().unwrap();
    until_asleep(shell.id());
    until_asleep(writer.id());
    let usage = why(writer.id(), ms(300));
    writer.kill().and_then(|()| writer.wait()).unwrap();
    shell.wait().unwrap();
    let finding = of_kind(&usage, FindingKind::Output).unwrap_or_else(|| panic!("{usage:#?}"));
    assert_eq!(finding.who().and_then(|who| who.pid), Some(shell.id()), "{usage:#?}");
}

#[test]
fn a_client_that_is_blocked_on_a_unix_socket_is_not_called_idle() {
    let _turn = turn();
    let (_server, client) = std::os::unix::net::UnixStream::pair().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", "exec cat 3<&0"]).stdin(Stdio::from(std::os::fd::OwnedFd::from(client)));
    let mut reader = shell.spawn().unwrap();
    drop(shell);
    until_asleep(reader.id());
    let usage = why(reader.id(), ms(200));
    reader.kill().and_then(|()| reader.wait()).unwrap();
    let remarks = usage.evidence().unwrap().remarks();
    assert!(usage.findings().is_empty(), "{usage:#?}");
    assert!(remarks[0].contains(&format!("[{}]", std::process::id())), "{remarks:?}");
}

#[test]
fn a_child_is_a_finding_only_if_it_is_left_out() {
    let _turn = turn();
    let mut load = Load::start();
    load.send("child [ report sleep 3000 ] wait");
    let child = load.next_report().pid;
    until_asleep(load.pid());
    until_asleep(child);
    let finding = of_kind(&why(load.pid(), ms(100)), FindingKind::Child).unwrap();
    assert_eq!(finding.who().unwrap().pid, Some(child));
    let mut tree = Counter::builder(load.pid()).tree(true).why(true).build().unwrap();
    assert_eq!(of_kind(&tree.measure(ms(100)).unwrap(), FindingKind::Child), None);
}

#[test]
fn wakeups_are_the_kernel_s_count_of_sleeps() {
    let _turn = turn();
    let mut load = Load::start();
    until_asleep(load.pid());
    let mut counter = eager(Counter::builder(load.pid()).why(true));
    load.run("repeat 50 [ sleep 1 ]");
    until_asleep(load.pid());
    let wakeups = read(&mut counter).quantity(Quantity::Wakeups).unwrap();
    assert!((45..60).contains(&wakeups), "{wakeups}");
    assert_eq!(read(&mut counter).quantity(Quantity::Wakeups), Some(0));
}

#[test]
fn the_page_faults_of_a_child_count_once_whether_or_not_it_was_seen() {
    let _turn = turn();
    let reaped_faults = || {
        let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
        stat.rsplit(") ").next().unwrap().split(' ').nth(8).unwrap().parse::<u64>().unwrap()
    };
    let before = reaped_faults();
    let steps = "child [ hold 20 sleep 400 ] child [ hold 20 ] wait sleep 400";
    let done = Launcher::new().why(true).run(&mut Program::new().command(steps)).unwrap();
    let (counted, truth) =
        (done.usage().quantity(Quantity::MinorFaults).unwrap(), reaped_faults() - before);
    assert!(counted.abs_diff(truth) < truth / 10, "{counted} of {truth}");
}
