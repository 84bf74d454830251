//! What only JavaScript can supply: the chunks of a `Blob`, Node's roots, and replies through a service's own `fetch`.
//!
//! That `fetch` stands in for the connection alone. Its reply comes back here, so size limits, text decoding,
//! streams and downloads work the same over both transports.

use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, StatusCode};
use tokio::sync::oneshot;
use url::Url;

use super::condition::resource_of;
use super::error::{Error, ErrorKind};
use super::event::Reporter;
use super::redirect::Hop;
use super::request::{Body, Redirect, latin1_value, url_problem};
use super::response::{Chunks, Response, write_header_lines};
use super::roots;

#[derive(Clone)]
pub enum Question {
    /// `lines` are Latin-1: the method, the URL, the redirect mode, then header names and values in turn.
    Fetch {
        lines: Vec<u8>,
        body: Option<Bytes>,
    },
    ReplyChunk,
    /// A higher `upload` than before starts the body over, and ends the sending of the one before.
    UploadChunk {
        upload: u64,
    },
    /// `tls.rootCertificates`.
    NodeRoots,
}

/// Any other failure is no answer: the host reports it to the engine, which ends the attempt.
pub enum Answer {
    Head(HostHead),
    /// As PEM.
    NodeRoots(String),
    Chunk(Bytes),
    End,
    /// For the body of a reply that is not a success.
    Broken,
}

/// What a `Response` from a service's `fetch` says of itself.
pub struct HostHead {
    pub status: u16,
    pub status_text: String,
    /// Empty where that `fetch` does not say, as Electron's does not.
    pub url: String,
    pub is_redirected: bool,
    /// Names and values in turn.
    pub headers: Vec<String>,
}

pub type Answerer = oneshot::Sender<Answer>;

fn ask(reporter: &Reporter, question: Question) -> oneshot::Receiver<Answer> {
    let (answerer, answered) = oneshot::channel();
    reporter.ask(question, answerer);
    answered
}

fn unanswered() -> Error {
    Error::new(ErrorKind::Network, "the exchange was given up")
}

/// Asks for each chunk while the one before is on its way.
fn chunks(reporter: Reporter, question: Question) -> Chunks {
    let next = |(reporter, question, asked): (Reporter, Question, Option<_>)| async move {
        match asked.unwrap_or_else(|| ask(&reporter, question.clone())).await {
            Ok(Answer::Chunk(chunk)) => {
                let asked = Some(ask(&reporter, question.clone()));
                Ok(Some((chunk, (reporter, question, asked))))
            }
            Ok(Answer::End) => Ok(None),
            Ok(Answer::Head(_) | Answer::NodeRoots(_) | Answer::Broken) | Err(_) => Err(unanswered()),
        }
    };
    stream::try_unfold((reporter, question, None), next).boxed()
}

pub fn upload(reporter: &Reporter) -> Chunks {
    static UPLOADS: AtomicU64 = AtomicU64::new(1);
    let upload = UPLOADS.fetch_add(1, Ordering::Relaxed);
    chunks(reporter.clone(), Question::UploadChunk { upload })
}

pub async fn load_node_roots(reporter: &Reporter) {
    if !roots::has_node_roots()
        && let Ok(Answer::NodeRoots(pem)) = ask(reporter, Question::NodeRoots).await
    {
        roots::set_node_roots(&pem);
    }
}

pub async fn fetch(
    reporter: &Reporter,
    hop: &Hop<'_>,
    headers: HeaderMap,
    redirect: Redirect,
) -> Result<Response, Error> {
    // A `fetch` that follows a redirect takes custom headers along, even to another origin.
    let redirect = match redirect {
        Redirect::Error => "error",
        Redirect::Follow if hop.has_bound_headers() => "error",
        Redirect::Follow if !hop.has_private_headers() => "follow",
        Redirect::Follow | Redirect::Manual => "manual",
    };
    let mut lines = format!("{}\n{}\n{redirect}", hop.method, hop.url).into_bytes();
    write_header_lines(&mut lines, &headers);
    let body = if let Body::Bytes(bytes) = &hop.body { Some(bytes.clone()) } else { None };

    let answer = ask(reporter, Question::Fetch { lines, body }).await;
    let Ok(Answer::Head(head)) = answer else { return Err(unanswered()) };
    let header = |[name, value]: &[String; 2]| Some((HeaderName::try_from(name).ok()?, latin1_value(value)?));
    let status = StatusCode::from_u16(head.status)
        .map_err(|_| Error::new(ErrorKind::Network, format!("the service's fetch gave the status {}", head.status)))?;
    let status_text = latin1_value(&head.status_text).map(|text| Bytes::copy_from_slice(text.as_bytes()));
    let headers = head.headers.as_chunks().0.iter().filter_map(header).collect();
    let chunks = chunks(reporter.clone(), Question::ReplyChunk);

    let url = Url::parse(&head.url).ok().filter(|url| url_problem(url).is_none());
    let says_where = url.as_ref().is_some_and(|url| head.is_redirected || resource_of(url) == resource_of(&hop.url));
    Ok(Response {
        is_url_known: says_where || (redirect != "follow" && !head.is_redirected),
        redirected_to: url.filter(|_| head.is_redirected),
        ..Response::new(status, status_text.unwrap_or_default(), headers, chunks)
    })
}
