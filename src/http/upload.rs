//! A request's body that goes out in pieces, so that its progress can be told and its sending can be ended.
//!
//! hyper closes an HTTP/1 connection only after it has written all that it holds, which is never if the server has
//! stopped reading. It does drop the connection at once when the body fails, but it asks the body only while it has
//! room. So it is given a few pieces at a time, and the last byte only when it has written the rest.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::error::{Error, ErrorKind};
use super::event::{Event, Reporter};
use super::host;
use super::progress::INTERVAL;
use super::request::{Body, Request};
use super::response::Chunks;

/// A socket takes this much even from a server that reads nothing.
const MAX_WHOLE_BYTES: usize = 64 << 10;
/// Together they are less than the 408 KiB at which hyper stops asking.
const PIECE_BYTES: usize = 96 << 10;
const PIECES_AHEAD: u32 = 4;

/// Also gives the token that ends the sending of a body that goes in pieces.
pub fn outgoing_body(
    body: &Body,
    request: &Request,
    reporter: &Reporter,
) -> (Option<reqwest::Body>, Option<CancellationToken>) {
    let (source, total) = match body {
        Body::None => return (None, None),
        Body::Bytes(bytes) if bytes.len() <= MAX_WHOLE_BYTES && !request.shows_upload_progress => {
            return (Some(bytes.clone().into()), None);
        }
        Body::Bytes(bytes) => (stream::iter([Ok(bytes.clone())]).boxed(), body.length()),
        Body::Upload { length } => (host::upload(reporter), *length),
    };
    let upload = Upload {
        source: source.fuse().boxed(),
        unsent: Bytes::new(),
        sent: 0,
        total,
        room: Arc::new(Semaphore::new(PIECES_AHEAD as usize)),
        reporter: reporter.clone(),
        next_shown_at: request.shows_upload_progress.then(Instant::now),
    };
    let stop = CancellationToken::new();
    let pieces = stream::try_unfold((upload, stop.clone()), |(mut upload, stop)| async move {
        let piece = stop.run_until_cancelled(upload.next_piece()).await.ok_or_else(host::given_up)??;
        Ok::<_, Error>(piece.map(|piece| (piece, (upload, stop))))
    });
    (Some(reqwest::Body::wrap_stream(pieces)), Some(stop))
}

struct Upload {
    source: Chunks,
    unsent: Bytes,
    sent: u64,
    total: Option<u64>,
    room: Arc<Semaphore>,
    reporter: Reporter,
    /// `None` when the caller does not ask for progress.
    next_shown_at: Option<Instant>,
}

/// Gives its room back when hyper has written it.
struct Piece {
    bytes: Bytes,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Upload {
    async fn next_piece(&mut self) -> Result<Option<Bytes>, Error> {
        let left = self.total.map_or(u64::MAX, |total| total - self.sent);
        let has_more = self.fill().await?;
        if self.total.is_some() && has_more != (left > 0) {
            return Err(wrong_length());
        }
        if !has_more {
            if self.total.is_none() {
                self.take_room(PIECES_AHEAD).await.map(drop)?;
                self.report(true);
            }
            return Ok(None);
        }

        let is_last = left == 1;
        let most = usize::try_from(left - 1).unwrap_or(usize::MAX).clamp(1, PIECE_BYTES);
        let bytes = self.unsent.split_to(most.min(self.unsent.len()));
        // Without its last byte, the server cannot take a body that is too long for a whole one.
        if is_last && self.fill().await? {
            return Err(wrong_length());
        }
        let room = self.take_room(if is_last { PIECES_AHEAD } else { 1 }).await?;
        self.sent += bytes.len() as u64;
        self.report(is_last);
        Ok(Some(Bytes::from_owner(Piece { bytes, _room: room })))
    }

    /// Says whether there is anything left to send.
    async fn fill(&mut self) -> Result<bool, Error> {
        while self.unsent.is_empty() {
            let Some(chunk) = self.source.try_next().await? else { return Ok(false) };
            self.unsent = chunk;
        }
        Ok(true)
    }

    async fn take_room(&mut self, pieces: u32) -> Result<OwnedSemaphorePermit, Error> {
        self.room.clone().acquire_many_owned(pieces).await.map_err(|_| host::given_up())
    }

    fn report(&mut self, is_last: bool) {
        let now = Instant::now();
        self.reporter.report(match &mut self.next_shown_at {
            Some(due) if is_last || *due <= now => {
                *due = now + INTERVAL;
                Event::Sent { sent: self.sent, total: self.total }
            }
            _ => Event::Moved,
        });
    }
}

fn wrong_length() -> Error {
    Error::new(ErrorKind::Network, "the body is not as long as its content-length says")
}
