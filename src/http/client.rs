//! One coordinator's connections, and sending one hop over them.

use std::cell::Cell;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use http::{HeaderValue, Method};
use reqwest::Client;
use tower::util::MapResponseLayer;
use url::{Host, Url};

use super::error::{Error, ErrorKind, find_cause, is_dead_connection};
use super::event::lock;
use super::request::{BadRequest, latin1_value};
use super::trust::{ExtraRoots, tls_config};

const USER_AGENT: &str = concat!("arkme-coordinator/", env!("CARGO_PKG_VERSION"));
const SHORTEST_SLEEP: Duration = Duration::from_secs(2);
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const STREAM_WINDOW: u32 = 4 << 20;
/// So wide that streams which nobody reads cannot use it up and stall the others on their connection.
const CONNECTION_WINDOW: u32 = 1 << 30;
const MAX_HEADER_BYTES: u32 = 256 << 10;

tokio::task_local! {
    /// Whether the request that this task is sending opened its own connection. reqwest does not say.
    static HAS_CONNECTED: Cell<bool>;
}

pub enum Proxy {
    System,
    None,
    Explicit(Box<reqwest::Proxy>),
}

impl Proxy {
    pub fn parse(text: &str) -> Result<Self, BadRequest> {
        (Url::parse(text).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https" | "socks4" | "socks4a" | "socks5" | "socks5h"))
            .and_then(|url| reqwest::Proxy::all(url).ok())
            .map(|proxy| Self::Explicit(Box::new(proxy)))
            .ok_or_else(|| BadRequest("network.proxy must be false or an http:, https: or socks5: URL".into()))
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
}

/// A moment on two clocks, of which only the second goes on while the machine sleeps.
#[derive(Clone, Copy)]
struct Moment(Instant, boot_time::Instant);

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), boot_time::Instant::now())
    }

    fn has_slept_since(self, earlier: Self) -> bool {
        self.1.duration_since(earlier.1) > self.0.duration_since(earlier.0) + SHORTEST_SLEEP
    }
}

struct Pools {
    made_at: Moment,
    direct: Option<Client>,
    proxied: Option<Client>,
}

impl Pools {
    fn new() -> Self {
        Self { made_at: Moment::now(), direct: None, proxied: None }
    }
}

pub struct Clients {
    network: Network,
    pools: Mutex<Pools>,
}

impl Clients {
    pub fn new(network: Network) -> Self {
        Self { network, pools: Mutex::new(Pools::new()) }
    }

    /// Closes idle connections now, and the others when their attempts end.
    pub fn disconnect(&self) {
        *lock(&self.pools) = Pools::new();
    }

    /// A GET or HEAD is made and sent again when a reused connection turns out to be dead.
    pub async fn send(&self, make: impl Fn() -> reqwest::Request) -> Result<reqwest::Response, Error> {
        let mut resends = 0;
        loop {
            let request = make();
            let is_safe = matches!(*request.method(), Method::GET | Method::HEAD);
            let response = self.client_for(request.url())?.execute(request);
            let watched = async { (response.await, HAS_CONNECTED.with(Cell::get)) };
            match HAS_CONNECTED.scope(Cell::new(false), watched).await {
                (Ok(response), _) => return Ok(response),
                (Err(error), false) if is_safe && resends < most_resends(&error) && is_dead_connection(&error) => {
                    resends += 1
                }
                (Err(error), _) => {
                    let error = Error::from(error);
                    return Err(Error { never_left: error.never_left && resends == 0, ..error });
                }
            }
        }
    }

    fn client_for(&self, url: &Url) -> Result<Client, Error> {
        let mut pools = lock(&self.pools);
        // The pool's own idle timer stands still during sleep, so its dead connections would look fresh.
        if Moment::now().has_slept_since(pools.made_at) {
            *pools = Pools::new();
        }
        let is_direct = match self.network.proxy {
            Proxy::System => is_loopback(url),
            Proxy::None => true,
            Proxy::Explicit(_) => false,
        };
        let pool = if is_direct { &mut pools.direct } else { &mut pools.proxied };
        Ok(match pool {
            Some(client) => client.clone(),
            None => pool.insert(self.build(is_direct).map_err(Error::before_sending)?).clone(),
        })
    }

    fn build(&self, is_direct: bool) -> Result<Client, Error> {
        let tls =
            tls_config(&self.network.roots).map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
        let builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(self.network.user_agent.clone())
            // reqwest would carry custom headers across origins and add a Referer.
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http1_max_headers(1_000)
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .connector_layer(MapResponseLayer::new(|connection| {
                // A connection that lost the race to a pooled one is finished in another task, which has no flag.
                let _ = HAS_CONNECTED.try_with(|has_connected| has_connected.set(true));
                connection
            }));
        let builder = match &self.network.proxy {
            _ if is_direct => builder.no_proxy(),
            Proxy::Explicit(proxy) => builder.proxy((**proxy).clone()),
            _ => builder,
        };
        Ok(builder.build()?)
    }
}

/// Each resend uses up one dead connection of the pool. For HTTP/2 the pool holds only one, and a request that
/// shares another's new connection cannot tell that from a reused one.
fn most_resends(error: &reqwest::Error) -> usize {
    let connection = find_cause::<hyper_util::client::legacy::Error>(error).and_then(|error| error.connect_info());
    if connection.is_some_and(|connection| !connection.is_negotiated_h2()) { 256 } else { 1 }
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
    fn connections_from_before_a_sleep_are_dropped() {
        let clients = Clients::new(Network::new(Proxy::System, None).unwrap());
        let (near, far) = ("http://localhost/".parse().unwrap(), "http://far.example/".parse().unwrap());
        clients.client_for(&far).unwrap();
        clients.client_for(&near).unwrap();
        assert!(lock(&clients.pools).proxied.is_some());

        lock(&clients.pools).made_at.1 -= SHORTEST_SLEEP * 2;
        clients.client_for(&near).unwrap();
        assert!(lock(&clients.pools).proxied.is_none());
    }

    #[test]
    fn loopback_is_known_in_each_spelling() {
        let is_loopback = |host| is_loopback(&format!("http://{host}/").parse().unwrap());
        assert!(
            ["LOCALHOST", "app.localhost.", "127.8.9.1", "[::1]", "[::ffff:127.0.0.1]"].into_iter().all(is_loopback)
        );
        assert!(!["localhost.example", "notlocalhost", "128.0.0.1", "[::2]"].into_iter().any(is_loopback));
    }
}
