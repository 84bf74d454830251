//! A file that the host's thread can close, although the threads that write still know of it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use same_file::Handle;

use crate::http::event::lock;

pub struct OpenFile {
    state: Mutex<State>,
    use_ended: Condvar,
}

struct State {
    handle: Option<Arc<Handle>>,
    uses: usize,
}

impl OpenFile {
    pub fn new(file: File) -> io::Result<Self> {
        let state = State { handle: Some(Arc::new(Handle::from_file(file)?)), uses: 0 };
        Ok(Self { state: Mutex::new(state), use_ended: Condvar::new() })
    }

    /// Fails once the file has been closed.
    pub fn with<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        let handle = {
            let mut state = lock(&self.state);
            let handle = state.handle.clone().ok_or(io::ErrorKind::Interrupted)?;
            state.uses += 1;
            handle
        };
        let outcome = work(handle.as_file());
        drop(handle);
        lock(&self.state).uses -= 1;
        self.use_ended.notify_all();
        outcome
    }

    pub fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.with(|mut file| file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(into)))
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.with(|mut file| file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes)))
    }

    pub fn set_len(&self, length: u64) -> io::Result<()> {
        self.with(|file| file.set_len(length))
    }

    pub fn is(&self, other: &Handle) -> bool {
        lock(&self.state).handle.as_deref() == Some(other)
    }

    /// A file that is being read or written closes when that is done. This waits for it, but no longer than `patience`.
    pub fn close(&self, patience: Duration) {
        let mut state = lock(&self.state);
        state.handle = None;
        drop(self.use_ended.wait_timeout_while(state, patience, |state| state.uses > 0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_is_under_way_outlasts_the_closing_and_no_more_begins() {
        let file = OpenFile::new(tempfile::tempfile().unwrap()).unwrap();
        let resize = |open: &File| {
            file.close(Duration::ZERO);
            open.set_len(1)
        };
        file.with(resize).unwrap();
        assert_eq!(file.with(File::metadata).unwrap_err().kind(), io::ErrorKind::Interrupted);
    }
}
