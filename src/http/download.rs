//! A body written to a partial file beside its destination. The file outlives an attempt, so that the next can
//! resume it, and with `resume` it outlives the download. It takes its final name only when the host's thread says so.

mod closing;
mod destination;
#[cfg(test)]
mod fuzz;
mod identity;
mod kept;
mod ledger;
mod naming;
mod open_file;
mod partial;
mod place;
mod receive;
mod tenure;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use http::{Method, StatusCode, header};

use self::closing::Closing;
pub use self::identity::{Digest, Identity, digest_of};
pub use self::kept::{FileNote, KeptFiles};
pub use self::naming::Naming;
use self::naming::Renames;
use self::partial::Partial;
use self::receive::{LinedUp, receive};
use self::tenure::{Ending, Tenure};
use self::writer::Writer;
use super::archive;
use super::condition::digest_of_resource;
use super::error::{Error, ErrorKind};
use super::event::{Event, lock};
use super::exchange::Attempt;
use super::request::Request;
use super::response::Response;
use super::resume::{Extent, Validator};

pub struct Download {
    tenure: Arc<Tenure>,
    writer: tokio::sync::Mutex<Writer>,
    has_begun: AtomicBool,
    renames: Renames,
}

impl Download {
    pub fn new(to: PathBuf) -> Arc<Self> {
        let (writer, has_begun, renames) = Default::default();
        Arc::new(Self { tenure: Arc::new(Tenure::new(to)), writer, has_begun, renames })
    }

    /// Whether more of the file can be resumed now than after any earlier attempt. Any thread may ask, at any time.
    pub fn has_gained_ground(&self) -> bool {
        let resumable = lock(&self.tenure.resumable);
        resumable.now > resumable.most_after_earlier_attempts
    }

    /// Gives the file its final name, and closes it.
    pub(super) fn commit(&self) -> Result<Naming, Error> {
        self.renames.judge(self.tenure.commit(), Instant::now())
    }

    /// Removes the partial file unless it is to be kept, and keeps an attempt from making one later.
    /// Gives the work of closing it, for the I/O thread.
    pub(super) fn end(self: &Arc<Self>) -> impl Future<Output = ()> + Send + use<> {
        self.tenure.end();
        let may_hold_kept_file = self.tenure.identity.initialized() && self.has_begun.load(Ordering::SeqCst);
        let (download, closing) = (self.clone(), may_hold_kept_file.then(|| Closing::begin(&self.tenure.to)));
        async move {
            let tenure = download.tenure.clone();
            let is_kept = tenure.ending() == Some(Ending::Kept);
            let close = move |partial: Option<Partial>| {
                // One that was still being read back is as it was found.
                tenure.let_go(partial.is_none_or(Partial::close));
                drop(closing);
            };
            download.writer.lock().await.close(is_kept, close).await;
        }
    }

