//! A disk that is locked, cannot be written or hangs, and panics on the thread.

use super::*;
use crate::disk::command::Edit;

/// Reading an entry whose meta names a file holds the thread for as long as that file is empty.
pub fn stalling_host(folder: &TempDir) -> Host {
    Host::decoding(Options { path: folder.path().into(), key: KEY, max_bytes: 1 << 30 }, |record| {
        let signal = String::from_utf8_lossy(&record.meta).into_owned();
        if !signal.is_empty() {
            fs::write(&signal, "").unwrap();
            eventually(|| fs::read(&signal).map_or(true, |contents| !contents.is_empty()));
        }
        Some(record)
    })
}

pub struct Stall(TempDir);

/// Writes all that is pending, and returns once the thread is held.
pub fn stall(host: &mut Host) -> Stall {
    let stall = Stall(new_folder());
    let signal = stall.0.path().join("signal");
    host.disk.write(name("stall", ""), Record { meta: signal.to_str().unwrap().into(), ..record("") }, None);
    host.flush();
    host.disk.read(0, name("stall", ""));
    eventually(|| signal.exists());
    stall
}

impl Stall {
    pub fn end(self, host: &mut Host) {
        fs::write(self.0.path().join("signal"), "go").unwrap();
        host.answer();
    }
}

fn lock(folder: &TempDir) -> rusqlite::Connection {
    let other = database(folder);
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    other
}

#[test]
fn changes_are_seen_while_they_wait_for_a_lock_and_land_after_it() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    ["kept", "removed", "invalid"].iter().for_each(|key| host.put("a", key, "old"));
    host.flush();
    let other = lock(&folder);
    host.put("a", "new", "value");
    host.disk.remove(name("a", "removed"));
    host.disk.invalidate(b"inv", None);
    let seen = |host: &mut Host| ["kept", "new", "removed", "invalid"].map(|key| host.has("a", key));
    assert_eq!(seen(&mut host), [true, true, false, false]);
    drop(other);
    host.disk.close();
    assert_eq!((seen(&mut host), host.problems), ([true, true, false, false], vec![]));
}

#[test]
fn what_cannot_be_written_is_erased_or_hidden() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    for scope in ["invalidated", "removed", "replaced", "spared"] {
        host.put(scope, "key", "old");
        host.put(scope, "other", "old");
    }
    host.flush();
    let other = lock(&folder);
    host.disk.invalidate(b"key", Some(b"invalidated"));
    host.disk.remove(name("removed", "key"));
    host.disk.remove(name("spared", "never stored"));
    host.put("replaced", "key", "new");
    host.flush();
    assert!(!host.has("replaced", "key"));
    drop(other);
    host.disk.close();
    assert!(!host.has("invalidated", "other") && !host.has("removed", "key") && !host.has("replaced", "key"));
    assert!(host.has("replaced", "other") && host.has("spared", "key"));
    assert_eq!(host.problems, [Problem::Locked]);
}

#[test]
fn an_invalidation_of_all_scopes_that_close_cannot_write_erases_them_all() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    host.put("a", "other", "old");
    host.put("", "other", "old");
    host.flush();
    let other = lock(&folder);
    host.disk.invalidate(b"key", None);
    drop(host);
    drop(other);
    let mut host = Host::open(&folder);
    assert!(!host.has("a", "other") && !host.has("", "other"));
}

#[test]
fn an_index_that_is_locked_against_reading_is_a_miss_and_keeps_its_entries() {
    let folder = new_folder();
    Host::open(&folder).put("a", "key", "value");
    let other = database(&folder);
    other.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").unwrap();
    let mut host = Host::open(&folder);
    assert!(!host.has("a", "key"));
    drop(other);
    assert!(host.has("a", "key"));
    assert_eq!(host.problems, [Problem::Locked]);
}

#[test]
fn a_body_that_cannot_be_written_takes_the_older_entry_and_nothing_else() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    ["key", "invalid", "other"].iter().for_each(|key| host.put("a", key, "old"));
    host.flush();
    fs::create_dir(index_file(&folder).with_file_name("bodies/0.body")).unwrap();
    host.put("a", "key", vec![1; LARGE]);
    host.disk.invalidate(b"inv", None);
    host.disk.close();
    assert_eq!(["key", "invalid", "other"].map(|key| host.has("a", key)), [false, false, true]);
    assert_eq!(host.problems.len(), 1);
}

#[test]
fn a_folder_that_cannot_be_made_gives_misses_and_one_report_until_it_can() {
    let folder = new_folder();
    let obstacle = folder.path().join("file");
    fs::write(&obstacle, "").unwrap();
    let mut host = Host::open(obstacle.join("cache"));
    for _ in 0..20 {
        host.put("a", "key", "value");
        host.disk.invalidate(b"other", None);
        host.flush();
        assert!(!host.has("a", "key"));
    }
    assert_eq!(host.problems, [Problem::Unavailable]);
    fs::remove_file(obstacle).unwrap();
    host.put("a", "key", "value");
    host.disk.close();
    assert!(host.has("a", "key"));
}

