//! Taking the terminal over, and giving it back whatever happens.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ratatui::Terminal;
use ratatui::backend::{CrosstermBackend, IntoCrossterm};
use ratatui::buffer::{Buffer, Cell};
use ratatui::crossterm::style::{ContentStyle, Print, PrintStyledContent};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute, queue};
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};

use super::view::View;
use crate::text;

/// The rows left free under the final picture, for a summary and the prompt.
const ROWS_AFTER_PICTURE: u16 = 3;

static TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal, in raw mode and on its alternate screen until this is dropped.
pub struct Screen {
    /// It is never dropped. Its destructor only shows the cursor, which `give_back` does too, and
    /// it panics if the terminal has hung up.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
}

impl Screen {
    /// Whether there is a terminal that can be drawn on and whose keys are ours.
    pub fn is_usable() -> bool {
        io::stdout().is_terminal()
            && io::stdin().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
            && job::is_in_foreground()
            && terminal::size().is_ok_and(|(columns, rows)| columns > 0 && rows > 0)
    }

    /// `None` if there is no usable terminal.
    pub fn open() -> Option<Screen> {
        if !Screen::is_usable() {
            return None;
        }
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let previous_hook = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                give_back();
                previous_hook(panic);
            }));
        });
        let out = BufWriter::with_capacity(64 * 1024, io::stdout());
        let terminal = ManuallyDrop::new(Terminal::new(CrosstermBackend::new(out)).ok()?);
        let mut screen = Screen { terminal };
        screen.take().ok().map(|()| screen)
    }

    fn take(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        TAKEN.store(true, SeqCst);
        execute!(io::stdout(), EnterAlternateScreen)?;
        self.clear()
    }

    pub(super) fn is_open(&self) -> bool {
        TAKEN.load(SeqCst)
    }

    pub(super) fn draw(&mut self, view: &mut dyn View) -> io::Result<()> {
        self.terminal.draw(|frame| view.draw(frame.area(), frame.buffer_mut())).map(drop)
    }

    /// Clears the screen, so that the next frame is drawn whole.
    pub(super) fn clear(&mut self) -> io::Result<()> {
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())
    }

    /// Does what Ctrl-Z does outside raw mode. The screen stays closed if the view ends meanwhile.
    pub(super) fn suspend(&mut self, view: &dyn View) -> io::Result<()> {
        give_back();
        job::stop();
        // After `bg` or `kill %1`, touching the terminal would stop the job again.
        while !job::is_in_foreground() {
            if view.is_over() {
                return Ok(());
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        self.take()
    }

    /// Prints the view as ordinary lines, which stay in the scrollback.
    pub(super) fn close_with_picture(self, view: &mut dyn View) -> io::Result<()> {
        if !self.is_open() {
            return Ok(());
        }
        let size = self.terminal.size()?;
        drop(self);
        // Some consoles start a new line by themselves after a full one.
        let width = size.width.saturating_sub(cfg!(windows).into());
        let area = Rect::new(0, 0, width, size.height.saturating_sub(ROWS_AFTER_PICTURE));
        let mut picture = Buffer::empty(area);
        view.draw(area, &mut picture);
        let mut out = BufWriter::new(io::stdout());
        let rows: Vec<&[Cell]> = picture.content.chunks(width.max(1).into()).map(trim).collect();
        let used = rows.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1);
        rows[..used].iter().try_for_each(|row| print(row, &mut out))?;
        out.flush()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn give_back() {
    if TAKEN.swap(false, SeqCst) {
        // Errors are ignored: each step is worth trying, and there is nowhere to report them.
        let _ = terminal::disable_raw_mode();
        let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
    }
}

fn trim(row: &[Cell]) -> &[Cell] {
    &row[..row.iter().rposition(|cell| cell.symbol() != " ").map_or(0, |last| last + 1)]
}

fn print(row: &[Cell], out: &mut impl Write) -> io::Result<()> {
    // The cells that a wide character covers hold blanks.
    let mut covered = 0;
    for run in row.chunk_by(|a, b| a.style() == b.style()) {
        let mut content = String::new();
        for cell in run {
            if covered == 0 {
                content += cell.symbol();
                covered = text::width(cell.symbol()).max(1);
            }
            covered -= 1;
        }
        let set = |colour| Some(colour).filter(|&colour| colour != Color::Reset);
        let style = Style { fg: set(run[0].fg), bg: set(run[0].bg), ..Style::new() };
        let style: ContentStyle = style.add_modifier(run[0].modifier).into_crossterm();
        queue!(out, PrintStyledContent(style.apply(content)))?;
    }
    queue!(out, Print("\n"))
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod job {
    /// A background job, such as one under `timeout`, would be stopped for touching the terminal.
    pub fn is_in_foreground() -> bool {
        // SAFETY: neither call takes a pointer or changes anything.
        unsafe { libc::tcgetpgrp(libc::STDIN_FILENO) == libc::getpgrp() }
    }

    /// Returns when the job is continued.
    pub fn stop() {
        // SAFETY: it takes no pointer, and signals only our own job, as the terminal would.
        unsafe { libc::kill(0, libc::SIGTSTP) };
    }
}

#[cfg(not(unix))]
mod job {
    pub fn is_in_foreground() -> bool {
        true
    }

    pub fn stop() {}
}
