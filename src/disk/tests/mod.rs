//! Tests of the store through its public methods, on real folders.

mod damage;
mod erasing;
mod faults;
mod fuzz;
mod model;
mod order;
mod privacy;
mod space;

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use tempfile::{TempDir, tempdir};

use super::{Disk, Event, Name, Options, Part, Problem, Record};

const KEY: Option<[u8; 32]> = Some([7; 32]);
const PATIENCE: Duration = Duration::from_secs(30);
/// A body of this size gets a file of its own.
const LARGE: usize = 30_000;

/// A store whose methods wait for their answers.
struct Host {
    disk: Disk<Record>,
    bell: Receiver<()>,
    events: VecDeque<Event<Record>>,
    problems: Vec<Problem>,
}

impl Host {
    fn open(folder: impl AsRef<Path>) -> Self {
        Self::with(folder, KEY, 1 << 30)
    }

    fn with(folder: impl AsRef<Path>, key: Option<[u8; 32]>, max_bytes: u64) -> Self {
        Self::decoding(Options { path: folder.as_ref().to_owned(), key, max_bytes }, Some)
    }

    fn decoding(options: Options, decode: fn(Record) -> Option<Record>) -> Self {
        let (ring, bell) = mpsc::channel();
        let disk = Disk::open(options, decode, move || _ = ring.send(()));
        Self { disk, bell, events: VecDeque::new(), problems: Vec::new() }
    }

    /// The next event that is not a problem.
    fn next(&mut self) -> Event<Record> {
        loop {
            match self.events.pop_front() {
                Some(Event::Problem(problem)) => self.problems.push(problem),
                Some(event) => return event,
                None => {
                    self.bell.recv_timeout(PATIENCE).expect("an answer");
                    self.disk.take_events(&mut self.events);
                }
            }
        }
    }

    fn answer(&mut self) -> (u64, Option<Record>) {
        let Event::Read { ticket, found } = self.next() else { panic!("a flush was answered in place of a read") };
        (ticket, found)
    }

    fn record(&mut self, name: Name) -> Option<Record> {
        self.disk.read(0, name);
        self.answer().1
    }

    fn get(&mut self, scope: &str, key: &str) -> Option<Vec<u8>> {
        self.record(name(scope, key)).map(|record| record.body)
    }

    fn has(&mut self, scope: &str, key: &str) -> bool {
        self.get(scope, key).is_some()
    }

    fn put(&mut self, scope: &str, key: &str, body: impl Into<Vec<u8>>) {
        self.disk.write(name(scope, key), record(body), None);
    }

    fn flush(&mut self) {
        self.disk.flush();
        assert!(matches!(self.next(), Event::Flushed));
    }
}

fn name(scope: &str, key: &str) -> Name {
    Name { scope: scope.as_bytes().into(), key: key.as_bytes().into(), rest: Vec::new() }
}

fn part(scope: &str, key: &str) -> Part {
    Part { scope: scope.as_bytes().into(), key: key.as_bytes().into() }
}

fn record(body: impl Into<Vec<u8>>) -> Record {
    Record { meta: Vec::new(), body: body.into(), parts: Vec::new() }
}

fn new_folder() -> TempDir {
    tempdir().unwrap()
}

/// Every file and folder below this one. Those that vanish meanwhile are left out.
fn paths(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path());
    children.flat_map(|child| [paths(&child), vec![child]].concat()).collect()
}

fn contents(folder: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
    paths(folder.as_ref()).into_iter().map(|path| (path.clone(), fs::read(path).unwrap_or_default())).collect()
}

fn size(folder: impl AsRef<Path>) -> u64 {
    let files = paths(folder.as_ref()).into_iter().filter_map(|path| fs::metadata(path).ok());
    files.filter(|file| file.is_file()).map(|file| file.len()).sum()
}

fn body_files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    paths(folder.as_ref()).into_iter().filter(|path| path.extension().is_some_and(|it| it == "body")).collect()
}

fn index_file(folder: impl AsRef<Path>) -> PathBuf {
    folder.as_ref().join("arkme-v1/index-1/index.sqlite")
}

fn database(folder: impl AsRef<Path>) -> rusqlite::Connection {
    rusqlite::Connection::open(index_file(folder)).unwrap()
}

fn count(folder: impl AsRef<Path>, table: &str) -> i64 {
    database(folder).query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

/// For upkeep, which gives no event.
#[track_caller]
fn eventually(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "it never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}
