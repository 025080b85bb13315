//! `cpuscope serve`: a Prometheus endpoint.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use cpuscope::By;

use crate::args::{Detail, Reach, Targets, values};
use crate::failure::{DENIED, FAILED, Failure};
use crate::messages::say;
use crate::sampling::{Next, OnFailure, Opened, Round};
use crate::serve::{ClientLimits, Metrics, Server, TargetMetrics, exit_on_signals};

const EXAMPLES: &str = "\
Metrics are at /metrics, and /healthz tells whether sampling goes on. Targets are always followed:
one that is not running has cpuscope_target_up 0 until it is.

Examples:
  cpuscope serve nginx postgres --tree                 with their short-lived workers
  cpuscope serve --unit app --why                      with what its threads wait for
  cpuscope serve buildd --tree --by program            with a series for each program
  cpuscope serve --unit nginx --listen 0.0.0.0:9656    for anyone who can reach this host";

/// How often the metrics are brought up to date once there is nothing left to sample.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);

/// Serve metrics to Prometheus
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("by", |by| by.value_parser(by_parser()).help("Add a series for each program")))]
pub struct Args {
    /// An IP address and a port, or just a port on loopback; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9656", value_parser = address)]
    listen: SocketAddr,

    /// The time between readings
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = values::interval, allow_hyphen_values = true)]
    interval: Duration,

    #[command(flatten)]
    targets: Targets,

    /// Include descendants: short-lived, reaped and orphaned ones too
    #[arg(long, help_heading = "Targets")]
    tree: bool,

    #[command(flatten)]
    detail: Detail,
}

/// Only programs are offered, since series for each process or thread would grow without bound.
fn by_parser() -> impl TypedValueParser<Value = By> {
    PossibleValuesParser::new([By::Program, By::None].map(By::name)).try_map(|name| name.parse())
}

/// A port alone, or with `localhost`, means loopback. Any other address must be given in full.
fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse()).map_err(|_| {
        "write it like 9656, 127.0.0.1:9656 or [::1]:9656, or 0.0.0.0:9656 for every interface"
            .into()
    })
}

pub fn run(args: Args) -> Result<ExitCode> {
    let targets = args.targets.list()?;
    let listener = listen(args.listen)?;
    let bound = listener.local_addr()?;
    let opened = Opened::new(&targets, Reach { follow: true, tree: args.tree }, args.detail);
    opened.say_problems();
    // Nobody reads a service's messages, so it must not start with a target missing for good.
    if !opened.failures.is_empty() {
        return Ok(opened.status().into());
    }
    let metrics = TargetMetrics::of_each(&opened, args.interval);
    let metrics = Metrics::new(metrics, args.interval, Instant::now());
    let mut session = opened.start(args.interval)?;
    exit_on_signals();
    let server = Server::start(listener, ClientLimits::default(), metrics.responder())
        .context("cannot start the server")?;

    say(format_args!("serving http://{bound}/metrics"));
    if !bound.ip().is_loopback() {
        say("there is no authentication or TLS: whoever can reach that address can read it");
    }
    let publish = |round: Round| {
        metrics.add_round(&round).into_iter().for_each(say);
        if !server.is_running() {
            bail!("the server has stopped unexpectedly");
        }
        Ok(Next::Continue)
    };
    session.run(OnFailure::RetryForever, publish)?;
    // Every target was a PID, and has exited. We stay to report that they are down. The empty
    // rounds let their peaks expire, and show that we have not stalled.
    drop(session);
    loop {
        std::thread::sleep(IDLE_INTERVAL);
        publish(Round::new(Instant::now(), Vec::new()))?;
    }
}

fn listen(address: SocketAddr) -> Result<TcpListener, Failure> {
    TcpListener::bind(address).map_err(|error| {
        let (status, cause) = match error.kind() {
            io::ErrorKind::AddrInUse => (FAILED, "the port is in use".into()),
            io::ErrorKind::AddrNotAvailable => (FAILED, "this host has no such address".into()),
            io::ErrorKind::PermissionDenied => (DENIED, "this user may not use the port".into()),
            _ => (FAILED, error.to_string()),
        };
        Failure::new(
            status,
            format!("cannot listen on {address}: {cause}; choose another with --listen"),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::address;

    #[test]
    fn only_a_full_address_leaves_loopback() {
        for (text, meant) in [
            ("80", "127.0.0.1:80"),
            ("localhost:80", "127.0.0.1:80"),
            ("[::1]:80", "[::1]:80"),
            ("0.0.0.0:80", "0.0.0.0:80"),
        ] {
            assert_eq!(address(text).unwrap().to_string(), meant);
        }
        for text in [":80", "", "65536", "127.0.0.1", "host:80", "localhost:127.0.0.1:80"] {
            assert!(address(text).is_err(), "{text}");
        }
    }
}
