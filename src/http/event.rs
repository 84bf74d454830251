//! What attempts report, and the inbox where reports gather so that one ring of the doorbell brings many.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::content::Content;
use super::error::Error;
use super::host::{Answerer, Question};
use super::notice::Notice;
use super::pipe::Pipe;
use super::response::Head;

pub enum Event {
    Notice(Notice),
    /// The status is not a success. The body follows, as a `Reply`.
    Failing,
    /// A whole reply, with the size of its decoded body and, where the sink keeps them, its bytes.
    Reply {
        head: Head,
        content: Content,
        size: usize,
        bytes: Option<Vec<u8>>,
    },
    /// The entry that the attempt offered is still good. The headers in `head` replace the stored ones.
    NotModified {
        head: Head,
    },
    /// A stream's headers are in.
    Opened {
        head: Head,
        pipe: Arc<Pipe>,
    },
    /// The pipe was empty and is no longer.
    Readable,
    Progress {
        received: u64,
        total: Option<u64>,
    },
    /// So much of the request's body has gone out.
    Sent {
        sent: u64,
        total: Option<u64>,
    },
    /// Progress that only the timeout needs to know of.
    Moved,
    /// A download has arrived, and only the disk is still at work.
    Saving,
    /// All of a transfer's body is in its pipe or its temporary file.
    Transferred {
        size: u64,
    },
    /// To be answered through [`super::Exchanges::answer`].
    Asked(Question),
    Failed(Error),
}

pub struct Report {
    pub flight: u32,
    /// Tells a report of an attempt that was stopped from one of the next, or of another flight with that id.
    pub serial: u64,
    pub event: Event,
    pub answerer: Option<Answerer>,
}

pub struct Inbox {
    reports: Mutex<Vec<Report>>,
    ring: Box<dyn Fn() + Send + Sync>,
}

impl Inbox {
    /// `ring` is called on the I/O thread, once for all that arrives until the next [`Inbox::take`].
    pub fn new(ring: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { reports: Mutex::default(), ring: Box::new(ring) })
    }

    pub fn ring(&self) {
        (self.ring)();
    }

    pub fn take(&self, into: &mut impl Extend<Report>) {
        into.extend(lock(&self.reports).drain(..));
    }
}

#[derive(Clone)]
pub struct Reporter {
    pub inbox: Arc<Inbox>,
    pub flight: u32,
    pub serial: u64,
    /// Whether the attempt runs on the thread that takes the reports, and so needs to wake nobody.
    pub is_local: bool,
}

impl Reporter {
    pub fn report(&self, event: Event) {
        self.post(event, None);
    }

    pub fn ask(&self, question: Question, answerer: Answerer) {
        self.post(Event::Asked(question), Some(answerer));
    }

    fn post(&self, event: Event, answerer: Option<Answerer>) {
        let mut reports = lock(&self.inbox.reports);
        reports.push(Report { flight: self.flight, serial: self.serial, event, answerer });
        if reports.len() == 1 && !self.is_local {
            // As a task it runs after the others that are ready, whose reports then share the ring.
            let inbox = self.inbox.clone();
            tokio::spawn(async move { inbox.ring() });
        }
    }
}

/// No lock here guards anything that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
