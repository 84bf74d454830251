//! The thread that attempts run on. napi-rs's own runtime would start a thread per core at load.

use std::cell::{Ref, RefCell};
use std::io;
use std::panic::AssertUnwindSafe;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{AbortHandle, AbortRegistration, Abortable, BoxFuture};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::error::{Error, ErrorKind};
use super::event::Event;
use super::exchange::Attempt;

/// A DNS look-up cannot be cancelled, and a stuck one must not hold up a worker's exit for long.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(2);
const STAY_AWAKE: Duration = Duration::from_micros(100);

enum Job {
    Attempt(Attempt, AbortRegistration),
    Task(BoxFuture<'static, ()>),
}

struct IoThread {
    // Spawning from outside wakes the runtime with a system call each time; a channel does so once per batch.
    jobs: mpsc::UnboundedSender<Job>,
    runtime: Handle,
    thread: JoinHandle<()>,
}

/// The I/O thread of all the coordinators on one JavaScript thread. It starts with the first attempt.
#[derive(Default)]
pub struct Io(RefCell<Option<IoThread>>);

/// Dropping it aborts the attempt.
pub struct Running(pub(super) AbortHandle);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl IoThread {
    fn start() -> io::Result<Self> {
        const NAME: &str = "arkme-io";
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().thread_name(NAME).build()?;
        let (jobs, mut received) = mpsc::unbounded_channel();
        let take_jobs = async move {
            let mut last_gap = Duration::MAX;
            while let Some(job) = next_job(&mut received, &mut last_gap).await {
                match job {
                    Job::Attempt(attempt, abort) => drop(tokio::spawn(Abortable::new(run(attempt), abort))),
                    Job::Task(task) => drop(tokio::spawn(task)),
                }
            }
        };
        let handle = runtime.handle().clone();
        let thread = std::thread::Builder::new().name(NAME.into()).spawn(move || {
            runtime.block_on(take_jobs);
            runtime.shutdown_timeout(SHUTDOWN_PATIENCE);
        })?;
        Ok(Self { jobs, runtime: handle, thread })
    }
}

impl Io {
    fn started(&self) -> Result<Ref<'_, IoThread>, Error> {
        if self.0.borrow().is_none() {
            let cannot_start = |error| Error::new(ErrorKind::Internal, format!("the I/O thread cannot start: {error}"));
            self.0.replace(Some(IoThread::start().map_err(|error| cannot_start(error).before_sending())?));
        }
        Ref::filter_map(self.0.borrow(), Option::as_ref).map_err(|_| Error::panicked())
    }

    pub(super) fn runtime(&self) -> Result<Handle, Error> {
        Ok(self.started()?.runtime.clone())
    }

    pub(super) fn run(&self, attempt: Attempt) -> Result<Running, Error> {
        let (handle, registration) = AbortHandle::new_pair();
        self.started()?
            .jobs
            .send(Job::Attempt(attempt, registration))
            .map_err(|_| Error::panicked().before_sending())?;
        Ok(Running(handle))
    }

    /// For what follows an attempt. If the thread never started there was none, and the task is dropped.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.borrow().as_ref().map(|io| io.jobs.send(Job::Task(task.boxed())));
    }

    /// For work on files that would hold up the host's thread.
    pub(super) fn run_blocking(&self, work: impl FnOnce() + Send + 'static) {
        match self.runtime() {
            Ok(runtime) => drop(runtime.spawn_blocking(work)),
            Err(_) => work(),
        }
    }

    /// Drops every attempt and waits for the thread to end.
    pub fn stop(&self) {
        if let Some(IoThread { jobs, thread, .. }) = self.0.take() {
            drop(jobs);
            drop(thread.join());
        }
    }
}

/// Waking a sleeping core takes longer than a reply from a nearby server. So while jobs follow one another that
/// closely, and only then, the thread stays awake for the next.
async fn next_job(jobs: &mut mpsc::UnboundedReceiver<Job>, last_gap: &mut Duration) -> Option<Job> {
    if let Ok(job) = jobs.try_recv() {
        return Some(job);
    }
    let began = Instant::now();
    while *last_gap < STAY_AWAKE * 2 && jobs.is_empty() && began.elapsed() < STAY_AWAKE {
        tokio::task::yield_now().await;
    }
    let job = jobs.recv().await;
    *last_gap = began.elapsed();
    job
}

pub(super) async fn run(attempt: Attempt) {
    let result = AssertUnwindSafe(attempt.run()).catch_unwind().await.unwrap_or_else(|_| Err(Error::panicked()));
    attempt.reporter.report(result.unwrap_or_else(Event::Failed));
}

/// For work that would hold up other replies.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::panicked())?
}
