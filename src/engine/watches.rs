//! What each watch has read, and whether it must run again.
//!
//! A watch is a flight that never ends by itself, and whose attempts are its runs. Invalidations reach it through its
//! [`Reading`]s, as they reach a cached composite. New values reach it through the table here, which also keeps the
//! newest value of all that it read. A run that a new value set off reads from that table. It therefore fetches
//! nothing that it had, and watches cannot keep each other going, whatever their `ttl`.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::cache::{Edition, IdentityBytes, Reading, Version};
use super::table::{FlightId, Id};

/// One run of one watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub watch: FlightId,
    number: u64,
}

/// What a call inside a run got.
#[derive(Clone, Copy)]
pub enum Taken {
    Error,
    /// From a flight that the run made.
    Own(Version),
    /// From the cache, or from a flight that another made.
    Found(Version),
}

/// What a watch knows of one identity.
#[derive(Default)]
struct Subject {
    /// The number of the last run that read it.
    read_in: u64,
    is_of_good_run: bool,
    /// Whether that run's call still waits.
    is_awaited: bool,
    /// What that run got; `None` for an error.
    taken: Option<Version>,
    newest: Option<Edition>,
    /// Whether `newest` came while the call waited.
    has_news: bool,
}

#[derive(Default)]
struct Watch {
    run: u64,
    /// The last run that succeeded. What it read stays watched, since a run that fails may read less.
    good_run: u64,
    is_running: bool,
    is_due: bool,
    /// Whether anything that it read has been invalidated since the run began. The next run then reuses nothing.
    has_lost_keys: bool,
    /// Whether the run takes what the watch has as it stands.
    reuses: bool,
    readings: Vec<(u64, Reading)>,
    subjects: HashMap<IdentityBytes, Subject>,
}

#[derive(Default)]
pub struct Watches {
    watches: HashMap<FlightId, Watch>,
    by_identity: BTreeSet<(IdentityBytes, FlightId)>,
    /// Idle ones that must run. Some may be gone.
    due: Vec<FlightId>,
}

impl Watches {
    #[inline]
    pub fn len(&self) -> usize {
        self.watches.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.watches.is_empty()
    }

    #[inline]
    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// In the order in which they became due.
    pub fn take_due(&mut self) -> Vec<FlightId> {
        self.due.drain(..).filter(|id| self.watches.contains_key(id)).collect()
    }

    pub fn remove(&mut self, id: FlightId) {
        for identity in self.watches.remove(&id).into_iter().flat_map(|watch| watch.subjects.into_keys()) {
            self.by_identity.remove(&(identity, id));
        }
    }

    /// The first run makes the watch.
    pub fn begin_run(&mut self, id: FlightId, new_reading: impl FnOnce(Run) -> Reading) {
        let watch = self.watches.entry(id).or_default();
        watch.run += 1;
        (watch.is_running, watch.is_due, watch.reuses) = (true, false, watch.run > 1);
        if std::mem::take(&mut watch.has_lost_keys) {
            watch.reuses = false;
            watch.subjects.values_mut().for_each(|subject| subject.newest = None);
        }
        watch.readings.push((watch.run, new_reading(Run { watch: id, number: watch.run })));
    }

    pub fn end_run(&mut self, id: FlightId, is_success: bool) {
        let Some(watch) = self.watches.get_mut(&id) else { return };
        watch.is_running = false;
        watch.good_run = if is_success { watch.run } else { watch.good_run };
        watch.readings.retain(|(run, _)| [watch.run, watch.good_run].contains(run));
        // With no run due, what was invalidated was read after that, or not at all.
        let is_mended = watch.has_lost_keys && !watch.is_due;
        watch.has_lost_keys &= watch.is_due;
        watch.subjects.retain(|identity, subject| {
            let is_read = subject.read_in == watch.run;
            subject.newest.take_if(|newest| is_mended && !(is_read && subject.taken == Some(newest.version)));
            subject.is_of_good_run = if is_success { is_read } else { subject.is_of_good_run };
            let stays = is_read || subject.is_of_good_run;
            stays || !self.by_identity.remove(&(identity.clone(), id))
        });
        self.due.extend(watch.is_due.then_some(id));
    }

