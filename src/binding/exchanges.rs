//! The HTTP side of each flight: its request, and its attempt on the I/O thread while one runs.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use super::host::Host;
use crate::engine::{FlightId, Start};
use crate::http::{Answerer, Attempt, Clients, Event, Inbox, Network, Pipe, Report, Reporter, Request, Running, Sink};

struct Exchange {
    request: Arc<Request>,
    live: Option<Box<Live>>,
}

/// What is known of the running attempt. Dropping it aborts the attempt.
#[derive(Default)]
pub struct Live {
    serial: u64,
    _running: Option<Running>,
    pub etag: Option<Box<[u8]>>,
    pub answers_credentials: bool,
    pub pipe: Option<Arc<Pipe>>,
    /// Held while an open stream has no read pending.
    pub unattended: Option<Rc<()>>,
    pub answerer: Option<Answerer>,
    pub upload: u64,
}

pub struct Exchanges {
    host: Rc<Host>,
    handle: u32,
    by_flight: Vec<Option<Exchange>>,
    clients: Arc<Clients>,
    inbox: Arc<Inbox>,
    batch: VecDeque<Report>,
    attempts: u64,
    /// Its count of references is the count of unattended streams, which no way out can then get wrong.
    pub unattended: Rc<()>,
}

impl Exchanges {
    pub fn new(host: Rc<Host>, handle: u32, network: Network) -> Self {
        Self {
            inbox: Inbox::new(host.ringer(handle)),
            host,
            handle,
            by_flight: Vec::new(),
            clients: Arc::new(Clients::new(network)),
            batch: VecDeque::new(),
            attempts: 0,
            unattended: Rc::default(),
        }
    }

    pub fn add(&mut self, flight: FlightId, request: Request) {
        let index = flight.0 as usize;
        if self.by_flight.len() <= index {
            self.by_flight.resize_with(index + 1, || None);
        }
        self.by_flight[index] = Some(Exchange { request: Arc::new(request), live: None });
    }

    pub fn request(&self, flight: FlightId) -> Option<&Request> {
        Some(&self.by_flight.get(flight.0 as usize)?.as_ref()?.request)
    }

    pub fn has(&self, flight: FlightId) -> bool {
        self.request(flight).is_some()
    }

    fn exchange(&mut self, flight: FlightId) -> Option<&mut Exchange> {
        self.by_flight.get_mut(flight.0 as usize)?.as_mut()
    }

    pub fn live(&mut self, flight: FlightId) -> Option<&mut Live> {
        self.exchange(flight)?.live.as_deref_mut()
    }

    /// Like a paused socket, a stream that nobody is reading does not keep Node alive.
    pub fn unattended_streams(&self) -> usize {
        Rc::strong_count(&self.unattended) - 1
    }

    pub fn start(&mut self, Start { flight, credentials, revalidates, .. }: Start) {
        let Some(Some(exchange)) = self.by_flight.get_mut(flight.0 as usize) else { return };
        self.attempts += 1;
        let serial = self.attempts;
        let running = self.host.run(Attempt {
            request: exchange.request.clone(),
            credentials,
            etag: revalidates.and_then(|value| value.etag.clone()),
            clients: self.clients.clone(),
            reporter: Reporter { inbox: self.inbox.clone(), flight: flight.0, serial },
        });
        let running = running.map_err(|error| {
            self.batch.push_back(Report { flight: flight.0, serial, event: Event::Failed(error) });
            self.host.ringer(self.handle)();
        });
        exchange.live = Some(Box::new(Live { serial, _running: running.ok(), ..Live::default() }));
    }

    pub fn end_attempt(&mut self, flight: FlightId) -> Option<Box<Live>> {
        self.exchange(flight)?.live.take()
    }

    pub fn remove(&mut self, flight: FlightId) {
        if let Some(exchange) = self.by_flight.get_mut(flight.0 as usize).and_then(Option::take)
            && let Sink::File(download) = &exchange.request.sink
        {
            download.discard();
            if let Some(io) = &*self.host.io.borrow() {
                io.close_file(download.clone());
            }
        }
    }

    pub fn clear(&mut self) {
        (0..self.by_flight.len()).for_each(|index| self.remove(FlightId(index as u32)));
        self.disconnect();
    }

    pub fn disconnect(&self) {
        self.clients.disconnect();
    }

    pub fn note_timeout(&self, flight: FlightId) {
        self.request(flight).inspect(|request| self.clients.note_timeout(request));
    }

    pub fn collect(&mut self) {
        self.inbox.take(&mut self.batch);
        // A hook can make a call mid-batch, which starts what is due; a 429 must be known by then.
        let is_status = |report: &Report| matches!(report.event, Event::Status { .. });
        if self.batch.iter().any(is_status) {
            self.batch.make_contiguous().sort_by_key(|report| !is_status(report));
        }
    }

    /// The batch's next report from an attempt that is still running.
    pub fn next_report(&mut self) -> Option<(FlightId, Event)> {
        loop {
            let Report { flight, serial, event } = self.batch.pop_front()?;
            if self.live(FlightId(flight)).is_some_and(|live| live.serial == serial) {
                return Some((FlightId(flight), event));
            }
        }
    }
}
