//! Headless Chromium, driven through the DevTools protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use resvg::tiny_skia::Pixmap;
use serde_json::{Value, json};

use super::until;

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --window-size=1200,1000";

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    events: Vec<Value>,
    session: Option<Value>,
    calls: u64,
    _profile: tempfile::TempDir,
}

impl Browser {
    /// Starts `$CHROMIUM`, or `chromium`, with one blank page.
    pub fn start() -> Browser {
        let profile = tempfile::tempdir().unwrap();
        // Chromium will not start as root with its sandbox on.
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        let sandbox: &[&str] = if is_root { &["--no-sandbox"] } else { &[] };
        // Chromium speaks the protocol on descriptors 3 and 4.
        let mut child = Command::new("sh")
            .args([
                "-c",
                r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#,
                "sh",
            ])
            .args(FLAGS.split_whitespace())
            .args(sandbox)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, messages) = channel();
        let replies = BufReader::new(child.stdout.take().unwrap()).split(0).map_while(Result::ok);
        std::thread::spawn(move || {
            for bytes in replies {
                if sender.send(serde_json::from_slice::<Value>(&bytes).unwrap()).is_err() {
                    break;
                }
            }
        });
        let mut browser = Browser {
            child,
            messages,
            events: Vec::new(),
            session: None,
            calls: 0,
            _profile: profile,
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        );
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_mut().unwrap(), "{request}\0").expect("is Chromium installed?");
        loop {
            let message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].clone();
            }
            self.events.push(message);
        }
    }

    fn receive(&self) -> Value {
        self.messages
            .recv_timeout(Duration::from_secs(120))
            .expect("no answer: is Chromium installed?")
    }

    pub fn open(&mut self, page: &Path) {
        self.settle();
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            self.events.push(self.receive());
        }
    }

    /// The value of an expression, once the page has been drawn.
    pub fn eval(&mut self, code: &str) -> Value {
        let expression = format!(
            "new Promise(go => requestAnimationFrame(() => setTimeout(go))).then(() => ({code}))"
        );
        let reply = self.call(
            "Runtime.evaluate",
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true}),
        );
        assert!(reply["exceptionDetails"].is_null(), "{code}: {reply}");
        reply["result"]["value"].clone()
    }

    /// For changes that reach the page in their own time.
    pub fn wait_until(&mut self, condition: &str) {
        until(condition, || self.eval(condition) == true);
    }

    /// Waits until the page has been drawn, and its events have arrived.
    fn settle(&mut self) {
        self.eval("0");
    }

    /// The place in the window that is halfway down an element, `across` (0 to 1) of the way along it.
    pub fn place(&mut self, selector: &str, across: f64) -> [f64; 2] {
        let place = self.eval(&format!(
            "(box => [box.x + box.width * {across}, box.y + box.height / 2])(document.querySelector('{selector}').getBoundingClientRect())"
        ));
        serde_json::from_value(place).unwrap()
    }

    pub fn mouse(&mut self, kind: &str, selector: &str, across: f64, clicks: u32) {
        let place = self.place(selector, across);
        self.mouse_at(kind, place, clicks);
    }

    /// With no `clicks`, no button is down.
    pub fn mouse_at(&mut self, kind: &str, place: [f64; 2], clicks: u32) {
        let button = if clicks > 0 { "left" } else { "none" };
        let event = json!({"type": kind, "x": place[0], "y": place[1], "button": button, "clickCount": clicks});
        self.call("Input.dispatchMouseEvent", event);
    }

    pub fn click(&mut self, selector: &str, clicks: u32) {
        self.mouse("mousePressed", selector, 0.5, clicks);
        self.mouse("mouseReleased", selector, 0.5, clicks);
    }

    /// Presses keys, named as in `KeyboardEvent.key` and separated by spaces.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            // The browser's own actions, such as pressing a button, go by the code and the text.
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                _ => (0, ""),
            };
            for kind in ["keyDown", "keyUp"] {
                let event =
                    json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    /// Presses Tab until the element with this id has the focus.
    pub fn tab_to(&mut self, id: &str) {
        for _ in 0..40 {
            self.press("Tab");
            if self.eval("document.activeElement.id") == id {
                return;
            }
        }
        panic!("Tab never reaches {id}");
    }

    pub fn resize(&mut self, width: u32, height: u32, is_phone: bool) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": is_phone});
        self.call("Emulation.setDeviceMetricsOverride", size);
        self.call("Emulation.setTouchEmulationEnabled", json!({"enabled": is_phone}));
    }

    /// Puts a finger down, moves it in a straight line, and lifts it.
    pub fn swipe(&mut self, from: [f64; 2], to: [f64; 2]) {
        let mut touch = |kind: &str, points: Value| {
            self.call("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}));
        };
        touch("touchStart", json!([{"x": from[0], "y": from[1]}]));
        for share in [0.25, 0.5, 0.75, 1.0] {
            let [x, y] = [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis]));
            touch("touchMove", json!([{"x": x, "y": y}]));
        }
        touch("touchEnd", json!([]));
    }

    /// Saves the page as a PDF with the default settings, and gives its first sheet as a picture.
    pub fn print(&mut self) -> Pixmap {
        let pdf = self.call("Page.printToPDF", json!({}));
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("pdf"), pdf["data"].as_str().unwrap()).unwrap();
        let convert = "base64 -d <pdf | pdftoppm -png -r 96 -singlefile - sheet";
        let status = Command::new("sh").args(["-c", convert]).current_dir(&folder).status();
        assert!(status.unwrap().success(), "is pdftoppm installed?");
        Pixmap::load_png(folder.path().join("sheet.png")).unwrap()
    }

    pub fn text(&mut self, selector: &str) -> String {
        let text = self.eval(&format!(
            "(e => e.checkVisibility() ? e.innerText : '')(document.querySelector('{selector}'))"
        ));
        text.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Console messages, exceptions, dialogs, and requests for anything but the page, since it was opened.
    pub fn complaints(&mut self) -> Vec<Value> {
        self.settle();
        let is_complaint = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Runtime.consoleAPICalled"
            | "Runtime.exceptionThrown"
            | "Log.entryAdded"
            | "Page.javascriptDialogOpening" => true,
            "Network.requestWillBeSent" => {
                let url = &event["params"]["request"]["url"];
                let is_the_page = url.as_str().unwrap().starts_with("file:")
                    && event["params"]["type"] == "Document";
                !is_the_page && url != "data:,"
            }
            _ => false,
        };
        self.events.iter().filter(is_complaint).cloned().collect()
    }
}

impl Drop for Browser {
    /// Chromium exits when its pipe closes.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        for _ in 0..100 {
            if !matches!(self.child.try_wait(), Ok(None)) {
                return;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
