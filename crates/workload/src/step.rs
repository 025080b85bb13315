//! The steps of a load, and how they are written.

use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Burn(Duration),
    BurnKernel(Duration),
    Spin(Duration),
    Sleep(Duration),
    Duty {
        percent: f64,
        period: Duration,
        length: Duration,
    },
    Hold {
        megabytes: usize,
    },
    Report,
    Obey,
    Repeat(u32, Block),
    Thread(Vec<u8>, Block),
    Join,
    Child(Block),
    Wait,
    Orphan {
        block: Block,
        new_session: bool,
    },
    Name(Vec<u8>),
    Pin(usize),
    Exit(i32),
    ExitThread,
    Limit(Duration),
    IgnoreSigchld,
    NoChildWait,
    User(u32),
    Private,
    Refuse(String),
    Exec(Vec<OsString>),
    #[cfg(target_os = "linux")]
    Linux(LinuxStep),
}

/// The ways to start, adopt and end processes that only Linux's tests need.
#[cfg(target_os = "linux")]
#[derive(Clone, Debug)]
pub(crate) enum LinuxStep {
    Spawn(Block),
    Vfork { burn: Duration, block: Block },
    CloneWithSignal(i32, Block),
    Sibling(Block),
    PidNamespace(Block),
    Sandbox(Block),
    Reexec { file_name: String, block: Block },
    Setsid,
    Nice(i32),
    Subreaper,
    HeedSigchld,
    Kill,
    WaitAll,
}

/// Steps, and the words that they were parsed from. A child that is not forked gets the words as
/// its arguments.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub steps: Vec<Step>,
    #[cfg_attr(all(unix, not(target_os = "linux")), allow(dead_code))]
    pub words: Vec<OsString>,
}

impl Block {
    pub fn parse(words: &[OsString]) -> Result<Block, String> {
        let mut rest = Words(words);
        let mut steps = Vec::new();
        while !rest.0.is_empty() {
            steps.push(rest.step()?);
        }
        Ok(Block { steps, words: words.to_vec() })
    }
}

struct Words<'a>(&'a [OsString]);

impl Words<'_> {
    fn step(&mut self) -> Result<Step, String> {
        Ok(match self.word()?.as_str() {
            "burn" => Step::Burn(self.time()?),
            "burn-kernel" => Step::BurnKernel(self.time()?),
            "spin" => Step::Spin(self.time()?),
            "sleep" => Step::Sleep(self.time()?),
            "duty" => {
                Step::Duty { percent: self.number()?, period: self.time()?, length: self.time()? }
            }
            "hold" => Step::Hold { megabytes: self.number()? },
            "report" => Step::Report,
            "obey" => Step::Obey,
            "repeat" => Step::Repeat(self.number()?, self.block()?),
            "thread" => Step::Thread(unescape(&self.word()?)?, self.block()?),
            "join" => Step::Join,
            "child" => Step::Child(self.block()?),
            "wait" => Step::Wait,
            "orphan" => Step::Orphan { block: self.block()?, new_session: false },
            "daemon" => Step::Orphan { block: self.block()?, new_session: true },
            "name" => Step::Name(unescape(&self.word()?)?),
            "pin" => Step::Pin(self.number()?),
            "exit" => Step::Exit(self.number()?),
            "exit-thread" => Step::ExitThread,
            "limit" => Step::Limit(self.time()?),
            "ignore-sigchld" => Step::IgnoreSigchld,
            "no-child-wait" => Step::NoChildWait,
            "user" => Step::User(self.number()?),
            "private" => Step::Private,
            "refuse" => Step::Refuse(self.word()?),
            "exec" if !self.0.is_empty() => Step::Exec(std::mem::take(&mut self.0).to_vec()),
            #[cfg(target_os = "linux")]
            other => Step::Linux(self.linux_step(other)?),
            #[cfg(not(target_os = "linux"))]
            other => return Err(not_a_step(other)),
        })
    }

    #[cfg(target_os = "linux")]
    fn linux_step(&mut self, word: &str) -> Result<LinuxStep, String> {
        Ok(match word {
            "spawn" => LinuxStep::Spawn(self.block()?),
            "vfork" => LinuxStep::Vfork { burn: self.time()?, block: self.block()? },
            "clone" => LinuxStep::CloneWithSignal(self.number()?, self.block()?),
            "sibling" => LinuxStep::Sibling(self.block()?),
            "pid-namespace" => LinuxStep::PidNamespace(self.block()?),
            "sandbox" => LinuxStep::Sandbox(self.block()?),
            "reexec" => LinuxStep::Reexec { file_name: self.word()?, block: self.block()? },
            "nice" => LinuxStep::Nice(self.number()?),
            "setsid" => LinuxStep::Setsid,
            "subreaper" => LinuxStep::Subreaper,
            "heed-sigchld" => LinuxStep::HeedSigchld,
            "kill" => LinuxStep::Kill,
            "wait-all" => LinuxStep::WaitAll,
            other => return Err(not_a_step(other)),
        })
    }

    fn word(&mut self) -> Result<String, String> {
        let (first, rest) = self.0.split_first().ok_or("the last step lacks a value")?;
        self.0 = rest;
        Ok(first.to_string_lossy().into_owned())
    }

    fn number<T: FromStr>(&mut self) -> Result<T, String> {
        let word = self.word()?;
        word.parse().map_err(|_| format!("{word:?} is not a number"))
    }

    fn time(&mut self) -> Result<Duration, String> {
        Duration::try_from_secs_f64(self.number::<f64>()? / 1e3).map_err(|error| error.to_string())
    }

    fn block(&mut self) -> Result<Block, String> {
        if self.word()? != "[" {
            return Err("expected [ as a word of its own".into());
        }
        let mut depth = 1;
        let end = self.0.iter().position(|word| {
            if word == "[" {
                depth += 1;
            } else if word == "]" {
                depth -= 1;
            }
            depth == 0
        });
        let (inside, rest) = self.0.split_at(end.ok_or("a [ has no ]")?);
        self.0 = &rest[1..];
        Block::parse(inside)
    }
}

fn not_a_step(word: &str) -> String {
    format!("{word:?} is not a step on this OS; see workload/src/main.rs")
}

/// Any bytes as one NAME word.
pub fn escape(name: impl AsRef<[u8]>) -> String {
    name.as_ref().iter().map(|byte| format!("%{byte:02X}")).collect()
}

fn unescape(word: &str) -> Result<Vec<u8>, String> {
    let mut parts = word.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let byte = part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.ok_or_else(|| format!("a % in {word:?} lacks its two hex digits"))?);
        bytes.extend(&part.as_bytes()[2..]);
    }
    Ok(bytes)
}

pub(crate) fn split(steps: &str) -> Vec<OsString> {
    steps.split_whitespace().map(OsString::from).collect()
}
