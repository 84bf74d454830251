//! A streamed body on its way to the host, which takes all that has gathered each time it reads.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::error::Error;
use super::event::{Event, lock};
use super::exchange::Attempt;
use super::progress::with_progress;
use super::response::Response;

const READ_AHEAD: usize = 1 << 20;

#[derive(Default)]
pub struct Pipe {
    unread: Mutex<Vec<u8>>,
    emptied: Notify,
}

impl Pipe {
    pub fn take(&self) -> Vec<u8> {
        let unread = std::mem::take(&mut *lock(&self.unread));
        if unread.len() > READ_AHEAD {
            self.emptied.notify_one();
        }
        unread
    }

    /// Gives how much is unread now.
    fn push(&self, chunk: &[u8]) -> usize {
        let mut unread = lock(&self.unread);
        unread.extend_from_slice(chunk);
        unread.len()
    }
}

pub(super) async fn stream(attempt: &Attempt) -> Result<Event, Error> {
    let response = attempt.send(None).await?;
    if !response.status.is_success() {
        return attempt.read_failure(response, Duration::ZERO).await;
    }
    pour(attempt, response).await
}

/// Gives the host the head now, and the body as it reads.
pub(super) async fn pour(attempt: &Attempt, mut response: Response) -> Result<Event, Error> {
    // A body that is too large does not replace the status of a failure.
    let total = if response.status.is_success() { response.expected_length(&attempt.request)? } else { None };
    let pipe = Arc::new(Pipe::default());
    attempt.reporter.report(Event::Opened { head: response.head(&attempt.request), pipe: pipe.clone() });

    with_progress(attempt, total, async move |progress| {
        while let Some(chunk) = response.next_chunk(&attempt.request).await? {
            let unread = pipe.push(&chunk);
            if unread == chunk.len() {
                attempt.reporter.report(Event::Readable);
            }
            progress.send_replace(response.received);
            if unread > READ_AHEAD {
                pipe.emptied.notified().await;
            }
        }
        Ok(Event::Transferred { size: response.received })
    })
    .await
}
