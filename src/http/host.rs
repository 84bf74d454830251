//! What only JavaScript can supply: the chunks of a `Blob`, Node's roots, and replies through a service's own `fetch`.
//!
//! That `fetch` stands in for the connection alone. Its reply comes back here, so size limits, text decoding,
//! streams and downloads work the same over both transports.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, Method, StatusCode};
use tokio::sync::oneshot;
use url::Url;

use super::condition::resource_of;
use super::error::{Error, ErrorKind};
use super::event::{Event, Reporter};
use super::redirect::{Hop, check_scheme, refuse};
use super::request::{Body, Redirect, Request, latin1_value, url_problem};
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
    /// In place of a head: that `fetch` met a redirect, and neither followed it nor handed it back.
    RedirectWithheld,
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

pub fn given_up() -> Error {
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
            _ => Err(given_up()),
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

/// One service's own `fetch`.
///
/// It is asked to hand redirects back, since one that follows them takes custom headers to other origins and goes from
/// https to http. Electron's cannot do that. Once that is known, it may follow for requests that hold no secret.
#[derive(Default)]
pub struct HostFetch {
    withholds_redirects: AtomicBool,
}

impl HostFetch {
    pub(super) async fn send(
        &self,
        request: &Request,
        reporter: &Reporter,
        hop: &Hop<'_>,
        headers: HeaderMap,
    ) -> Result<Response, Error> {
        let may_follow = request.redirect == Redirect::Follow && !hop.has_secrets();
        let follows = may_follow && self.withholds_redirects.load(Ordering::Relaxed);
        let mut lines =
            format!("{}\n{}\n{}", hop.method, hop.url, if follows { "follow" } else { "manual" }).into_bytes();
        write_header_lines(&mut lines, &headers);
        let body = if let Body::Bytes(bytes) = &hop.body { Some(bytes.clone()) } else { None };

        let head = match ask(reporter, Question::Fetch { lines, body }).await {
            Ok(Answer::Head(head)) => head,
            Ok(Answer::RedirectWithheld) => {
                self.withholds_redirects.store(true, Ordering::Relaxed);
                let was_refused = may_follow && !follows && matches!(hop.method, Method::GET | Method::HEAD);
                return Err(Error { was_refused, ..refuse("and the service's fetch could not or may not follow") });
            }
            _ => return Err(given_up()),
        };
        // A `fetch` does not tell how its upload is going.
        if let Some(sent) = hop.body.length().filter(|_| request.shows_upload_progress) {
            reporter.report(Event::Sent { sent, total: Some(sent) });
        }
        receive(head, &hop.url, may_follow, chunks(reporter.clone(), Question::ReplyChunk))
    }
}

fn receive(head: HostHead, asked: &Url, may_follow: bool, chunks: Chunks) -> Result<Response, Error> {
    let header = |[name, value]: &[String; 2]| Some((HeaderName::try_from(name).ok()?, latin1_value(value)?));
    let status = StatusCode::from_u16(head.status)
        .map_err(|_| Error::new(ErrorKind::Network, format!("the service's fetch gave the status {}", head.status)))?;
    let status_text = latin1_value(&head.status_text).map(|text| Bytes::copy_from_slice(text.as_bytes()));
    let headers = head.headers.as_chunks().0.iter().filter_map(header).collect();

    let url = Url::parse(&head.url).ok().filter(|url| url_problem(url).is_none());
    let says_where = url.as_ref().is_some_and(|url| head.is_redirected || resource_of(url) == resource_of(asked));
    let redirected_to = url.filter(|_| head.is_redirected);
    redirected_to.iter().try_for_each(|url| check_scheme(asked, url))?;
    Ok(Response {
        // A host may have its `fetch` follow by itself whatever holds no secret.
        is_url_known: says_where || !(may_follow || head.is_redirected),
        redirected_to,
        ..Response::new(status, status_text.unwrap_or_default(), headers, chunks)
    })
}
