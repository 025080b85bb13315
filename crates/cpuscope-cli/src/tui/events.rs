//! The loop of the main thread, which redraws a view when a key is pressed or a reading arrives.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::screen::Screen;
use super::view::View;

/// Readings that come faster than this share a frame.
const FRAME: Duration = Duration::from_millis(80);
/// Some consoles do not report a resize, so the screen is checked this often.
const LONGEST_WITHOUT_FRAME: Duration = Duration::from_secs(1);

enum Wake {
    Terminal(io::Result<Event>),
    Readings,
}

/// Tells the main thread that there is something new to draw. It never blocks.
#[derive(Clone)]
pub struct Waker(SyncSender<Wake>);

impl Waker {
    pub(super) fn wake(&self) {
        // If the queue is full, the main thread is about to wake anyway.
        let _ = self.0.try_send(Wake::Readings);
    }
}

/// Keys, resizes and notices of new readings, in one queue.
pub struct Events {
    waker: Waker,
    queue: Receiver<Wake>,
}

impl Default for Events {
    fn default() -> Events {
        let (sender, queue) = sync_channel(64);
        Events { waker: Waker(sender), queue }
    }
}

impl Events {
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Shows `view` until the user leaves it or it is over, and then restores the terminal.
    pub fn show(self, view: &mut dyn View, mut screen: Screen) -> io::Result<()> {
        let sender = self.waker.0.clone();
        let (resume, resumed) = sync_channel(1);
        std::thread::Builder::new().name("keys".into()).spawn(move || {
            loop {
                let event = event::read();
                // After Ctrl-Z the terminal belongs to the shell, and a read from the background
                // would stop the job. So this thread waits until the view is resumed.
                let waits = matches!(&event, Ok(Event::Key(key)) if suspends(*key));
                if sender.send(Wake::Terminal(event)).is_err() {
                    break;
                }
                if waits && resumed.recv().is_err() {
                    break;
                }
            }
        })?;

        // A panic on any thread closes the screen.
        while screen.is_open() && !view.is_over() {
            screen.draw(view)?;
            let drawn = Instant::now();
            let mut next_frame_after = LONGEST_WITHOUT_FRAME;
            while let Ok(wake) =
                self.queue.recv_timeout(next_frame_after.saturating_sub(drawn.elapsed()))
            {
                match wake {
                    Wake::Readings => next_frame_after = next_frame_after.min(FRAME),
                    Wake::Terminal(event) => {
                        match event? {
                            Event::Key(key) if suspends(key) => {
                                screen.suspend(view)?;
                                if screen.is_open() {
                                    let _ = resume.send(());
                                }
                            }
                            Event::Key(key) if !press(key, view, &mut screen)? => return Ok(()),
                            _ => {}
                        }
                        next_frame_after = Duration::ZERO;
                    }
                }
            }
        }
        view.conclude();
        screen.close_with_picture(view)
    }
}

fn suspends(key: KeyEvent) -> bool {
    cfg!(unix) && key.code == KeyCode::Char('z') && key.modifiers == KeyModifiers::CONTROL
}

/// Returns false to leave the view.
fn press(key: KeyEvent, view: &mut dyn View, screen: &mut Screen) -> io::Result<bool> {
    // Windows reports releases too, and AltGr as Ctrl with Alt.
    let control = key.modifiers.difference(KeyModifiers::SHIFT) == KeyModifiers::CONTROL;
    match key.code {
        _ if key.kind == KeyEventKind::Release => Ok(true),
        KeyCode::Char('c') if control => Ok(false),
        KeyCode::Char('h') if control => Ok(view.press(KeyCode::Backspace)),
        KeyCode::Char('l') if control => screen.clear().map(|()| true),
        _ if control => Ok(true),
        code => Ok(view.press(code)),
    }
}
