//! A session on a thread of its own, and the board that it fills.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use anyhow::Result;
use cpuscope::Stopper;

use super::Waker;
use crate::session::Session;

/// What a view draws, built up from news.
pub trait Board: Send + 'static {
    type News: Send;

    fn take(&mut self, news: Self::News);
}

struct Shared<B> {
    board: Mutex<B>,
    done: AtomicBool,
}

/// The worker's end: it passes news on without ever waiting for the view.
pub struct Poster<B: Board> {
    shared: Arc<Shared<B>>,
    waker: Waker,
    /// News that came while a frame was being laid out. The board is never held during output.
    held: Vec<B::News>,
}

impl<B: Board> Poster<B> {
    pub fn post(&mut self, news: B::News) {
        self.held.push(news);
        if let Ok(mut board) = self.shared.board.try_lock() {
            self.held.drain(..).for_each(|news| board.take(news));
            drop(board);
            self.waker.wake();
        }
    }
}

impl<B: Board> Drop for Poster<B> {
    fn drop(&mut self) {
        let mut board = self.shared.board.lock().unwrap_or_else(PoisonError::into_inner);
        self.held.drain(..).for_each(|news| board.take(news));
        self.shared.done.store(true, SeqCst);
        self.waker.wake();
    }
}

/// The view's end. Dropping it stops the worker.
pub struct Feed<B> {
    shared: Arc<Shared<B>>,
    stopper: Stopper,
}

impl<B> Feed<B> {
    pub fn board(&self) -> MutexGuard<'_, B> {
        self.shared.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_done(&self) -> bool {
        self.shared.done.load(SeqCst)
    }
}

impl<B> Drop for Feed<B> {
    fn drop(&mut self) {
        self.stopper.stop();
    }
}

/// Keeps the session, and so its signal handlers, until the terminal has been given back.
pub struct Worker<T>(JoinHandle<(T, Session)>);

impl<T> Worker<T> {
    /// Waits for the work to end, which it does once its feed is dropped.
    pub fn join(self) -> (T, Session) {
        self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

pub fn spawn<B: Board, T: Send + 'static>(
    mut session: Session,
    board: B,
    waker: Waker,
    work: impl FnOnce(&mut Session, &mut Poster<B>) -> T + Send + 'static,
) -> Result<(Feed<B>, Worker<T>)> {
    let stopper = session.sampler.stopper()?;
    let shared = Arc::new(Shared { board: Mutex::new(board), done: false.into() });
    let mut poster = Poster { shared: shared.clone(), waker, held: Vec::new() };
    let thread = std::thread::Builder::new()
        .name("sampler".into())
        .spawn(move || (work(&mut session, &mut poster), session))?;
    Ok((Feed { shared, stopper }, Worker(thread)))
}
