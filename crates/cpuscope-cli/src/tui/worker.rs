//! A session on a thread of its own, and the model that it fills.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use anyhow::Result;
use cpuscope::Stopper;

use super::events::Waker;
use crate::sampling::{Round, Session};

/// What a view draws, built up from the rounds of a session.
pub trait Model: Send + 'static {
    fn add_round(&mut self, round: Round);
}

struct Shared<M> {
    model: Mutex<M>,
    done: AtomicBool,
}

/// The worker's end of a model. It passes rounds on without ever waiting for the view.
pub struct Poster<M: Model> {
    shared: Arc<Shared<M>>,
    waker: Waker,
    /// The rounds that came while the view had the model locked. The view locks it only to lay
    /// out a frame, and never while it writes to the terminal.
    pending: Vec<Round>,
}

impl<M: Model> Poster<M> {
    pub fn post(&mut self, round: Round) {
        self.pending.push(round);
        if let Ok(mut model) = self.shared.model.try_lock() {
            self.pending.drain(..).for_each(|round| model.add_round(round));
            drop(model);
            self.waker.wake();
        }
    }

    /// Waits for the model, and brings it up to date. Call it only once sampling has ended.
    pub fn flush(&mut self) -> MutexGuard<'_, M> {
        let mut model = self.shared.model.lock().unwrap_or_else(PoisonError::into_inner);
        self.pending.drain(..).for_each(|round| model.add_round(round));
        model
    }
}

impl<M: Model> Drop for Poster<M> {
    fn drop(&mut self) {
        drop(self.flush());
        self.shared.done.store(true, SeqCst);
        self.waker.wake();
    }
}

/// The view's end of a model. Dropping it stops the worker.
pub struct Feed<M> {
    shared: Arc<Shared<M>>,
    stopper: Stopper,
}

impl<M> Feed<M> {
    pub fn model(&self) -> MutexGuard<'_, M> {
        self.shared.model.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_done(&self) -> bool {
        self.shared.done.load(SeqCst)
    }
}

impl<M> Drop for Feed<M> {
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

pub fn spawn<M: Model, T: Send + 'static>(
    mut session: Session,
    model: M,
    waker: Waker,
    work: impl FnOnce(&mut Session, &mut Poster<M>) -> T + Send + 'static,
) -> Result<(Feed<M>, Worker<T>)> {
    let stopper = session.stopper()?;
    let shared = Arc::new(Shared { model: Mutex::new(model), done: false.into() });
    let mut poster = Poster { shared: shared.clone(), waker, pending: Vec::new() };
    let thread = std::thread::Builder::new()
        .name("sampler".into())
        .spawn(move || (work(&mut session, &mut poster), session))?;
    Ok((Feed { shared, stopper }, Worker(thread)))
}
