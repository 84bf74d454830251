//! What each watch has read, and whether it must run again.
//!
//! A watch is a flight that never ends by itself, and whose attempts are its runs. Invalidations reach it through its
//! [`Reading`]s, as they reach a cached composite. New values reach it through the table here, which also keeps the
//! newest value of all that it read. A run that a new value set off reuses those, and so makes few new values itself.
//! Any that it does make belong to the same wave as the first, and a wave sets each watch off only so often.

mod subject;

use std::collections::BTreeSet;

use foldhash::HashMap;

pub use self::subject::{Subject, Taken};
use super::cache::{Edition, IdentityBytes, Reading, Survey};
use super::table::{FlightId, Id};

/// One run of one watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub watch: FlightId,
    number: u64,
    /// For a run that a new value set off.
    wave: Option<u64>,
}

impl Run {
    pub fn to_bytes(self) -> [[u8; 8]; 2] {
        [self.watch.to_bytes(), self.number.to_le_bytes()]
    }
}

/// How a flight belongs to the run that led to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It was made through a context, and the run follows what it reads.
    Followed,
    /// The same, and it shares with no caller outside the run.
    Apart,
    /// It was made inside the run by other means.
    Enclosed,
}

#[derive(Default)]
struct Watch {
    run: u64,
    /// The last run that succeeded. What it read stays watched, since a run that fails may read less.
    good_run: u64,
    is_running: bool,
    is_due: bool,
    /// The latest that has set it off.
    wave: u64,
    /// Whether anything that it read has been invalidated since the run began. The next run then reuses nothing.
    has_lost_keys: bool,
    /// While the run takes what the watch has as it stands, its wave.
    reuses: Option<u64>,
    readings: Vec<(u64, Reading)>,
    subjects: HashMap<IdentityBytes, Subject>,
    survey: Survey,
}

