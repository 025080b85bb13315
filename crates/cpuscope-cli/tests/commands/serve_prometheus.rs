//! `cpuscope serve` with a real Prometheus, all on loopback.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::support::serve::{Serve, body, exchange};
use crate::support::{App, Background, cpuscope, outcome, until_some};
use serde_json::Value;
use workload::Load;

const CONTRIB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../contrib");
const RANGE: Duration = Duration::from_secs(8);

struct Prometheus {
    address: SocketAddr,
    _process: Background,
}

impl Prometheus {
    /// With the example configuration and rules, but our targets and faster scrapes.
    fn start(folder: &Path, targets: [SocketAddr; 2]) -> Prometheus {
        let mut config = std::fs::read_to_string(format!("{CONTRIB}/prometheus.yml")).unwrap();
        for (example, ours) in [
            ("[\"127.0.0.1:9656\"]", format!("{:?}", targets.map(|target| target.to_string()))),
            ("scrape_interval: 15s", "scrape_interval: 250ms".into()),
        ] {
            assert!(config.contains(example));
            config = config.replace(example, &ours);
        }
        std::fs::write(folder.join("prometheus.yml"), config).unwrap();
        std::fs::copy(format!("{CONTRIB}/alerts.yml"), folder.join("alerts.yml")).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut process = Background::start(Command::new("prometheus").current_dir(folder).args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address={address}"),
        ]));
        process.says("Server is ready");
        until_some("Prometheus listens", || TcpStream::connect(address).ok());
        Prometheus { address, _process: process }
    }

    fn query(&self, query: &str, at: SystemTime) -> Option<f64> {
        let query: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let time = at.duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
        let request = format!("GET /api/v1/query?query={query}&time={time:.3} HTTP/1.0\r\n\r\n");
        let answer: Value =
            serde_json::from_str(body(&exchange(self.address, request.as_bytes()))).unwrap();
        assert_eq!(answer["status"], "success", "{answer}");
        answer["data"]["result"][0]["value"][1].as_str().map(|value| value.parse().unwrap())
    }
}

#[test]
#[ignore = "needs prometheus"]
fn rate_matches_the_cpu_time_of_the_loads_on_two_servers() {
    let apps = [App::new(), App::new()];
    let mut loads = apps.each_ref().map(App::start);
    let servers = apps.each_ref().map(|app| Serve::start(&app.name));
    let addresses = servers.each_ref().map(|server| server.address);
    let prometheus = Prometheus::start(apps[0].folder.path(), addresses);
    let scraped_since = |time: SystemTime| {
        let seconds = time.duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
        let query = format!("count(timestamp(cpuscope_target_up) > {seconds})");
        until_some("both have been scraped", || {
            prometheus.query(&query, SystemTime::now()).filter(|&count| count == 2.0)
        });
    };
    // `rate` extrapolates at the ends of its range, so the loads are idle there.
    scraped_since(SystemTime::now());
    let start = SystemTime::now();
    scraped_since(start);
    let before = loads.each_mut().map(Load::report);
    loads[0].send("burn 1000 burn-kernel 200");
    loads[1].send("burn 400");
    let after = loads.each_mut().map(Load::done);
    scraped_since(SystemTime::now() + Duration::from_millis(500));
    let end = SystemTime::now().max(start + RANGE);
    scraped_since(end);

    let range = end.duration_since(start).unwrap();
    for index in 0..2 {
        let (target, instance) = (&apps[index].name, addresses[index]);
        let series =
            format!("cpuscope_cpu_seconds_total{{target='{target}',instance='{instance}'}}");
        let query = format!("sum(rate({series}[{}ms]))", range.as_millis());
        let rate = prometheus.query(&query, end).unwrap();
        let truth = (after[index].cpu - before[index].cpu).div_duration_f64(range);
        // Extrapolation can add up to a scrape interval at each end.
        assert!((0.99..1.08).contains(&(rate / truth)), "{rate} against {truth}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_every_metric_with_awkward_names() {
    let mut load = Load::start();
    let mut command = cpuscope("serve --listen 0 --interval 50ms --tree --by program --why");
    let serve = Serve::spawn(command.arg(load.pid().to_string()).args(["a\n\"{", "a\\n\"{"]));
    let name = workload::escape(b"\"} 1\n# EOF\\\xff");
    load.run(&format!("child [ name {name} burn 100 sleep 50000 ]"));
    let page =
        serve.until("the child", |page| page.0.contains("EOF") && page.0.contains("proportional"));
    assert_eq!(page.0.matches("# TYPE").count(), 17, "{}", page.0);

    let mut series: Vec<_> = page.0.lines().filter_map(|line| line.rsplit_once("} ")).collect();
    series.sort_unstable();
    assert!(series.windows(2).all(|pair| pair[0].0 != pair[1].0), "{}", page.0);

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &page.0).unwrap();
    let mut check = Command::new("promtool");
    check.args(["check", "metrics"]).stdin(Stdio::from(file.reopen().unwrap()));
    assert_eq!(outcome(&mut check), (0, String::new(), String::new()));
}
