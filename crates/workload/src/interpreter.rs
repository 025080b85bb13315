//! Carrying out steps.

use crate::step::{self, Block, Step};
use crate::{Report, burn, os};
use std::ffi::OsString;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{hint, io};

pub(crate) const FAILED: i32 = 99;
/// Small, so that thousands of threads fit a 32-bit address space.
const STACK_BYTES: usize = 256 << 10;

static LIMIT_MS: AtomicU64 = AtomicU64::new(120_000);

pub(crate) fn limit() -> Duration {
    Duration::from_millis(LIMIT_MS.load(Relaxed))
}

pub(crate) fn run_process(words: &[OsString]) -> ! {
    run_block_as_process(&or_fail(Block::parse(words).map_err(io::Error::other)))
}

pub(crate) fn run_block_as_process(block: &Block) -> ! {
    os::end_after(limit());
    or_fail(Interpreter::default().run(block));
    os::exit(0)
}

pub(crate) fn or_fail<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("workload: {error}");
        os::exit(FAILED)
    })
}

/// One thread's state.
#[derive(Default)]
struct Interpreter {
    threads: Vec<JoinHandle<()>>,
    children: Vec<os::Child>,
}

impl Interpreter {
    fn run(&mut self, block: &Block) -> io::Result<()> {
        block.steps.iter().try_for_each(|step| self.step(step))
    }

    fn step(&mut self, step: &Step) -> io::Result<()> {
        match step {
            Step::Burn(time) => burn::in_user_mode(*time),
            Step::BurnKernel(time) => burn::in_the_kernel(*time)?,
            Step::Spin(time) => burn::spin_until(os::monotonic() + *time),
            Step::Sleep(time) => thread::sleep(*time),
            Step::Duty { percent, period, length } => {
                os::print(&burn::duty_cycle(*percent, *period, *length))?;
            }
            Step::Hold { megabytes } => _ = hint::black_box(vec![1_u8; megabytes << 20].leak()),
            Step::Report => os::print(&Report::own().line("report"))?,
            Step::Obey => self.obey()?,
            Step::Repeat(times, block) => (0..*times).try_for_each(|_| self.run(block))?,
            Step::Thread(name, block) => self.start_thread(name.clone(), block.clone())?,
            Step::Join => self.threads.drain(..).for_each(|thread| _ = thread.join()),
            Step::Child(block) => self.children.push(os::start_child(block)?),
            Step::Wait => self.children.drain(..).try_for_each(os::wait)?,
            Step::Orphan { block, new_session } => os::start_orphan(block, *new_session)?,
            Step::Name(name) => os::name_thread(name)?,
            Step::Pin(cpu) => os::pin(*cpu)?,
            Step::Exit(code) => os::exit(*code),
            Step::ExitThread => os::exit_thread()?,
            Step::Limit(time) => {
                LIMIT_MS.store(time.as_millis() as u64, Relaxed);
                os::end_after(*time);
            }
            Step::IgnoreSigchld => os::disown_children(true)?,
            Step::NoChildWait => os::disown_children(false)?,
            Step::User(id) => os::become_user(*id)?,
            Step::Private => os::become_private()?,
            Step::Refuse(call) => os::refuse(call)?,
            Step::Exec(command) => os::exec(&command[0], &command[1..])?,
            #[cfg(target_os = "linux")]
            Step::Linux(step) => os::take_linux_step(step, &mut self.children)?,
        }
        Ok(())
    }

    fn start_thread(&mut self, name: Vec<u8>, block: Block) -> io::Result<()> {
        let body = move || {
            or_fail(os::name_thread(&name).and_then(|()| Interpreter::default().run(&block)));
        };
        self.threads.push(thread::Builder::new().stack_size(STACK_BYTES).spawn(body)?);
        Ok(())
    }

    fn obey(&mut self) -> io::Result<()> {
        loop {
            os::print(&Report::own().line("done"))?;
            let mut line = String::new();
            if io::stdin().read_line(&mut line)? == 0 {
                os::exit(0);
            }
            self.run(&Block::parse(&step::split(&line)).map_err(io::Error::other)?)?;
        }
    }
}
