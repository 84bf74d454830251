//! Attempts that run on the JavaScript thread.
//!
//! A service's own `fetch` does its work there anyway. Staying on that thread saves two hops for each chunk, and lets a
//! test whose `fetch` answers at once finish with no real time passing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::ThreadId;

use futures_util::future::{AbortHandle, Abortable, Aborted, LocalBoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::runtime::Handle;

use super::event::Inbox;
use super::exchange::Attempt;
use super::io_thread::{Running, run};

struct Wakeup {
    is_due: AtomicBool,
    thread: ThreadId,
    inbox: Arc<Inbox>,
}

impl Wake for Wakeup {
    /// The JavaScript thread asks whether anything is due each time that it has called in. A timer must ring.
    fn wake(self: Arc<Self>) {
        self.is_due.store(true, Ordering::SeqCst);
        if std::thread::current().id() != self.thread {
            self.inbox.ring();
        }
    }
}

pub struct LocalAttempts {
    attempts: FuturesUnordered<LocalBoxFuture<'static, Result<(), Aborted>>>,
    wakeup: Arc<Wakeup>,
    /// For its timers.
    runtime: Handle,
}

impl LocalAttempts {
    pub fn new(runtime: Handle, inbox: Arc<Inbox>) -> Self {
        let wakeup = Arc::new(Wakeup { is_due: AtomicBool::new(false), thread: std::thread::current().id(), inbox });
        Self { attempts: FuturesUnordered::new(), wakeup, runtime }
    }

    pub fn run(&mut self, attempt: Attempt) -> Running {
        let (handle, registration) = AbortHandle::new_pair();
        self.attempts.push(Abortable::new(run(attempt), registration).boxed_local());
        self.wakeup.is_due.store(true, Ordering::SeqCst);
        Running(handle)
    }

    pub fn is_due(&self) -> bool {
        self.wakeup.is_due.load(Ordering::SeqCst)
    }

    /// Takes each attempt as far as it can go.
    pub fn advance(&mut self) {
        let (_context, waker) = (self.runtime.enter(), Waker::from(self.wakeup.clone()));
        while self.wakeup.is_due.swap(false, Ordering::SeqCst) {
            while let Poll::Ready(Some(_)) = self.attempts.poll_next_unpin(&mut Context::from_waker(&waker)) {}
        }
    }
}
