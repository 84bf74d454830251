//! The host's network options, and the client that they make for one origin.

use std::time::Duration;

use http::HeaderValue;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, ClientBuilder, NoProxy};
use url::{Host, Url};

use super::error::{Error, ErrorKind};
use super::request::{BadRequest, latin1_value};
use super::roots::ExtraRoots;
use super::system_proxy::{Settings, parse_proxy_url};
use super::trust::tls_config;
use crate::base_url::origin;

const USER_AGENT: &str = concat!("arkme-coordinator/", env!("CARGO_PKG_VERSION"));
/// For the name look-up, the proxy and the TLS handshake together.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// As in Node's `fetch`. The system of a slow server still answers these probes, so they end only a dead connection.
const TCP_PROBE_DELAY: Duration = Duration::from_secs(60);
const STREAM_WINDOW: u32 = 4 << 20;
/// So wide that streams which nobody reads cannot use it up and stall the others on their connection.
const CONNECTION_WINDOW: u32 = 1 << 30;
const MAX_HEADERS: usize = 1_000;
const MAX_HEADER_BYTES: u32 = 256 << 10;

pub enum Proxy {
    System,
    None,
    Explicit(Box<reqwest::Proxy>),
}

impl Proxy {
    pub fn parse(text: &str) -> Result<Self, BadRequest> {
        parse_proxy_url(text)
            .and_then(|url| reqwest::Proxy::all(url).ok())
            .map(|proxy| Self::Explicit(Box::new(proxy)))
            .ok_or_else(|| BadRequest("network.proxy must be false or an http:, https: or socks5: URL".into()))
    }
}

/// How the connections to one origin are made.
pub(super) enum Route {
    Direct,
    /// reqwest reads `HTTP_PROXY` and the like by itself.
    ByEnvironment,
    Through(Box<reqwest::Proxy>),
}

impl Route {
    /// A proxy may speak TLS too.
    pub fn may_use_tls(&self, url: &Url) -> bool {
        url.scheme() == "https" || !matches!(self, Self::Direct)
    }
}

pub struct Network {
    pub proxy: Proxy,
    pub roots: ExtraRoots,
    pub user_agent: HeaderValue,
}

impl Network {
    pub fn new(proxy: Proxy, user_agent: Option<&str>) -> Result<Self, BadRequest> {
        let user_agent = latin1_value(user_agent.unwrap_or(USER_AGENT))
            .ok_or_else(|| BadRequest("network.userAgent must be Latin-1 text without line breaks".into()))?;
        Ok(Self { proxy, roots: ExtraRoots::default(), user_agent })
    }

    pub(super) fn uses_system_proxy(&self, url: &Url) -> bool {
        matches!(self.proxy, Proxy::System) && !is_loopback(url)
    }

    /// Reads the system's proxy anew. The environment's variables come before the system's settings.
    pub(super) fn route(&self, url: &Url) -> Result<Route, Error> {
        Ok(match &self.proxy {
            Proxy::Explicit(proxy) => Route::Through(proxy.clone()),
            _ if !self.uses_system_proxy(url) => Route::Direct,
            _ if origin(url).parse().is_ok_and(|uri| Matcher::from_env().intercept(&uri).is_some()) => {
                Route::ByEnvironment
            }
            _ => match Settings::read().proxy_for(url)? {
                Some(proxy) => Route::Through(Box::new(reqwest::Proxy::all(proxy)?.no_proxy(NoProxy::from_env()))),
                None => Route::Direct,
            },
        })
    }

    pub(super) fn client_builder(&self, route: Route, needs_http1: bool) -> Result<ClientBuilder, Error> {
        let mut tls = tls_config(&self.roots).map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
        tls.alpn_protocols =
            if needs_http1 { vec![b"http/1.1".into()] } else { vec![b"h2".into(), b"http/1.1".into()] };
        let builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(self.user_agent.clone())
            // reqwest would carry custom headers across origins and add a Referer.
            .redirect(reqwest::redirect::Policy::none())
            // reqwest would resend outside the engine's limits.
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_keepalive(TCP_PROBE_DELAY)
            .tcp_keepalive_interval(None)
            .tcp_keepalive_retries(None)
            // Some devices know a header only as `Authorization`.
            .http1_title_case_headers()
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .http1_max_headers(MAX_HEADERS)
            // There is no HTTP/2 ping: a busy server would miss it, and lose calls that still have time.
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .http2_max_header_list_size(MAX_HEADER_BYTES);
        // reqwest's 30 s would end an upload that a server is slow to read, whatever the call's timeout.
        #[cfg(target_os = "linux")]
        let builder = builder.tcp_user_timeout(None);
        Ok(match route {
            Route::Direct => builder.no_proxy(),
            Route::ByEnvironment => builder,
            Route::Through(proxy) => builder.proxy(*proxy),
        })
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_known_in_each_spelling() {
        let is_loopback = |host| is_loopback(&format!("http://{host}/").parse().unwrap());
        assert!(
            ["LOCALHOST", "app.localhost.", "127.8.9.1", "[::1]", "[::ffff:127.0.0.1]"].into_iter().all(is_loopback)
        );
        assert!(!["localhost.example", "notlocalhost", "128.0.0.1", "[::2]"].into_iter().any(is_loopback));
    }
}
