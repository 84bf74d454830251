//! Reports how far a transfer has come: at once after a lull, and then no more often than its interval.

use std::time::Duration;

use tokio::sync::watch;

use super::error::Error;
use super::event::Event;
use super::exchange::Attempt;
use super::request::Sink;

pub const INTERVAL: Duration = Duration::from_millis(200);

/// Runs `transfer`, which tells the sender each new count of bytes. If it succeeds, the last count is reported.
pub async fn with_progress<T>(
    attempt: &Attempt,
    total: Option<u64>,
    transfer: impl AsyncFnOnce(&watch::Sender<u64>) -> Result<T, Error>,
) -> Result<T, Error> {
    let (count, mut counted) = watch::channel(0);
    // A download's progress also tells the engine that it has not stalled, so it must come sooner than the timeout.
    if !attempt.request.shows_progress && !matches!(attempt.request.sink, Sink::File(_)) {
        return transfer(&count).await;
    }
    let interval = INTERVAL.min(attempt.request.timeout / 2);
    let report = async {
        while counted.changed().await.is_ok() {
            attempt.reporter.report(Event::Progress { received: *counted.borrow_and_update(), total });
            tokio::time::sleep(interval).await;
        }
        std::future::pending().await
    };
    let output = tokio::select! {
        biased;
        never = report => never,
        result = transfer(&count) => result,
    }?;
    attempt.reporter.report(Event::Progress { received: *count.borrow(), total });
    Ok(output)
}
