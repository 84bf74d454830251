//! Gathers a body, and hands it and all other work on the partial file to another thread, in turn.
//!
//! An attempt can be dropped at any point. Work that was handed over is done all the same, before any later work.

use std::io;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use super::partial::Partial;
use crate::http::error::Error;
use crate::http::io_thread::off_thread;

/// Large, because each write is handed to another thread.
const WRITE_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Desk {
    partial: Option<Partial>,
    /// Trades places with the bytes that have gathered.
    writing: Vec<u8>,
    /// Of a write that nobody waited for.
    failure: Option<io::Error>,
}

#[derive(Default)]
pub struct Writer {
    gathered: Vec<u8>,
    desk: Arc<Mutex<Desk>>,
}

impl Desk {
    fn write(&mut self) -> io::Result<u64> {
        let partial = self.partial.as_mut().ok_or(io::ErrorKind::Interrupted)?;
        let written = if self.writing.is_empty() { Ok(()) } else { partial.append(&self.writing) };
        self.writing.clear();
        written.map(|()| partial.length)
    }
}

impl Writer {
    /// Opens the file if no attempt has yet.
    pub async fn open(&mut self, open: impl FnOnce() -> io::Result<Partial> + Send + 'static) -> Result<(), Error> {
        let mut desk = self.desk.clone().lock_owned().await;
        if desk.partial.is_some() {
            return Ok(());
        }
        off_thread(move || open().map(|partial| desk.partial = Some(partial)).map_err(Error::file)).await
    }

    pub fn has_gathered(&self) -> bool {
        !self.gathered.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.gathered.len() >= WRITE_BYTES
    }

    pub fn gather(&mut self, chunk: &[u8]) {
        self.gathered.extend_from_slice(chunk);
    }

    /// Waits for the write before, but not for this one. That tells `written` the file's new length.
    pub async fn hand_over(&mut self, written: Option<watch::Sender<u64>>) -> Result<(), Error> {
        let mut desk = self.take_turn().await?;
        tokio::task::spawn_blocking(move || match desk.write() {
            Ok(length) => drop(written.map(|written| written.send_replace(length))),
            Err(error) => desk.failure = Some(error),
        });
        Ok(())
    }

    /// Runs `work` when all that has gathered is written.
    pub async fn with<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Partial) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let mut desk = self.take_turn().await?;
        off_thread(move || {
            desk.write().map_err(Error::file)?;
            desk.partial.as_mut().map(work).ok_or_else(Error::panicked)?.map_err(Error::file)
        })
        .await
    }

    /// The same, for `work` that does not block. It spares a small download two changes of thread.
    pub async fn look<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Partial) -> T + Send + 'static,
    ) -> Result<T, Error> {
        if self.has_gathered() {
            return self.with(|partial| Ok(work(partial))).await;
        }
        self.take_turn().await?.partial.as_mut().map(work).ok_or_else(Error::panicked)
    }

    pub async fn flush(&mut self) -> Result<(), Error> {
        self.look(|_| ()).await
    }

    /// Gives `close` the file, if it was opened. With `is_kept`, what has gathered is written first.
    pub async fn close(&mut self, is_kept: bool, close: impl FnOnce(Option<Partial>) + Send + 'static) {
        if is_kept {
            let _ = self.hand_over(None).await;
        }
        let mut desk = self.desk.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || close(desk.partial.take()));
    }

    async fn take_turn(&mut self) -> Result<OwnedMutexGuard<Desk>, Error> {
        let mut desk = self.desk.clone().lock_owned().await;
        if let Some(error) = desk.failure.take() {
            // These would follow a gap.
            self.gathered.clear();
            return Err(Error::file(error));
        }
        std::mem::swap(&mut self.gathered, &mut desk.writing);
        Ok(desk)
    }
}
