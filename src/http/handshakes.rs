//! Watches a client open its connections: tells a request whether it opened its own, and ends those left over.

use std::cell::Cell;
use std::io;

use reqwest::ClientBuilder;
use tokio_util::sync::CancellationToken;
use tower::BoxError;
use tower::layer::layer_fn;
use tower::util::MapFuture;

tokio::task_local! {
    static HAS_CONNECTED: Cell<bool>;
}

/// A handshake that loses the race to a pooled connection goes on in a task of its own. `pool_ended` stops it.
pub fn watch(builder: ClientBuilder, pool_ended: CancellationToken) -> ClientBuilder {
    builder.connector_layer(layer_fn(move |connector| {
        let pool_ended = pool_ended.clone();
        MapFuture::new(connector, move |handshake| finish(handshake, pool_ended.clone()))
    }))
}

async fn finish<C>(
    handshake: impl Future<Output = Result<C, BoxError>>,
    pool_ended: CancellationToken,
) -> Result<C, BoxError> {
    let finished = pool_ended.run_until_cancelled(handshake).await;
    let connection = finished.ok_or_else(|| io::Error::from(io::ErrorKind::ConnectionAborted))??;
    // The task of a handshake that lost the race has no flag.
    let _ = HAS_CONNECTED.try_with(|has_connected| has_connected.set(true));
    Ok(connection)
}

/// Also says whether the request opened its own connection, which reqwest does not.
pub async fn with_has_connected<T>(request: impl Future<Output = T>) -> (T, bool) {
    HAS_CONNECTED.scope(Cell::new(false), async { (request.await, HAS_CONNECTED.with(Cell::get)) }).await
}
