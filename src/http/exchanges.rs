//! The HTTP side of one coordinator's flights: each one's request, and its attempt while one runs.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use super::Error;
use super::client::Clients;
use super::download::{FileNote, Identity, KeptFiles, Naming};
use super::event::{Event, Inbox, Report, Reporter};
use super::exchange::Attempt;
use super::host::{Answer, Answerer, Question};
use super::io_thread::{Io, Running};
use super::local::LocalAttempts;
use super::network::Network;
use super::notice::Notice;
use super::pipe::Pipe;
use super::request::{Request, Sink};
use super::response::Head;
use crate::base_url::BoundHeaders;

/// What one attempt has that its request does not.
pub struct Launch {
    pub credentials: Option<Arc<BoundHeaders>>,
    /// The entry to revalidate: the caller's number for it, and the `ETag` that came with it.
    pub revalidates: Option<(u32, Box<[u8]>)>,
}

/// What is known of an attempt when it ends.
#[derive(Default)]
pub struct AttemptEnd {
    pub status: u16,
    pub etag: Option<Box<[u8]>>,
    pub answers_credentials: bool,
    pub never_left: bool,
    pub was_refused: bool,
}

/// Dropping it aborts the attempt.
#[derive(Default)]
struct Live {
    serial: u64,
    _running: Option<Running>,
    end: AttemptEnd,
    revalidates: Option<(u32, Box<[u8]>)>,
    pipe: Option<Arc<Pipe>>,
    /// Held while an open stream has no read pending.
    unread: Option<Rc<()>>,
    answerer: Option<Answerer>,
    /// While the host reads its counts.
    notice: Option<Notice>,
    upload: u64,
}

struct Exchange {
    request: Arc<Request>,
    live: Option<Box<Live>>,
}

/// Flights are known by small numbers.
pub struct Exchanges {
    io: Rc<Io>,
    local: Option<LocalAttempts>,
    by_flight: Vec<Option<Exchange>>,
    clients: Arc<Clients>,
    inbox: Arc<Inbox>,
    batch: VecDeque<Report>,
    attempts: u64,
    /// Each unread stream holds a reference to it, so the count is right however a stream ends.
    unread: Rc<()>,
    kept_files: KeptFiles,
}

impl Exchanges {
    /// Any thread may call `ring`, when there is something to [`Exchanges::collect`].
    pub fn new(io: Rc<Io>, network: Network, ring: impl Fn() + Send + Sync + 'static) -> Self {
        let (local, by_flight, batch, unread, kept_files) = Default::default();
        let (clients, inbox) = (Arc::new(Clients::new(network)), Inbox::new(ring));
        Self { io, local, by_flight, clients, inbox, batch, attempts: 0, unread, kept_files }
    }

    pub fn add(&mut self, flight: usize, request: Request) {
        if self.by_flight.len() <= flight {
            self.by_flight.resize_with(flight + 1, || None);
        }
        self.by_flight[flight] = Some(Exchange { request: Arc::new(request), live: None });
    }

    pub fn request(&self, flight: usize) -> Option<&Request> {
        Some(&self.by_flight.get(flight)?.as_ref()?.request)
    }

    fn live(&mut self, flight: usize) -> Option<&mut Live> {
        self.by_flight.get_mut(flight)?.as_mut()?.live.as_deref_mut()
    }

    pub fn start(&mut self, flight: usize, Launch { credentials, revalidates }: Launch) {
        let Some(Some(Exchange { request, .. })) = self.by_flight.get(flight) else { return };
        self.attempts += 1;
        let serial = self.attempts;
        // A download waits for the disk in any case.
        let is_local = request.host_fetch.is_some() && !matches!(request.sink, Sink::File(_));
        let attempt = Attempt {
            request: request.clone(),
            credentials,
            etag: revalidates.as_ref().map(|(_, etag)| etag.clone()),
            clients: self.clients.clone(),
            reporter: Reporter { inbox: self.inbox.clone(), flight: flight as u32, serial, is_local },
        };
        let running = if is_local { self.run_locally(attempt) } else { self.io.run(attempt) }.map_err(|error| {
            self.batch.push_back(Report { flight: flight as u32, serial, event: Event::Failed(error), answerer: None });
            self.inbox.ring();
        });
        if let Some(exchange) = &mut self.by_flight[flight] {
            exchange.live = Some(Box::new(Live { serial, _running: running.ok(), revalidates, ..Live::default() }));
        }
    }

