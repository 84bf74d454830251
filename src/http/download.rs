//! A body written to a temporary file beside its destination. The file outlives an attempt, so that the next
//! can resume it, and takes its final name only when the host's thread says so.

use std::io::{self, SeekFrom};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Method, StatusCode, header};
use tempfile::TempPath;
use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;

use super::archive;
use super::error::{Error, ErrorKind};
use super::event::{Event, lock};
use super::exchange::Attempt;
use super::io_thread::off_thread;
use super::progress::with_progress;
use super::request::Request;
use super::response::Response;
use super::resume::{Extent, Validator};

/// Large, because each write is handed to another thread.
const WRITE_BYTES: usize = 1 << 20;
const SYNC_BYTES: u64 = 32 << 20;

enum Temporary {
    NotYet,
    At(TempPath),
    Gone,
}

struct Partial {
    file: BufWriter<File>,
    validator: Option<Validator>,
    /// The file about to be replaced. While it is open, the rename need not wait for its blocks to be freed.
    replaced: Option<File>,
}

/// How many bytes of the file a next attempt could keep.
#[derive(Default)]
struct Resumable {
    now: u64,
    most_after_earlier_attempts: u64,
}

impl Resumable {
    fn begin_attempt(&mut self) {
        self.most_after_earlier_attempts = self.most_after_earlier_attempts.max(self.now);
    }
}

pub struct Download {
    to: PathBuf,
    temporary: Mutex<Temporary>,
    partial: tokio::sync::Mutex<Option<Partial>>,
    resumable: Mutex<Resumable>,
}

impl Download {
    pub fn new(to: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            to,
            temporary: Mutex::new(Temporary::NotYet),
            partial: tokio::sync::Mutex::default(),
            resumable: Mutex::default(),
        })
    }

    /// Whether more of the file can be resumed now than after any earlier attempt. Any thread may ask, at any time.
    pub fn has_gained_ground(&self) -> bool {
        let resumable = lock(&self.resumable);
        resumable.now > resumable.most_after_earlier_attempts
    }

    /// Gives the file its final name.
    pub fn commit(&self) -> Result<(), Error> {
        let mut temporary = lock(&self.temporary);
        let Temporary::At(path) = std::mem::replace(&mut *temporary, Temporary::Gone) else {
            return Err(Error::file(io::ErrorKind::NotFound.into()));
        };
        path.persist(&self.to).map_err(|failure| {
            *temporary = Temporary::At(failure.path);
            Error::file(failure.error)
        })
    }

    /// Removes the temporary file before it returns, and keeps an attempt from making one later.
    pub fn discard(&self) {
        *lock(&self.temporary) = Temporary::Gone;
    }

    pub(super) async fn close(&self) {
        let partial = self.partial.lock().await.take();
        tokio::task::spawn_blocking(|| drop(partial));
    }

    pub(super) async fn attempt(self: &Arc<Self>, attempt: &Attempt) -> Result<Event, Error> {
        let mut slot = self.partial.lock().await;
        lock(&self.resumable).begin_attempt();
        let partial = match &mut *slot {
            Some(partial) => partial,
            None => slot.insert(self.clone().open().await.map_err(Error::before_sending)?),
        };
        // An attempt can be dropped at any point, so the file itself says how much there is.
        let kept = partial.file.seek(SeekFrom::End(0)).await.map_err(Error::file)?;
        let condition = partial.validator.as_ref().filter(|_| kept > 0).and_then(|validator| validator.ask_from(kept));
        let mut response = attempt.follow_redirects(condition.as_ref()).await?;
        let is_range_refused = response.answers_condition && response.status == StatusCode::RANGE_NOT_SATISFIABLE;
        if !response.status.is_success() && !is_range_refused {
            return attempt.read_failure(attempt.decode(response)?, Duration::ZERO).await;
        }
        archive::keep_as_published(&attempt.request, &mut response).await?;
        let mut response = attempt.decode(response)?;
        let total = partial.line_up(&attempt.request, &mut response, kept).await?;
        let disk = partial.file.get_ref().try_clone().await.map_err(Error::file)?;
        let (written, sync_wanted) = mpsc::channel(1);
        tokio::try_join!(
            partial.receive(attempt, &mut response, total, written, &self.resumable),
            keep_synced(disk, sync_wanted)
        )?;
        if cfg!(unix) && tokio::fs::metadata(&self.to).await.is_ok_and(|found| found.is_file()) {
            partial.replaced = File::open(&self.to).await.ok();
        }
        Ok(Event::Transferred { size: response.received })
    }

    async fn open(self: Arc<Self>) -> Result<Partial, Error> {
        let file = File::from_std(off_thread(move || self.create().map_err(Error::file)).await?);
        Ok(Partial { file: BufWriter::with_capacity(WRITE_BYTES, file), validator: None, replaced: None })
    }

    fn create(&self) -> io::Result<std::fs::File> {
        let existing = std::fs::metadata(&self.to).ok();
        let folder = self.to.parent().filter(|_| !existing.as_ref().is_some_and(|found| found.is_dir()));
        let mut builder = tempfile::Builder::new();
        builder.prefix(".").suffix(".download");
        // A private file stays private, and a new one is not made private just because temporary files are.
        #[cfg(unix)]
        builder.permissions(
            existing.map_or(std::os::unix::fs::PermissionsExt::from_mode(0o666), |found| found.permissions()),
        );

        let mut temporary = lock(&self.temporary);
        if matches!(*temporary, Temporary::Gone) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let (file, path) = builder.tempfile_in(folder.ok_or(io::ErrorKind::IsADirectory)?)?.into_parts();
        *temporary = Temporary::At(path);
        Ok(file)
    }
}

