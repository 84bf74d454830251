//! Events on their way to the caller, and the answers that it is still owed.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{Event, Problem};

/// How long a problem is not reported again.
const QUIET_TIME: Duration = Duration::from_secs(60);

/// Tells a thread from those that were abandoned before it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Shift(u64);

pub struct Outbox<T> {
    state: Mutex<State<T>>,
    ring: Box<dyn Fn() + Send + Sync>,
}

struct State<T> {
    events: VecDeque<Event<T>>,
    owed_tickets: VecDeque<u64>,
    owed_flushes: usize,
    reported: HashMap<Problem, Instant>,
    shift: Shift,
}

impl<T> Outbox<T> {
    pub fn new(ring: impl Fn() + Send + Sync + 'static) -> Self {
        let state = State {
            events: VecDeque::new(),
            owed_tickets: VecDeque::new(),
            owed_flushes: 0,
            reported: HashMap::new(),
            shift: Shift::default(),
        };
        Self { state: Mutex::new(state), ring: Box::new(ring) }
    }

    pub fn shift(&self) -> Shift {
        self.lock().shift
    }

    pub fn expect_read(&self, ticket: u64) {
        self.lock().owed_tickets.push_back(ticket);
    }

    pub fn expect_flush(&self) {
        self.lock().owed_flushes += 1;
    }

    /// Answers the oldest reads.
    pub fn answer_reads(&self, shift: Shift, answers: impl Iterator<Item = Option<T>>) {
        self.post(|state| {
            if state.shift == shift {
                let reads =
                    answers.map_while(|found| Some(Event::Read { ticket: state.owed_tickets.pop_front()?, found }));
                state.events.extend(reads);
            }
        });
    }

    pub fn answer_flush(&self, shift: Shift) {
        self.post(|state| {
            if state.shift == shift && state.owed_flushes > 0 {
                state.owed_flushes -= 1;
                state.events.push_back(Event::Flushed);
            }
        });
    }

    pub fn report(&self, problem: Problem) {
        self.post(|state| {
            if state.reported.get(&problem).is_none_or(|last| last.elapsed() >= QUIET_TIME) {
                state.reported.insert(problem, Instant::now());
                state.events.push_back(Event::Problem(problem));
            }
        });
    }

    /// Answers all that is owed, for a thread that hangs or could not start. Its own answers are ignored from now on.
    pub fn abandon_thread(&self) {
        self.report(Problem::Unavailable);
        self.post(|state| {
            state.shift.0 += 1;
            state.events.extend(state.owed_tickets.drain(..).map(|ticket| Event::Read { ticket, found: None }));
            state.events.extend((0..std::mem::take(&mut state.owed_flushes)).map(|_| Event::Flushed));
        });
    }

    pub fn take(&self, into: &mut VecDeque<Event<T>>) {
        into.append(&mut self.lock().events);
    }

    fn post(&self, add_events: impl FnOnce(&mut State<T>)) {
        let mut state = self.lock();
        let was_empty = state.events.is_empty();
        add_events(&mut state);
        let must_ring = was_empty && !state.events.is_empty();
        drop(state);
        if must_ring {
            let _ = catch_unwind(AssertUnwindSafe(&self.ring));
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