    pub(super) async fn attempt(&self, attempt: &Attempt) -> Result<Event, Error> {
        let mut writer = self.writer.lock().await;
        {
            let mut resumable = lock(&self.tenure.resumable);
            resumable.most_after_earlier_attempts = resumable.most_after_earlier_attempts.max(resumable.now);
            resumable.is_futile = false;
        }
        self.open(&mut writer, attempt).await.map_err(Error::before_sending)?;
        let outcome = self.transfer(&mut writer, attempt).await;
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::BodyTooLarge) {
            lock(&self.tenure.resumable).is_futile = true;
        } else if outcome.is_err() && self.tenure.identity.initialized() {
            // The process may exit as soon as it hears of the failure.
            let _ = writer.flush().await;
        }
        outcome
    }

    async fn open(&self, writer: &mut Writer, attempt: &Attempt) -> Result<(), Error> {
        Closing::wait_for(&self.tenure.to).await;
        self.has_begun.store(true, Ordering::SeqCst);
        let (tenure, reporter) = (self.tenure.clone(), attempt.reporter.clone());
        let own_resource = digest_of_resource(&attempt.request.url);
        // The time that the disk takes to read a kept file back does not count towards the timeout.
        writer.open(move || Partial::open(tenure, own_resource, || reporter.report(Event::Saving))).await?;
        if self.tenure.identity.initialized() {
            attempt.reporter.report(Event::Moved);
        }
        Ok(())
    }

    async fn transfer(&self, writer: &mut Writer, attempt: &Attempt) -> Result<Event, Error> {
        let request = &attempt.request;
        let (mut response, lined_up) = loop {
            let look = |it: &mut Partial| (it.length, it.validator.clone(), it.is_inherited);
            let (kept, validator, is_inherited) = writer.look(look).await?;
            let validator = validator.filter(|_| kept > 0 && request.is_plain_get());
            let condition = validator.as_ref().and_then(|validator| validator.ask_from(kept));
            let mut response = attempt.follow_redirects(condition.as_ref()).await?;
            let is_range_refused = response.answers_condition && response.status == StatusCode::RANGE_NOT_SATISFIABLE;
            if !response.status.is_success() && !is_range_refused {
                lock(&self.tenure.resumable).is_futile = matches!(response.status.as_u16(), 404 | 410);
                return attempt.read_failure(attempt.decode(response)?, Duration::ZERO).await;
            }
            archive::keep_as_published(request, &mut response).await?;
            let mut response = attempt.decode(response)?;
            let asked = validator.as_ref().filter(|_| response.answers_condition).map(|validator| (validator, kept));
            match self.line_up(writer, request, &mut response, asked).await? {
                Some(lined_up) => break (response, lined_up),
                // What an earlier download left must not fail a call that would have succeeded without it.
                None if is_inherited && condition.is_some() => {}
                None => {
                    let problem = "the server sent a range that does not continue the file";
                    return Err(Error::new(ErrorKind::Network, problem));
                }
            }
        };
        receive(&self.tenure, writer, attempt, &mut response, &lined_up).await?;
        if lined_up.total.is_some_and(|total| total != response.received) {
            self.start_over(writer, None).await?;
            return Err(Error::new(ErrorKind::Network, "the body is not as long as the server said"));
        }
        writer.with(Partial::finish).await?;
        Ok(Event::Transferred { size: response.received })
    }

    /// `None`, and an empty file, when the body is neither the whole file nor its rest.
    async fn line_up(
        &self,
        writer: &mut Writer,
        request: &Request,
        response: &mut Response,
        asked: Option<(&Validator, u64)>,
    ) -> Result<Option<LinedUp>, Error> {
        // A caller who asks for a range, or for no body, gets what the server makes of that.
        let extent = if request.headers.contains_key(header::RANGE) || request.method == Method::HEAD {
            Some(Extent::Whole { length: None })
        } else {
            Extent::of(response, asked)
        };
        match extent {
            None => self.start_over(writer, None).await.map(|()| None),
            Some(Extent::Rest { length }) if length > request.max_bytes() => Err(Error::too_large(request.max_bytes())),
            Some(Extent::Rest { length }) => {
                response.received = asked.map_or(0, |(_, kept)| kept);
                Ok(Some(LinedUp { total: Some(length), is_resumable: true }))
            }
            Some(Extent::Whole { length }) => {
                let total = length.or(response.expected_length(request)?);
                let validator =
                    Validator::of(response.url(request), response, total).filter(|_| request.is_plain_get());
                let is_resumable = validator.is_some();
                self.start_over(writer, validator).await?;
                Ok(Some(LinedUp { total, is_resumable }))
            }
        }
    }

    async fn start_over(&self, writer: &mut Writer, validator: Option<Validator>) -> Result<(), Error> {
        lock(&self.tenure.resumable).now = 0;
        if writer.look(|partial| partial.is_untouched()).await? {
            return writer.look(|partial| partial.validator = validator).await;
        }
        writer.with(|partial| partial.start_over(validator)).await
    }
}

#[cfg(test)]
mod tests;