/// Without this, a power cut after the rename could leave the final name on half a file. Syncing as the body
/// arrives leaves little to wait for at the end.
async fn keep_synced(file: File, mut wanted: mpsc::Receiver<()>) -> Result<(), Error> {
    loop {
        let is_last = wanted.recv().await.is_none();
        file.sync_data().await.map_err(Error::file)?;
        if is_last {
            return Ok(());
        }
    }
}

impl Partial {
    /// Writes the rest of the body, and tells `written` each time that there is enough to sync.
    async fn receive(
        &mut self,
        attempt: &Attempt,
        response: &mut Response,
        total: Option<u64>,
        written: mpsc::Sender<()>,
        resumable: &Mutex<Resumable>,
    ) -> Result<(), Error> {
        with_progress(attempt, total, async |progress| {
            progress.send_replace(response.received);
            while let Some(chunk) = response.next_chunk(&attempt.request).await? {
                self.file.write_all(&chunk).await.map_err(Error::file)?;
                if self.validator.is_some() {
                    lock(resumable).now = response.received;
                }
                if progress.send_replace(response.received) / SYNC_BYTES != response.received / SYNC_BYTES {
                    let _ = written.try_send(());
                }
            }
            Ok(())
        })
        .await?;
        if total.is_some_and(|total| total != response.received) {
            self.validator = None;
            lock(resumable).now = 0;
            return Err(Error::new(ErrorKind::Network, "the body is not as long as the server said"));
        }
        attempt.reporter.report(Event::Saving);
        self.file.flush().await.map_err(Error::file)
    }

    /// Makes the file end where the reply's body begins, and gives the length of the whole.
    async fn line_up(&mut self, request: &Request, response: &mut Response, kept: u64) -> Result<Option<u64>, Error> {
        let validator = self.validator.take().filter(|_| response.answers_condition);
        // A caller who asks for a range, or for no body, gets what the server makes of that.
        let extent = if request.headers.contains_key(header::RANGE) || request.method == Method::HEAD {
            Some(Extent::Whole { length: None })
        } else {
            Extent::of(response, validator.as_ref().map(|validator| (validator, kept)))
        };
        match extent {
            None => Err(Error::new(ErrorKind::Network, "the server sent a range that does not continue the file")),
            Some(Extent::Rest { length }) => {
                (self.validator, response.received) = (validator, kept);
                Ok(Some(length))
            }
            Some(Extent::Whole { length }) => {
                let length = length.or(response.expected_length(request)?);
                self.file.get_mut().set_len(0).await.map_err(Error::file)?;
                self.file.rewind().await.map_err(Error::file)?;
                self.validator =
                    Validator::of(response.url(request), response, length).filter(|_| request.is_plain_get());
                Ok(length)
            }
        }
    }
}

#[cfg(test)]
mod tests;
