//! Moves a reply's body into the partial file.

use std::fs::File;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use super::partial::Partial;
use super::place::Place;
use super::tenure::Tenure;
use super::writer::Writer;
use crate::http::error::Error;
use crate::http::event::{Event, lock};
use crate::http::exchange::Attempt;
use crate::http::io_thread::off_thread;
use crate::http::progress::with_progress;
use crate::http::response::Response;

const SYNC_BYTES: u64 = 32 << 20;
/// With `resume`, no byte waits longer than this in memory, where a kill would lose it.
const WRITE_INTERVAL: Duration = Duration::from_millis(20);

/// What is known of a reply once the file ends where its body begins.
pub struct LinedUp {
    pub total: Option<u64>,
    pub is_resumable: bool,
}

/// Some of the body may still be with the writer when this returns.
pub async fn receive(
    tenure: &Tenure,
    writer: &mut Writer,
    attempt: &Attempt,
    response: &mut Response,
    LinedUp { total, is_resumable }: &LinedUp,
) -> Result<(), Error> {
    let place = writer.look(|partial| partial.place.clone()).await?;
    let (sync, sync_wanted) = mpsc::channel(1);
    let take = async {
        with_progress(attempt, *total, async |progress| {
            take_body(tenure, writer, attempt, response, *is_resumable, progress, sync).await
        })
        .await?;
        attempt.reporter.report(Event::Saving);
        Ok(())
    };
    tokio::try_join!(take, keep_synced(place, sync_wanted)).map(drop)
}

/// Takes the rest of the body, and tells `sync` each time that there is enough to sync.
async fn take_body(
    tenure: &Tenure,
    writer: &mut Writer,
    attempt: &Attempt,
    response: &mut Response,
    is_resumable: bool,
    progress: &watch::Sender<u64>,
    sync: mpsc::Sender<()>,
) -> Result<(), Error> {
    let request = &attempt.request;
    progress.send_replace(response.received);
    let mut write_due = pin!(sleep(Duration::ZERO));
    let mut resume_asked = pin!(tenure.identity.wait());
    let mut is_kept = is_resumable && tenure.identity.initialized();
    loop {
        let before = response.received;
        let is_due = tokio::select! {
            biased;
            chunk = response.next_chunk(request) => {
                let Some(chunk) = chunk? else { break };
                writer.gather(&chunk);
                writer.is_full()
            }
            () = &mut write_due, if is_kept && writer.has_gathered() => true,
            _ = &mut resume_asked, if is_resumable && !is_kept => {
                is_kept = true;
                begin_keeping(writer, attempt).await?;
                false
            }
        };
        if is_resumable {
            lock(&tenure.resumable).now = response.received;
        }
        // With `resume`, progress counts only what a kill would leave.
        if !is_kept {
            progress.send_replace(response.received);
        }
        if is_due {
            writer.hand_over(is_kept.then(|| progress.clone())).await?;
            write_due.as_mut().reset(Instant::now() + WRITE_INTERVAL.min(request.timeout / 4));
        }
        if before / SYNC_BYTES != response.received / SYNC_BYTES {
            let _ = sync.try_send(());
        }
    }
    if is_kept {
        writer.flush().await?;
        progress.send_replace(response.received);
    }
    Ok(())
}

/// For a caller with `resume` who joins late. Reading back what is there does not count towards the timeout.
async fn begin_keeping(writer: &mut Writer, attempt: &Attempt) -> Result<(), Error> {
    attempt.reporter.report(Event::Saving);
    let keep_ledger = |partial: &mut Partial| {
        partial.keep_ledger();
        Ok(())
    };
    writer.with(keep_ledger).await?;
    attempt.reporter.report(Event::Moved);
    Ok(())
}

/// Syncing as the body arrives leaves little to wait for at the end.
async fn keep_synced(place: Arc<Place>, mut wanted: mpsc::Receiver<()>) -> Result<(), Error> {
    while wanted.recv().await.is_some() {
        let place = place.clone();
        off_thread(move || place.file.with(File::sync_data).map_err(Error::file)).await?;
    }
    Ok(())
}
