//! A pool of connections for each origin.
//!
//! reqwest cannot close some of a client's connections, or treat one host differently from the others. So each
//! origin has a client of its own, and gets new connections by getting a new client. Calls on the old one run on.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hashlink::LinkedHashMap;
use reqwest::Client;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::error::Error;
use super::event::lock;
use super::handshakes;
use super::network::Network;
use crate::base_url::origin;

const MAX_IDLE_SOCKETS: usize = 384;
const MAX_IDLE_SOCKETS_PER_ORIGIN: usize = 256;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const SHORTEST_SLEEP: Duration = Duration::from_secs(2);

pub struct Pools {
    network: Network,
    table: Mutex<Table>,
    /// May be too high. It only says when to take the lock and count.
    idle_sockets: AtomicUsize,
}

struct Table {
    made_at: Moment,
    pools_made: u64,
    /// The least recently used is first.
    origins: LinkedHashMap<Box<str>, Origin>,
}

/// What its server has asked for outlasts a change of pool.
struct Origin {
    needs_http1: bool,
    idle_timeout: Duration,
    current: Option<(Client, Arc<Pool>)>,
}

/// What is known of one client's connections. It does not keep the client, and so its idle sockets, alive.
struct Pool {
    id: u64,
    made_at: Instant,
    idle_timeout: Duration,
    uses_system_proxy: bool,
    is_http2: AtomicBool,
    /// reqwest does not say, so each request counts as taking one and leaving one. Only the I/O thread writes it.
    idle_sockets: AtomicUsize,
    _ends_handshakes: DropGuard,
}

/// One request's use of a pool, until its body ends.
pub struct Lease {
    pools: Arc<Pools>,
    pool: Arc<Pool>,
}

/// The pool from which a request's attempt is waiting to hear, if any.
#[derive(Default)]
pub struct AwaitedPool(AtomicU64);

impl AwaitedPool {
    pub(super) fn set(&self, lease: &Lease) {
        self.0.store(lease.pool.id, Relaxed);
    }

    pub(super) fn clear(&self) {
        self.0.store(0, Relaxed);
    }
}

impl Pools {
    pub fn new(network: Network) -> Arc<Self> {
        let table = Table { made_at: Moment::now(), pools_made: 0, origins: LinkedHashMap::new() };
        Arc::new(Self { network, table: Mutex::new(table), idle_sockets: AtomicUsize::new(0) })
    }

    pub fn lease(self: &Arc<Self>, url: &Url) -> Result<(Client, Lease), Error> {
        let (table, now) = (&mut *lock(&self.table), Moment::now());
        // A client's idle timer stands still during sleep, so its dead connections would look fresh.
        if now.has_slept_since(table.made_at) {
            table.made_at = now;
            table.origins.clear();
        }
        let origin = match table.origins.to_back(origin(url)) {
            Some(known) => known,
            None => table.origins.entry(origin(url).into()).or_insert_with(Origin::new),
        };
        origin.current.take_if(|(_, pool)| pool.may_have_idled_past(origin.idle_timeout, now.awake));
        let (client, pool) = match &origin.current {
            Some(current) => current.clone(),
            None => {
                table.pools_made += 1;
                let made = self.make_pool(table.pools_made, url, origin)?;
                origin.current.insert(made).clone()
            }
        };
        if let Some(fewer) = pool.idle_sockets.load(Relaxed).checked_sub(1) {
            pool.idle_sockets.store(fewer, Relaxed);
            self.idle_sockets.fetch_sub(1, Relaxed);
        }
        Ok((client, Lease { pools: self.clone(), pool }))
    }

    pub fn clear(&self) {
        lock(&self.table).origins.clear();
    }

    /// A pool that has been replaced already is left alone, so many timeouts on it cost one reconnection.
    pub fn replace_awaited(&self, awaited: &AwaitedPool) {
        let id = awaited.0.load(Relaxed);
        self.replace_where(|pool| pool.id == id);
    }

    fn replace_where(&self, is_replaced: impl Fn(&Pool) -> bool) {
        for origin in lock(&self.table).origins.values_mut() {
            origin.current.take_if(|(_, pool)| is_replaced(pool));
        }
    }

    fn make_pool(&self, id: u64, url: &Url, origin: &Origin) -> Result<(Client, Arc<Pool>), Error> {
        let pool_ended = CancellationToken::new();
        let route = self.network.route(url)?;
        let may_use_tls = route.may_use_tls(url);
        let builder = (self.network.client_builder(route, origin.needs_http1)?)
            .pool_idle_timeout(origin.idle_timeout)
            .pool_max_idle_per_host(MAX_IDLE_SOCKETS_PER_ORIGIN);
        let client = handshakes::watch(builder, pool_ended.clone(), may_use_tls).build()?;
        let pool = Pool {
            id,
            made_at: Instant::now(),
            idle_timeout: origin.idle_timeout,
            uses_system_proxy: self.network.uses_system_proxy(url),
            is_http2: AtomicBool::new(false),
            idle_sockets: AtomicUsize::new(0),
            _ends_handshakes: pool_ended.drop_guard(),
        };
        Ok((client, Arc::new(pool)))
    }