#[test]
fn a_store_past_the_backlog_is_dropped_with_the_older_entry() {
    let folder = new_folder();
    let mut host = stalling_host(&folder);
    host.put("a", "key", "old");
    let stall = stall(&mut host);
    host.put("a", "huge", vec![0; 128 << 20]);
    host.put("a", "key", "new");
    host.disk.remove(name("a", "huge"));
    stall.end(&mut host);
    assert!(!host.has("a", "key"));
    host.put("a", "key", "newer");
    assert_eq!((host.get("a", "key"), host.problems), (Some("newer".into()), vec![Problem::Overloaded]));
}

#[test]
fn close_gives_up_on_a_thread_that_hangs_and_answers_for_it() {
    let folder = new_folder();
    let mut host = stalling_host(&folder);
    host.put("a", "key", "old");
    let _stall = stall(&mut host);
    host.disk.invalidate(b"key", None);
    host.disk.flush();
    host.disk.close();
    assert!(host.answer().1.is_none() && matches!(host.next(), Event::Flushed));
    assert!(!host.has("a", "key"));
    assert_eq!(host.problems, [Problem::Unavailable]);
}

#[test]
fn a_thread_that_hangs_at_close_costs_the_next_run_its_entries_only_if_it_owed_an_invalidation() {
    for is_owed in [true, false] {
        let folder = new_folder();
        let mut host = stalling_host(&folder);
        host.put("a", "key", "old");
        host.disk.invalidate(b"written", None);
        let _stall = stall(&mut host);
        if is_owed {
            host.disk.invalidate(b"key", None);
        }
        host.disk.close();
        assert_eq!(Host::open(&folder).has("a", "key"), !is_owed);
    }
}

#[test]
fn close_does_not_wait_for_reads_that_have_not_begun() {
    let folder = new_folder();
    let options = Options { path: folder.path().into(), key: KEY, max_bytes: 1 << 30 };
    let mut host = Host::decoding(options, |record| {
        std::thread::sleep(Duration::from_millis(100));
        Some(record)
    });
    host.put("a", "slow", "value");
    (0..100).for_each(|ticket| host.disk.read(ticket, name("a", "slow")));
    host.put("a", "last", "value");
    host.disk.close();
    assert!(Host::open(&folder).has("a", "last"));
}

#[test]
fn a_panic_on_the_thread_loses_no_invalidation_and_the_store_goes_on() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    host.put("a", "key", "old");
    host.flush();
    host.disk.invalidate(b"key", None);
    host.disk.send(Edit::Panic);
    assert!(!host.has("a", "key"));
    host.put("a", "key", "new");
    host.disk.close();
    assert_eq!((host.get("a", "key"), host.problems), (Some("new".into()), vec![Problem::Unavailable]));
}

#[test]
fn an_entry_that_does_not_decode_is_a_damaged_miss() {
    let folder = new_folder();
    let mut host = Host::decoding(Options { path: folder.path().into(), key: KEY, max_bytes: 1 << 20 }, |record| {
        assert_ne!(record.body, b"panics");
        (record.body == b"good").then_some(record)
    });
    let bodies = ["panics", "bad", "good"];
    bodies.iter().for_each(|body| host.put("a", body, *body));
    assert_eq!((bodies.map(|key| host.has("a", key)), host.problems), ([false, false, true], vec![Problem::Damaged]));
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_thread_stays_asleep_and_close_leaves_no_file_open() {
    use std::sync::atomic::{AtomicU64, Ordering};

    static THREAD_ID: AtomicU64 = AtomicU64::new(0);
    let folder = new_folder();
    let mut host = Host::decoding(Options { path: folder.path().into(), key: KEY, max_bytes: 1 << 20 }, |record| {
        let thread = fs::read_link("/proc/thread-self").ok()?;
        THREAD_ID.store(thread.file_name()?.to_str()?.parse().ok()?, Ordering::SeqCst);
        Some(record)
    });
    host.put("a", "key", "value");
    assert!(host.has("a", "key"));
    let status = || fs::read_to_string(format!("/proc/self/task/{THREAD_ID:?}/status")).unwrap();
    let switches = || status().lines().filter(|line| line.contains("ctxt_switches")).collect::<String>();
    eventually(|| {
        let before = switches();
        std::thread::sleep(Duration::from_millis(400));
        before == switches()
    });
    host.disk.close();
    let open_files = fs::read_dir("/proc/self/fd").unwrap().flatten().filter_map(|it| fs::read_link(it.path()).ok());
    assert_eq!(open_files.filter(|path| path.starts_with(&folder)).count(), 0);
}
