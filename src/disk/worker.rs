//! The thread: it takes commands in batches, and between them commits and does upkeep.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::command::{Command, Edit};
use super::eraser::Fence;
use super::folder::Folder;
use super::outbox::{Outbox, Shift};

use super::schedule::{COMMIT_STEP, Schedule, UPKEEP_STEP, Urgency};
use super::store::Store;
use super::{Problem, Record};

const CLOSE_PATIENCE: Duration = Duration::from_secs(4);
/// A batch is bounded, so that a stream of commands cannot hold up a commit. Only reads are slow.
const MAX_BATCH_READS: usize = 64;
const MAX_BATCH_COMMANDS: usize = 4096;
/// Waking the caller for each answer would cost more than the reads.
const GATHER_ANSWERS: Duration = Duration::from_micros(250);
const MAX_PENDING_USES: usize = 4096;

/// What each thread of one `Disk` starts from.
pub struct Setup<T> {
    pub folder: Arc<Folder>,
    pub max_bytes: u64,

    pub outbox: Arc<Outbox<T>>,
    pub decode: fn(Record) -> Option<T>,
}

impl<T> Clone for Setup<T> {
    fn clone(&self) -> Self {
        Self { folder: self.folder.clone(), outbox: self.outbox.clone(), ..*self }
    }
}

/// What the two ends know of each other without waiting for the queue of commands.
#[derive(Default)]
struct Shared {
    is_stopping: AtomicBool,
    unwritten_invalidations: AtomicUsize,
}

/// A thread that did not end in time, and is left to finish by itself.
pub struct Abandoned {
    pub owes_invalidations: bool,
}

/// The caller's end of the thread.
pub struct Thread {
    commands: Sender<Command>,
    /// Disconnects when the thread has closed its files.
    running: Receiver<()>,
    handle: JoinHandle<()>,
    shared: Arc<Shared>,
}

impl Thread {
    pub fn start<T: Send + 'static>(setup: Setup<T>, fence: Fence, lost_changes: bool) -> Option<Self> {
        let (commands, inbox) = mpsc::channel();
        let (alive, running) = mpsc::channel();
        let shift = setup.outbox.shift();
        let shared = Arc::new(Shared::default());
        let its_shared = shared.clone();
        let handle = thread::Builder::new().name("arkme-disk".into()).spawn(move || {
            let _alive = alive;
            Worker::new(setup, fence, shift, its_shared).run(&inbox, lost_changes);
        });
        Some(Self { commands, running, handle: handle.ok()?, shared })
    }

    pub fn send(&self, command: Command) {
        if let Command::Edit(Edit::Invalidate { .. }) = command {
            self.shared.unwritten_invalidations.fetch_add(1, Ordering::Relaxed);
        }
        // The thread listens until `stop`.
        let _ = self.commands.send(command);
    }

    /// The reads that are still queued miss, so that they do not use up the time that the changes need.
    pub fn stop(self) -> Result<(), Abandoned> {
        self.shared.is_stopping.store(true, Ordering::Relaxed);
        drop(self.commands);
        if self.running.recv_timeout(CLOSE_PATIENCE) != Err(RecvTimeoutError::Timeout) && self.handle.join().is_ok() {
            return Ok(());
        }
        Err(Abandoned { owes_invalidations: self.shared.unwritten_invalidations.load(Ordering::Relaxed) > 0 })
    }
}

struct Worker<T> {
    setup: Setup<T>,
    fence: Fence,
    shift: Shift,
    shared: Arc<Shared>,
    /// How many it has taken since the last commit.
    invalidations: usize,
    store: Store,
    schedule: Schedule,
    /// Not handed to the caller yet.
    answers: Vec<Option<T>>,
    /// The turn of each flush that waits.
    flushes: VecDeque<i64>,
}

impl<T> Worker<T> {
    fn new(setup: Setup<T>, fence: Fence, shift: Shift, shared: Arc<Shared>) -> Self {
        let store = Store::new(setup.folder.clone(), fence.clone(), setup.max_bytes);
        Self {
            setup,
            fence,
            shift,
            shared,
            invalidations: 0,
            store,
            schedule: Schedule::default(),
            answers: Vec::new(),
            flushes: VecDeque::new(),
        }
    }