    /// Forgets the origins that were used least recently, until the idle sockets are within their bound.
    fn trim(&self) {
        let origins = &mut lock(&self.table).origins;
        let mut total: usize = origins.values().map(Origin::weight).sum();
        while total > MAX_IDLE_SOCKETS
            && let Some((_, oldest)) = origins.pop_front()
        {
            total -= oldest.weight();
        }
        self.idle_sockets.store(total, Relaxed);
    }
}

impl Origin {
    fn new() -> Self {
        Self { needs_http1: false, idle_timeout: IDLE_TIMEOUT, current: None }
    }

    /// Its idle sockets, and at least one, which bounds the table too.
    fn weight(&self) -> usize {
        self.current.as_ref().map_or(0, |(_, pool)| pool.idle_sockets.load(Relaxed)).max(1)
    }
}

impl Pool {
    /// A client's idle timeout is fixed. When a server asks for less, the client still serves until it is that old.
    fn may_have_idled_past(&self, limit: Duration, now: Instant) -> bool {
        limit < self.idle_timeout && now.duration_since(self.made_at) >= limit
    }
}

impl Lease {
    /// All its requests share one socket.
    pub fn note_http2(&self) {
        self.pool.is_http2.store(true, Relaxed);
    }

    pub fn limit_idle_time(&self, url: &Url, limit: Duration) {
        if limit < self.pool.idle_timeout
            && let Some(origin) = lock(&self.pools.table).origins.get_mut(origin(url))
        {
            origin.idle_timeout = origin.idle_timeout.min(limit);
        }
    }

    pub fn require_http1(&self, url: &Url) {
        let origins = &mut lock(&self.pools.table).origins;
        let origin = origins.entry(origin(url).into()).or_insert_with(Origin::new);
        if !std::mem::replace(&mut origin.needs_http1, true) {
            origin.current = None;
        }
    }

    /// For every origin, since they all read the same settings.
    pub fn reread_system_proxy(&self) {
        if self.pool.uses_system_proxy {
            self.pools.replace_where(|pool| pool.uses_system_proxy);
        }
    }

    pub fn replace_pool(&self) {
        self.pools.replace_where(|pool| pool.id == self.pool.id);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let most = if self.pool.is_http2.load(Relaxed) { 1 } else { MAX_IDLE_SOCKETS_PER_ORIGIN };
        let idle = self.pool.idle_sockets.load(Relaxed);
        if idle < most {
            self.pool.idle_sockets.store(idle + 1, Relaxed);
            if self.pools.idle_sockets.fetch_add(1, Relaxed) >= MAX_IDLE_SOCKETS {
                self.pools.trim();
            }
        }
    }
}

/// A moment on two clocks, of which one stands still while the machine sleeps.
#[derive(Clone, Copy)]
struct Moment {
    awake: Instant,
    since_boot: boot_time::Instant,
}

impl Moment {
    fn now() -> Self {
        Self { awake: Instant::now(), since_boot: boot_time::Instant::now() }
    }

    fn has_slept_since(self, earlier: Self) -> bool {
        self.since_boot.duration_since(earlier.since_boot) > self.awake.duration_since(earlier.awake) + SHORTEST_SLEEP
    }
}

#[cfg(test)]
mod tests {
    use super::super::network::Proxy;
    use super::*;

    fn pools() -> Arc<Pools> {
        Pools::new(Network::new(Proxy::None, None).unwrap())
    }

    fn lease(pools: &Arc<Pools>, port: usize) -> Lease {
        pools.lease(&format!("http://localhost:{port}/").parse().unwrap()).unwrap().1
    }

    #[test]
    fn connections_from_before_a_sleep_are_dropped() {
        let pools = pools();
        let before = lease(&pools, 1).pool.id;
        assert_eq!(lease(&pools, 1).pool.id, before);
        lock(&pools.table).made_at.since_boot -= SHORTEST_SLEEP * 2;
        assert_ne!(lease(&pools, 1).pool.id, before);
    }

    #[test]
    fn a_pool_serves_until_it_is_as_old_as_the_servers_idle_limit() {
        let (pools, limit) = (pools(), Duration::from_secs(30));
        let first = lease(&pools, 1);
        first.limit_idle_time(&"http://localhost:1/".parse().unwrap(), limit);
        assert_eq!(lease(&pools, 1).pool.id, first.pool.id);
        assert!(first.pool.may_have_idled_past(limit, first.pool.made_at + limit));
    }

    #[test]
    fn a_late_timeout_on_a_replaced_pool_spares_the_new_one() {
        let (pools, awaited) = (pools(), AwaitedPool::default());
        let old = lease(&pools, 1);
        awaited.set(&old);
        pools.replace_awaited(&awaited);
        let new = lease(&pools, 1).pool.id;
        assert_ne!(new, old.pool.id);
        pools.replace_awaited(&awaited);
        assert_eq!(lease(&pools, 1).pool.id, new);
    }

    #[test]
    fn the_table_is_bounded_and_keeps_the_origin_in_use() {
        let pools = pools();
        let in_use = lease(&pools, 1).pool.id;
        for port in 2..MAX_IDLE_SOCKETS * 2 {
            lease(&pools, port);
            assert_eq!(lease(&pools, 1).pool.id, in_use);
        }
        assert_eq!(lock(&pools.table).origins.len(), MAX_IDLE_SOCKETS);
    }
}