    fn run_locally(&mut self, attempt: Attempt) -> Result<Running, Error> {
        Ok(match &mut self.local {
            Some(local) => local.run(attempt),
            none => none.insert(LocalAttempts::new(self.io.runtime()?, self.inbox.clone())).run(attempt),
        })
    }

    /// Aborts the attempt if it is still running.
    #[inline]
    pub fn end_attempt(&mut self, flight: usize) -> AttemptEnd {
        let live = self.by_flight.get_mut(flight).and_then(|exchange| exchange.as_mut()?.live.take());
        live.map(|live| live.end).unwrap_or_default()
    }

    /// Whether a download has more to resume from than when this was last asked.
    pub fn has_gained_ground(&self, flight: usize) -> bool {
        self.request(flight)
            .is_some_and(|request| matches!(&request.sink, Sink::File(file) if file.has_gained_ground()))
    }

    pub fn note_timeout(&self, flight: usize) {
        self.request(flight).inspect(|request| self.clients.note_timeout(request));
    }

    #[inline]
    pub fn remove(&mut self, flight: usize) {
        if let Some(exchange) = self.by_flight.get_mut(flight).and_then(Option::take)
            && let Sink::File(download) = &exchange.request.sink
        {
            // Freeing the blocks of a large file takes a while, and happens where it is closed.
            self.io.spawn(self.kept_files.follow(download, || download.end()));
        }
    }

    /// Makes a download keep its partial file for a later one of that identity.
    pub fn keep_partial_file(&mut self, flight: usize, scope: Rc<[u8]>, identity: Identity) {
        if let Some(Some(Exchange { request, .. })) = self.by_flight.get(flight)
            && let Sink::File(download) = &request.sink
        {
            self.kept_files.keep(download, scope, identity);
        }
    }

    pub fn erase_partial_files(&mut self, scope: &Rc<[u8]>) {
        self.kept_files.erase(scope).into_iter().for_each(|rest| self.io.run_blocking(rest));
    }

    /// Which kept files have come and gone since this was last asked.
    #[inline]
    pub fn take_file_notes(&mut self) -> Vec<FileNote> {
        self.kept_files.take_notes()
    }

    pub fn clear(&mut self) {
        (0..self.by_flight.len()).for_each(|flight| self.remove(flight));
        self.local = None;
        self.disconnect();
    }

    pub fn disconnect(&self) {
        self.clients.disconnect();
    }

    /// Whether there is something to collect for which nobody has rung.
    #[inline]
    pub fn has_local_work(&self) -> bool {
        self.local.as_ref().is_some_and(LocalAttempts::is_due)
    }

    /// Opens a batch with all that has been reported.
    pub fn collect(&mut self) {
        self.local.iter_mut().for_each(LocalAttempts::advance);
        self.inbox.take(&mut self.batch);
        // A hook can make a call mid-batch, which starts what is due; a 429 or a count must be known by then.
        let is_notice = |report: &Report| matches!(report.event, Event::Notice(_));
        if self.batch.iter().any(is_notice) {
            self.batch.make_contiguous().sort_by_key(|report| !is_notice(report));
        }
    }