#[derive(Default)]
pub struct Watches {
    watches: HashMap<FlightId, Watch>,
    by_identity: BTreeSet<(IdentityBytes, FlightId)>,
    /// Idle ones that must run. Some may be gone.
    due: Vec<FlightId>,
    waves: u64,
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
        (watch.is_running, watch.is_due, watch.reuses) = (true, false, (watch.run > 1).then_some(watch.wave));
        if std::mem::take(&mut watch.has_lost_keys) {
            watch.reuses = None;
            watch.subjects.values_mut().for_each(|subject| subject.newest = None);
        }
        watch.readings.push((watch.run, new_reading(Run { watch: id, number: watch.run, wave: watch.reuses })));
    }

    pub fn end_run(&mut self, id: FlightId, is_success: bool) {
        let Some(watch) = self.watches.get_mut(&id) else { return };
        (watch.is_running, watch.survey) = (false, Survey::default());
        watch.good_run = if is_success { watch.run } else { watch.good_run };
        watch.readings.retain(|(run, _)| [watch.run, watch.good_run].contains(run));
        // With no run due, what was invalidated was read after that, or not at all.
        let is_mended = watch.has_lost_keys && !watch.is_due;
        watch.has_lost_keys &= watch.is_due;
        watch.subjects.retain(|identity, subject| {
            let is_read = subject.read_in == watch.run;
            if is_mended {
                subject.keep_only_from(watch.run);
            }
            subject.is_of_good_run = if is_success { is_read } else { subject.is_of_good_run };
            is_read || subject.is_of_good_run || !self.by_identity.remove(&(identity.clone(), id))
        });
        self.due.extend(watch.is_due.then_some(id));
    }

    /// The latest, which may have ended.
    pub fn run_of(&self, id: FlightId) -> Option<Run> {
        self.watches.get(&id).map(|watch| Run { watch: id, number: watch.run, wave: watch.reuses })
    }

    pub fn reading_of(&self, id: FlightId) -> Option<Reading> {
        self.watches.get(&id)?.readings.last().map(|(_, reading)| reading.clone())
    }

    pub fn subject(&self, run: Run, identity: &[u8]) -> Option<&Subject> {
        self.watches.get(&run.watch)?.subjects.get(identity)
    }

    pub fn reuses(&self, run: Run) -> bool {
        self.watches.get(&run.watch).is_some_and(|watch| watch.run == run.number && watch.reuses.is_some())
    }

    /// What the run has found of composites so far, and what the watch knows of their parts.
    pub fn survey(&mut self, run: Run) -> Option<(&mut Survey, &HashMap<IdentityBytes, Subject>)> {
        current(&mut self.watches, run).map(|watch| (&mut watch.survey, &watch.subjects))
    }

    /// The run makes a call for that identity, or depends on it through a composite.
    pub fn note_asked(&mut self, run: Run, identity: &IdentityBytes) {
        let Some(watch) = current(&mut self.watches, run) else { return };
        if watch.subjects.entry(identity.clone()).or_default().note_asked(run.number) {
            self.by_identity.insert((identity.clone(), run.watch));
        }
    }

    /// The watch keeps the edition, if it is the newest.
    pub fn note_taken(&mut self, run: Run, identity: &[u8], taken: Taken, edition: Option<Edition>) {
        let Some(subject) = current(&mut self.watches, run).and_then(|it| it.subjects.get_mut(identity)) else {
            return;
        };
        if subject.note_taken(taken, edition) {
            self.note_outdated(run, identity);
        }
    }

    /// The call has ended. If it has got nothing yet, it was cancelled or refused.
    pub fn note_gone(&mut self, run: Run, identity: &[u8]) {
        if self.subject(run, identity).is_some_and(|subject| subject.is_awaited) {
            self.note_taken(run, identity, Taken::Error { is_composite: false }, None);
        }
    }

    /// The run got an older value than there is now.
    pub fn note_outdated(&mut self, run: Run, identity: &[u8]) {
        let subject = current(&mut self.watches, run).and_then(|watch| watch.subjects.get_mut(identity));
        if subject.is_some_and(|subject| subject.echo(self.waves)) {
            self.set_off(run.watch, self.waves);
        }
    }

    /// `maker` is the run that led to it. Gives the watches that keep it.
    pub fn note_new_value(&mut self, identity: &IdentityBytes, edition: &Edition, maker: Option<Run>) -> Vec<FlightId> {
        let wave = maker.and_then(|run| run.wave).unwrap_or_else(|| (self.waves += 1, self.waves).1);
        let range = (identity.clone(), FlightId::FIRST)..=(identity.clone(), FlightId::LAST);
        let readers = Vec::from_iter(self.by_identity.range(range).map(|(_, id)| *id));
        for &id in &readers {
            let Some(watch) = self.watches.get_mut(&id) else { continue };
            let Some(subject) = watch.subjects.get_mut(identity) else { continue };
            subject.note_new_value(edition.clone());
            let counts = if subject.read_in == watch.run { !subject.is_awaited } else { !watch.is_running };
            let is_own = maker.is_some_and(|run| (run.watch, run.number) == (id, watch.run));
            if counts && !is_own && subject.is_behind() && subject.echo(wave) {
                self.set_off(id, wave);
            }
        }
        readers
    }

    /// A key that the run read. A later run that is under way has either read it too, or will read it anew.
    pub fn note_invalidation(&mut self, run: Run) {
        let Some(watch) = self.watches.get_mut(&run.watch) else { return };
        (watch.has_lost_keys, watch.reuses) = (true, None);
        if !watch.is_running || watch.run == run.number {
            self.set_off(run.watch, 0);
        }
    }

    fn set_off(&mut self, id: FlightId, wave: u64) {
        let Some(watch) = self.watches.get_mut(&id) else { return };
        watch.wave = watch.wave.max(wave);
        if !std::mem::replace(&mut watch.is_due, true) && !watch.is_running {
            self.due.push(id);
        }
    }
}

/// The watch, unless it has begun a later run.
fn current(watches: &mut HashMap<FlightId, Watch>, run: Run) -> Option<&mut Watch> {
    watches.get_mut(&run.watch).filter(|watch| watch.run == run.number)
}
