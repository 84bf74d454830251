//! Watches a client open its connections: keeps TLS handshakes off the I/O thread, tells a request whether it opened
//! its own connection, and ends those left over.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::ClientBuilder;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;
use tower::BoxError;
use tower::layer::layer_fn;
use tower::util::MapFuture;

/// So that a burst of connections starts few threads, and one origin's slow certificate holds up no other origin.
const THREADS_PER_CLIENT: usize = 4;

tokio::task_local! {
    static HAS_CONNECTED: Cell<bool>;
}

type Handshake<C> = BoxFuture<'static, Result<C, BoxError>>;

/// A handshake that loses the race to a pooled connection goes on in a task of its own. `pool_ended` stops it.
pub fn watch(builder: ClientBuilder, pool_ended: CancellationToken, may_use_tls: bool) -> ClientBuilder {
    let threads = may_use_tls.then(|| Arc::new(Semaphore::new(THREADS_PER_CLIENT)));
    builder.connector_layer(layer_fn(move |connector| {
        let (pool_ended, threads) = (pool_ended.clone(), threads.clone());
        MapFuture::new(connector, move |handshake| finish(handshake, pool_ended.clone(), threads.clone()))
    }))
}

async fn finish<C: Send + 'static>(
    mut handshake: Handshake<C>,
    pool_ended: CancellationToken,
    threads: Option<Arc<Semaphore>>,
) -> Result<C, BoxError> {
    if let Some(threads) = threads {
        handshake = step_off_thread(handshake, threads).boxed();
    }
    let finished = pool_ended.run_until_cancelled(handshake).await;
    let connection = finished.ok_or_else(|| io::Error::from(io::ErrorKind::ConnectionAborted))??;
    // The task of a handshake that lost the race has no flag.
    let _ = HAS_CONNECTED.try_with(|has_connected| has_connected.set(true));
    Ok(connection)
}

struct CanGoOn(Notify);

impl Wake for CanGoOn {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// rustls verifies a certificate in the middle of a step, and the verifiers of Windows and macOS may ask the network
/// for seconds. So each step runs on another thread. None is held while the handshake waits for its peer.
async fn step_off_thread<C: Send + 'static>(
    mut handshake: Handshake<C>,
    threads: Arc<Semaphore>,
) -> Result<C, BoxError> {
    let can_go_on = Arc::new(CanGoOn(Notify::new()));
    loop {
        let (thread, waker) = (threads.clone().acquire_owned().await?, Waker::from(can_go_on.clone()));
        let step = move || {
            let _held_for_the_step = thread;
            (handshake.poll_unpin(&mut Context::from_waker(&waker)), handshake)
        };
        match tokio::task::spawn_blocking(step).await? {
            (Poll::Ready(outcome), _) => return outcome,
            (Poll::Pending, unfinished) => handshake = unfinished,
        }
        can_go_on.0.notified().await;
    }
}

/// Also says whether the request opened its own connection, which reqwest does not.
pub async fn with_has_connected<T>(request: impl Future<Output = T>) -> (T, bool) {
    HAS_CONNECTED.scope(Cell::new(false), async { (request.await, HAS_CONNECTED.with(Cell::get)) }).await
}
