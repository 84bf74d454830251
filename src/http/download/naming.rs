//! Windows renames no file that another program has open, and over none. A viewer or a virus scanner soon lets go,
//! so the rename is tried again for a while.

use std::io::{self, ErrorKind};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::http::error::Error;

const PATIENCE: Duration = Duration::from_secs(5);
const SHORTEST_WAIT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_millis(200);
/// `ERROR_ACCESS_DENIED`, `ERROR_SHARING_VIOLATION` and `ERROR_LOCK_VIOLATION`.
const IN_USE_ON_WINDOWS: [i32; 3] = [5, 32, 33];

#[derive(Debug, PartialEq)]
pub enum Naming {
    Done,
    TryAgainIn(Duration),
}

#[derive(Default)]
pub struct Renames {
    first_refused_at: OnceLock<Instant>,
}

impl Renames {
    pub fn judge(&self, outcome: io::Result<()>, now: Instant) -> Result<Naming, Error> {
        match outcome {
            Ok(()) => Ok(Naming::Done),
            Err(error) if !is_in_use(&error) => Err(Error::file(error)),
            Err(_) => match now - *self.first_refused_at.get_or_init(|| now) {
                waited if waited < PATIENCE => Ok(Naming::TryAgainIn(waited.clamp(SHORTEST_WAIT, LONGEST_WAIT))),
                _ => Err(Error::file(ErrorKind::ResourceBusy.into())),
            },
        }
    }
}

/// Other systems say so of a file on a Windows share.
fn is_in_use(error: &io::Error) -> bool {
    error.kind() == ErrorKind::ResourceBusy
        || cfg!(windows) && error.raw_os_error().is_some_and(|code| IN_USE_ON_WINDOWS.contains(&code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_in_use_is_tried_again_for_five_seconds() {
        let (renames, began) = (Renames::default(), Instant::now());
        let refuse_after = |waited| renames.judge(Err(ErrorKind::ResourceBusy.into()), began + waited);
        let mut waited = Duration::ZERO;
        while let Ok(Naming::TryAgainIn(wait)) = refuse_after(waited) {
            waited += wait;
        }
        assert_eq!((waited.as_secs(), refuse_after(waited).unwrap_err().system_code), (5, Some("EBUSY")));
    }

    #[test]
    fn another_failure_is_final() {
        let judged = Renames::default().judge(Err(ErrorKind::NotFound.into()), Instant::now());
        assert_eq!(judged.unwrap_err().system_code, Some("ENOENT"));
    }
}