    /// The batch's next event from an attempt that is still running.
    pub fn next_event(&mut self) -> Option<(usize, Event)> {
        loop {
            let Report { flight, serial, event, answerer } = self.batch.pop_front()?;
            let flight = flight as usize;
            if self.live(flight).is_some_and(|live| live.serial == serial)
                && let Some(event) = self.take_note(flight, event, answerer)
            {
                return Some((flight, event));
            }
        }
    }

    /// `None` for a question from an upload that has been started over, and for a download that must wait for its name.
    fn take_note(&mut self, flight: usize, mut event: Event, answerer: Option<Answerer>) -> Option<Event> {
        let Exchange { request, live } = self.by_flight[flight].as_mut()?;
        let live = live.as_mut()?;
        if let Sink::File(download) = &request.sink {
            self.kept_files.note_place(download);
            // The file takes its name here, so that no abort or logout can come between that and its callers' answer.
            if matches!(event, Event::Transferred { .. }) {
                match self.kept_files.follow(download, || download.commit()) {
                    Ok(Naming::Done) => {}
                    Ok(Naming::TryAgainIn(wait)) => {
                        let (inbox, flight) = (self.inbox.clone(), flight as u32);
                        let reporter = Reporter { inbox, flight, serial: live.serial, is_local: false };
                        self.io.spawn(async move {
                            tokio::time::sleep(wait).await;
                            reporter.report(event);
                        });
                        return None;
                    }
                    Err(error) => event = Event::Failed(error),
                }
            }
        }
        match &mut event {
            Event::Reply { head, .. } => live.note_head(head),
            Event::NotModified { head } => {
                live.note_head(head);
                live.end.etag = live.end.etag.take().or(live.revalidates.as_ref().map(|(_, etag)| etag.clone()));
            }
            Event::Opened { head, pipe } => {
                live.note_head(head);
                (live.pipe, live.unread) = (Some(pipe.clone()), Some(self.unread.clone()));
            }
            Event::Asked(Question::UploadChunk { upload }) if *upload < live.upload => return None,
            Event::Asked(Question::UploadChunk { upload }) => live.upload = *upload,
            Event::Failed(error) => (live.end.never_left, live.end.was_refused) = (error.never_left, error.was_refused),
            _ => {}
        }
        live.answerer = answerer.or(live.answerer.take());
        Some(event)
    }

    /// Keeps that notice for the flight's attempt, and gives the one that was kept.
    pub fn swap_notice(&mut self, flight: usize, notice: Option<Notice>) -> Option<Notice> {
        std::mem::replace(&mut self.live(flight)?.notice, notice)
    }

    /// The caller's number for the entry that the attempt revalidates.
    pub fn revalidated(&mut self, flight: usize) -> Option<u32> {
        Some(self.live(flight)?.revalidates.as_ref()?.0)
    }

    /// Whether the flight is a transfer that is still sending or saving, so that each step of it is progress.
    pub fn is_transferring(&mut self, flight: usize) -> bool {
        self.request(flight).is_some_and(|request| !matches!(request.sink, Sink::Memory(_)))
            && self.live(flight).is_some_and(|live| live.pipe.is_none())
    }

    /// All that has gathered for a stream. When that is nothing, its reader is taken to be waiting.
    pub fn read(&mut self, flight: usize) -> Option<Vec<u8>> {
        let unread = self.unread.clone();
        let live = self.live(flight)?;
        let bytes = Some(live.pipe.as_ref()?.take()).filter(|bytes| !bytes.is_empty());
        live.unread = bytes.is_some().then_some(unread);
        bytes
    }

    pub fn unread_streams(&self) -> usize {
        Rc::strong_count(&self.unread) - 1
    }

    pub fn answer(&mut self, flight: usize, answer: Answer) {
        self.live(flight).and_then(|live| live.answerer.take()).map(|answerer| answerer.send(answer));
    }
}

impl Live {
    fn note_head(&mut self, head: &mut Head) {
        (self.end.status, self.end.answers_credentials) = (head.status, head.answers_credentials);
        self.end.etag = head.etag.take();
    }
}
