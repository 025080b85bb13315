//! A tmux server of the test's own, with one shell script in it.

use std::path::PathBuf;
use std::process::Command;

use super::{CPUSCOPE, until};

const CAPTURE: [&str; 4] = ["capture-pane", "-pJ", "-S", "-20"];

pub struct Pane {
    directory: tempfile::TempDir,
}

impl Pane {
    /// Runs `command`, in which `$cpuscope` is the binary, and then reports on the terminal.
    pub fn start(columns: u16, rows: u16, command: &str) -> Pane {
        let pane = Pane { directory: tempfile::tempdir().unwrap() };
        let script = format!(
            "unset NO_COLOR; export LC_ALL=C.UTF-8 cpuscope='{CPUSCOPE}'; cd '{}'; before=$(stty -g)\n\
             {command}\n\
             status=$?; [ \"$(stty -g)\" = \"$before\" ] && modes=kept || modes=changed\n\
             echo \"status $status, modes $modes\"; exec sleep 90\n",
            pane.directory.path().display(),
        );
        std::fs::write(pane.file("script"), script).unwrap();
        let (columns, rows) = (columns.to_string(), rows.to_string());
        let script = pane.file("script");
        pane.tmux(&["new", "-d", "-x", &columns, "-y", &rows, "sh", script.to_str().unwrap()]);
        pane
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.file("socket"));
        command
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        let output = self.command().args(arguments).output().expect("tmux is installed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys", "--"], keys].concat());
    }

    /// The screen and its scrollback, once they satisfy `wanted`.
    #[track_caller]
    pub fn until(&self, wanted: impl Fn(&str) -> bool) -> String {
        let mut screen = String::new();
        until("the screen is as wanted", || {
            screen = self.tmux(&CAPTURE);
            wanted(&screen)
        });
        screen
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        self.until(|screen| screen.contains(text))
    }

    /// Waits for the command to end with `status` and the terminal to be as it was before.
    #[track_caller]
    pub fn ends(&self, status: u8) -> String {
        let screen = self.shows(", modes ");
        assert!(screen.contains(&format!("status {status}, modes kept")), "{screen}");
        assert_eq!(self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
        screen
    }

    /// The lines of the file `recording`, once there are at least `least`.
    pub fn recording(&self, least: usize) -> Vec<serde_json::Value> {
        let read = || std::fs::read_to_string(self.file("recording")).unwrap_or_default();
        self.until(|_| read().matches('\n').count() >= least);
        let text = read();
        let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Signals the process whose PID the command wrote to the file `pid`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} $(cat '{}')", self.file("pid").display());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

impl Drop for Pane {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = self.command().args(CAPTURE).output().map(|output| output.stdout);
            eprintln!("the screen was:\n{}", String::from_utf8_lossy(&screen.unwrap_or_default()));
        }
        let _ = self.command().arg("kill-server").output();
    }
}