    /// The latest, which may have ended.
    pub fn run_of(&self, id: FlightId) -> Option<Run> {
        self.watches.get(&id).map(|watch| Run { watch: id, number: watch.run })
    }

    pub fn reading_of(&self, id: FlightId) -> Option<Reading> {
        self.watches.get(&id)?.readings.last().map(|(_, reading)| reading.clone())
    }

    pub fn newest(&self, run: Run, identity: &[u8]) -> Option<&Edition> {
        self.watches.get(&run.watch)?.subjects.get(identity)?.newest.as_ref()
    }

    pub fn reuses(&self, run: Run) -> bool {
        self.watches.get(&run.watch).is_some_and(|watch| watch.reuses)
    }

    /// The run makes a call for that identity, or depends on it through a composite.
    pub fn note_asked(&mut self, run: Run, identity: &IdentityBytes) {
        let Some(watch) = self.watches.get_mut(&run.watch).filter(|watch| watch.run == run.number) else { return };
        let subject = watch.subjects.entry(identity.clone()).or_default();
        if std::mem::replace(&mut subject.read_in, run.number) != run.number {
            (subject.taken, subject.is_awaited, subject.has_news) = (None, true, false);
            self.by_identity.insert((identity.clone(), run.watch));
        }
    }

    /// The watch keeps the edition, if it is the newest.
    pub fn note_taken(&mut self, run: Run, identity: &[u8], taken: Taken, edition: Option<Edition>) {
        let Some(watch) = self.watches.get_mut(&run.watch).filter(|watch| watch.run == run.number) else { return };
        let Some(subject) = watch.subjects.get_mut(identity) else { return };
        edition.into_iter().for_each(|edition| subject.keep(edition));
        let (version, outdates_earlier_read) = match taken {
            Taken::Error => (None, false),
            Taken::Own(version) => (Some(version), false),
            Taken::Found(version) => {
                (Some(version), subject.taken.is_some_and(|it| it < version) && subject.is_behind())
            }
        };
        (subject.taken, subject.is_awaited) = (subject.taken.max(version), false);
        if (std::mem::take(&mut subject.has_news) && subject.is_behind()) || outdates_earlier_read {
            self.set_off(run.watch);
        }
    }

    /// Gives the watches that keep it.
    pub fn note_new_value(&mut self, identity: &IdentityBytes, edition: &Edition) -> Vec<FlightId> {
        let range = (identity.clone(), FlightId::FIRST)..=(identity.clone(), FlightId::LAST);
        let readers = Vec::from_iter(self.by_identity.range(range).map(|(_, id)| *id));
        for &id in &readers {
            let Some(watch) = self.watches.get_mut(&id) else { continue };
            let Some(subject) = watch.subjects.get_mut(identity) else { continue };
            subject.keep(edition.clone());
            subject.has_news = subject.is_awaited;
            let is_read = subject.read_in == watch.run;
            let counts = if is_read { !subject.is_awaited } else { !watch.is_running };
            if counts && subject.is_behind() {
                self.set_off(id);
            }
        }
        readers
    }

    /// A key that the run read. A later run that is under way has either read it too, or will read it anew.
    pub fn note_invalidation(&mut self, run: Run) {
        let Some(watch) = self.watches.get_mut(&run.watch) else { return };
        (watch.has_lost_keys, watch.reuses) = (true, false);
        if !watch.is_running || watch.run == run.number {
            self.set_off(run.watch);
        }
    }

    pub fn set_off(&mut self, id: FlightId) {
        let Some(watch) = self.watches.get_mut(&id) else { return };
        if !std::mem::replace(&mut watch.is_due, true) && !watch.is_running {
            self.due.push(id);
        }
    }
}

impl Subject {
    fn keep(&mut self, edition: Edition) {
        if self.newest.as_ref().is_none_or(|newest| newest.version <= edition.version) {
            self.newest = Some(edition);
        }
    }

    fn is_behind(&self) -> bool {
        self.newest.as_ref().map(|newest| newest.version) > self.taken
    }
}
