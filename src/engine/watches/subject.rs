//! What a watch knows of one identity that it has read.

use crate::engine::cache::{Edition, Version};

/// How often one subject may set its watch off in one wave. Watches that give each other new values then come to rest.
const MOST_ECHOES: u8 = 2;

/// What a call inside a run got.
#[derive(Clone, Copy)]
pub enum Taken {
    Error {
        is_composite: bool,
    },
    /// From a flight that the run made.
    Own(Version),
    /// From the cache, or from a flight that another made.
    Found(Version),
}

#[derive(Default)]
pub struct Subject {
    /// The number of the last run that read it.
    pub(super) read_in: u64,
    pub(super) is_of_good_run: bool,
    /// Whether that run's call still waits.
    pub(super) is_awaited: bool,
    /// What that run got; `None` for an error.
    taken: Option<Version>,
    /// The highest that the watch has heard of. It stays when `newest` is dropped.
    pub latest: Option<Version>,
    pub newest: Option<Edition>,
    pub is_failed_composite: bool,
    /// Whether `newest` came while the call waited.
    has_news: bool,
    /// The last wave in which it set the watch off, and how often.
    echoes: (u64, u8),
}

impl Subject {
    /// Says whether this is the run's first read of it.
    pub(super) fn note_asked(&mut self, run: u64) -> bool {
        let is_first = std::mem::replace(&mut self.read_in, run) != run;
        if is_first {
            (self.taken, self.is_awaited, self.has_news) = (None, true, false);
        }
        is_first
    }

    /// Says whether the run now holds something older than what there is.
    pub(super) fn note_taken(&mut self, taken: Taken, edition: Option<Edition>) -> bool {
        edition.into_iter().for_each(|edition| self.keep(edition));
        self.is_failed_composite = matches!(taken, Taken::Error { is_composite: true });
        let (version, outdates_earlier_read) = match taken {
            Taken::Error { .. } => (None, false),
            Taken::Own(version) => (Some(version), false),
            Taken::Found(version) => (Some(version), self.taken.is_some_and(|it| it < version) && self.is_behind()),
        };
        (self.taken, self.is_awaited) = (self.taken.max(version), false);
        (std::mem::take(&mut self.has_news) && self.is_behind()) || outdates_earlier_read
    }

    pub(super) fn note_new_value(&mut self, edition: Edition) {
        self.keep(edition);
        self.has_news = self.is_awaited;
    }

    /// Says whether it may set the watch off once more in that wave, and counts that.
    pub(super) fn echo(&mut self, wave: u64) -> bool {
        self.echoes = if wave > self.echoes.0 { (wave, 1) } else { (self.echoes.0, self.echoes.1.saturating_add(1)) };
        self.echoes.1 <= MOST_ECHOES
    }

    pub(super) fn is_behind(&self) -> bool {
        self.newest.as_ref().map(|newest| newest.version) > self.taken
    }

    /// Keeps its value only if that run has just read it.
    pub(super) fn keep_only_from(&mut self, run: u64) {
        self.newest.take_if(|newest| self.read_in != run || self.taken != Some(newest.version));
    }

    fn keep(&mut self, edition: Edition) {
        self.latest = self.latest.max(Some(edition.version));
        if self.newest.as_ref().is_none_or(|newest| newest.version <= edition.version) {
            self.newest = Some(edition);
        }
    }
}