    fn run(mut self, inbox: &Receiver<Command>, lost_changes: bool) {
        if lost_changes {
            self.guard(|store| store.erase([None]));
        }
        self.take_batch(Vec::new());
        loop {
            let first = match self.schedule.next_deadline() {
                Some(deadline) => inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())),
                None => inbox.recv().map_err(RecvTimeoutError::from),
            };
            match first {
                Ok(first) => self.take_batch(gather_batch(first, inbox)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.finish(),
            }
            if self.schedule.is_commit_due(Instant::now()) {
                self.commit();
            }
            self.answer_flushes();
            if self.schedule.take_due_upkeep(Instant::now()) {
                self.upkeep();
            }
        }
    }

    fn finish(mut self) {
        self.store.pending.retry_hidden();
        while self.store.pending.oldest_turn().is_some() {
            if !self.commit() {
                thread::sleep(Duration::from_millis(1));
            }
        }
        self.answer_flushes();
        // Without this step, a host that only ever runs for a moment would never get any upkeep.
        if self.store.needs_upkeep() {
            self.upkeep();
        }
        self.guard(|store| store.erase([]));
        self.guard(Store::delete_erased_files);
    }

    fn take_batch(&mut self, batch: Vec<Command>) {
        self.guard(Store::begin_batch);
        let mut answered_at = Instant::now();
        for command in batch {
            self.take(command);
            if !self.answers.is_empty() && answered_at.elapsed() >= GATHER_ANSWERS {
                self.setup.outbox.answer_reads(self.shift, self.answers.drain(..));
                answered_at = Instant::now();
            }
        }
        self.setup.outbox.answer_reads(self.shift, self.answers.drain(..));
        self.guard(Store::end_batch);
        self.guard(Store::delete_erased_files);

        let (now, pending) = (Instant::now(), &self.store.pending);
        if pending.oldest_turn().is_some() {
            let is_urgent = !self.flushes.is_empty() || pending.uses().len() >= MAX_PENDING_USES;
            let gathering = if pending.has_changes() { Urgency::Changes } else { Urgency::Uses };
            self.schedule.want_commit(now, if is_urgent { Urgency::Now } else { gathering });
        }
        self.plan_upkeep();
    }

    fn take(&mut self, command: Command) {
        match command {
            Command::Read(name) if !self.shared.is_stopping.load(Ordering::Relaxed) => {
                let found = self.guard(|store| store.read(&name)).flatten().and_then(|record| self.decode(record));
                self.answers.push(found);
            }
            Command::Read(_) | Command::Miss => self.answers.push(None),
            Command::Flush => self.flushes.push_back(self.store.pending.next_turn()),
            Command::Edit(edit) => {
                self.invalidations += usize::from(matches!(edit, Edit::Invalidate { .. }));
                self.guard(|store| edit.apply(store));
            }
        }
    }

    fn decode(&self, record: Record) -> Option<T> {
        let decoded = catch_unwind(AssertUnwindSafe(|| (self.setup.decode)(record))).ok().flatten();
        if decoded.is_none() {
            self.setup.outbox.report(Problem::Damaged);
        }
        decoded
    }

    /// False if it must be tried again because of a lock.
    fn commit(&mut self) -> bool {
        if let Some(Err(problem)) = self.guard(|store| store.commit(Instant::now() + COMMIT_STEP)) {
            let has_changes = self.store.pending.has_changes();
            if problem == Problem::Locked && self.schedule.retry_after_lock(Instant::now(), has_changes) {
                return false;
            }
            self.guard(|store| store.give_up(problem));
        }
        self.shared.unwritten_invalidations.fetch_sub(std::mem::take(&mut self.invalidations), Ordering::Relaxed);
        self.schedule.commit_ended(Instant::now(), self.store.pending.has_changes());
        self.plan_upkeep();
        true
    }

    fn answer_flushes(&mut self) {
        let oldest = self.store.pending.oldest_turn();
        while self.flushes.pop_front_if(|turn| oldest.is_none_or(|oldest| oldest > *turn)).is_some() {
            self.setup.outbox.answer_flush(self.shift);
        }
    }

    fn plan_upkeep(&mut self) {
        if self.store.needs_upkeep() {
            self.schedule.want_upkeep(Instant::now());
        }
    }

    /// After a failure it rests until the next command, so that a broken disk costs an idle host nothing.
    fn upkeep(&mut self) {
        match self.guard(|store| store.upkeep(Instant::now() + UPKEEP_STEP)) {
            Some(Ok(true) | Err(Problem::Damaged)) => self.schedule.continue_upkeep(Instant::now(), false),
            Some(Err(Problem::Locked)) => self.schedule.continue_upkeep(Instant::now(), true),
            _ => {}
        }
    }

    /// Reports the store's problems. A panic may have lost invalidations, so it erases every scope and starts afresh.
    fn guard<R>(&mut self, work: impl FnOnce(&mut Store) -> R) -> Option<R> {
        let result = catch_unwind(AssertUnwindSafe(|| work(&mut self.store))).ok();
        if result.is_none() {
            self.store = Store::new(self.setup.folder.clone(), self.fence.clone(), self.setup.max_bytes);
            self.store.problems.push(Problem::Unavailable);
            let _ = catch_unwind(AssertUnwindSafe(|| self.store.erase([None])));
            self.flushes.iter_mut().for_each(|turn| *turn = 0);
        }
        for problem in self.store.problems.drain(..) {
            self.setup.outbox.report(problem);
        }
        result
    }
}

fn gather_batch(first: Command, inbox: &Receiver<Command>) -> Vec<Command> {
    let (mut batch, mut reads) = (Vec::new(), 0);
    for command in [first].into_iter().chain(inbox.try_iter()) {
        reads += usize::from(matches!(command, Command::Read(_)));
        batch.push(command);
        if reads == MAX_BATCH_READS || batch.len() == MAX_BATCH_COMMANDS {
            break;
        }
    }
    batch
}
