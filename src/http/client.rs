//! Sends one hop over a coordinator's connections, and learns from how it went.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http::{HeaderMap, Method, Version, header};
use hyper::ext::ReasonPhrase;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::error::Error;
use super::event::Reporter;
use super::handshakes::with_has_connected;
use super::network::Network;
use super::pools::{Lease, Pools};
use super::request::{Request, Sink};
use super::response::{KEEP_ALIVE, Response};
use super::{failure, host, roots};

/// A request must arrive before the server's idle timer ends, and that timer began before ours.
const KEEP_ALIVE_MARGIN: Duration = Duration::from_secs(1);

pub struct Outgoing {
    pub request: reqwest::Request,
    /// For a body that goes in pieces.
    pub stop_upload: Option<CancellationToken>,
}

pub struct Clients {
    pools: Arc<Pools>,
}

impl Clients {
    pub fn new(network: Network) -> Self {
        Self { pools: Pools::new(network) }
    }

    /// Closes idle connections now, and the others when their attempts end. New ones read the system's proxy again.
    pub fn disconnect(&self) {
        self.pools.clear();
    }

    /// Call it when an attempt has timed out, before the next starts. If nothing arrived in that time, the
    /// connection may be dead, so later attempts get new connections to that origin.
    pub fn note_timeout(&self, request: &Request) {
        self.pools.replace_awaited(&request.awaited_pool);
    }

    /// A GET or HEAD is made and sent again when a reused connection turns out to be dead.
    pub(super) async fn send(
        &self,
        request: &Request,
        reporter: &Reporter,
        url: &Url,
        make: impl Fn() -> Outgoing,
    ) -> Result<Response, Error> {
        let mut resends = 0;
        let mut has_node_roots = roots::has_node_roots();
        loop {
            let Outgoing { request: outgoing, stop_upload } = make();
            let is_safe = matches!(*outgoing.method(), Method::GET | Method::HEAD);
            let (client, lease) = self.pools.lease(url).map_err(Error::before_sending)?;
            request.awaited_pool.set(&lease);
            let stops_upload = stop_upload.clone().map(CancellationToken::drop_guard);
            let sending = with_has_connected(client.execute(outgoing));
            let (result, has_connected) = match stop_upload {
                None => sending.await,
                Some(stop) => Box::pin(outlive_upload(sending, stop)).await?,
            };
            // A transfer's timeout counts only silence, so it may blame the connection after the head too.
            if matches!(request.sink, Sink::Memory(_)) {
                request.awaited_pool.clear();
            }
            let error = match result {
                Ok(response) => return Ok(receive(response, url, lease, stops_upload)),
                Err(error) => error,
            };
            learn_from_failure(&error, url, &lease);
            if !has_node_roots && failure::is_certificate_refused(&error) {
                Box::pin(host::load_node_roots(reporter)).await;
                has_node_roots = true;
            } else if is_safe && !has_connected && failure::is_dead_connection(&error) && resends < most_resends(&error)
            {
                resends += 1;
            } else {
                let error = Error::from(error);
                return Err(Error { never_left: error.never_left && resends == 0, ..error });
            }
        }
    }
}

/// If hyper saw the request dropped before its body failed, it would try to write the rest. So a task keeps the
/// request until the connection has had its turn.
async fn outlive_upload<T: Send + 'static>(
    sending: impl Future<Output = T> + Send + 'static,
    stop: CancellationToken,
) -> Result<T, Error> {
    let kept = async move {
        let mut sending = std::pin::pin!(sending);
        let outcome = stop.run_until_cancelled(&mut sending).await;
        if outcome.is_none() {
            tokio::task::yield_now().await;
        }
        outcome
    };
    tokio::spawn(kept).await.ok().flatten().ok_or_else(Error::panicked)
}

fn learn_from_failure(error: &reqwest::Error, url: &Url, lease: &Lease) {
    if failure::is_http1_required(error) {
        lease.require_http1(url);
    } else if error.proxy_url().is_some() {
        lease.reread_system_proxy();
    } else if error.is_connect() && error.is_timeout() {
        // It may be a proxy that is silent; the error does not say.
        lease.replace_pool();
    }
}

/// Each resend uses up one dead connection of the pool. For HTTP/2 the pool holds only one, and a request that
/// shares another's new connection cannot tell that from a reused one.
fn most_resends(error: &reqwest::Error) -> usize {
    if failure::was_on_http1(error) { 256 } else { 1 }
}

fn receive(mut response: reqwest::Response, url: &Url, lease: Lease, stops_upload: Option<DropGuard>) -> Response {
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    let is_http2 = response.version() == Version::HTTP_2;
    if is_http2 {
        lease.note_http2();
    } else if let Some(limit) = idle_limit(&headers) {
        lease.limit_idle_time(url, limit);
    }
    // HTTP/2 has no reason phrase, and hyper keeps one only where it is not the usual one.
    let status_text = match response.extensions_mut().remove::<ReasonPhrase>() {
        Some(phrase) => phrase.into(),
        None => Bytes::from_static(status.canonical_reason().filter(|_| !is_http2).unwrap_or_default().as_bytes()),
    };
    let ends_with_connection =
        !is_http2 && !headers.contains_key(header::CONTENT_LENGTH) && !headers.contains_key(header::TRANSFER_ENCODING);
    let chunks = response.bytes_stream().take_while(move |chunk| {
        let _held_until_the_body_is_dropped = (&lease, &stops_upload);
        // Many servers close TLS without `close_notify`, which Node takes for the end of such a body.
        ready(!(ends_with_connection && chunk.as_ref().is_err_and(failure::is_unexpected_end)))
    });
    Response::new(status, status_text, headers, chunks.map_err(Error::from).boxed())
}

/// How long a connection may lie idle, by the server's `Keep-Alive: timeout=5, max=100`.
fn idle_limit(headers: &HeaderMap) -> Option<Duration> {
    let parameters = headers.get(KEEP_ALIVE)?.to_str().ok()?.split([',', ';']);
    let (_, seconds) = (parameters.filter_map(|parameter| parameter.split_once('=')))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("timeout"))?;
    let timeout = Duration::from_secs(seconds.trim_matches([' ', '"']).parse().ok()?);
    Some(timeout - KEEP_ALIVE_MARGIN.min(timeout / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_idle_limit_is_a_little_under_the_servers() {
        for (value, millis) in [
            ("timeout=5", Some(4_000)),
            ("max=100, Timeout = \"1\"", Some(500)),
            ("timeout=0", Some(0)),
            ("timeout=-1", None),
            ("max=5", None),
        ] {
            let headers = HeaderMap::from_iter([(KEEP_ALIVE, value.parse().unwrap())]);
            assert_eq!(idle_limit(&headers), millis.map(Duration::from_millis), "{value}");
        }
    }
}
