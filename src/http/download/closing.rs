//! Downloads that have ended and still hold their lock, to finish writing. One that starts meanwhile waits for that,
//! or a pause and an immediate restart would begin from the first byte.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tokio::sync::watch;

use crate::http::event::lock;

/// Of the whole process, since the next download may belong to another coordinator.
static CLOSING: Mutex<Vec<(PathBuf, watch::Receiver<()>)>> = Mutex::new(Vec::new());

/// Dropping it ends the wait.
pub struct Closing {
    open: watch::Sender<()>,
}

impl Closing {
    pub fn begin(to: &Path) -> Self {
        let (open, closed) = watch::channel(());
        lock(&CLOSING).push((to.into(), closed));
        Self { open }
    }

    pub async fn wait_for(to: &Path) {
        let awaited: Vec<_> =
            lock(&CLOSING).iter().filter(|(path, _)| path == to).map(|(_, closed)| closed.clone()).collect();
        for mut closed in awaited {
            let _ = closed.changed().await;
        }
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        let own = self.open.subscribe();
        lock(&CLOSING).retain(|(_, closed)| !closed.same_channel(&own));
    }
}
