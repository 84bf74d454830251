//! Reads, writes and invalidations, in one process and in two.

use super::*;

#[test]
fn a_record_comes_back_whole_before_and_after_a_restart() {
    for (key, body_bytes) in [(KEY, 0), (KEY, 100), (KEY, LARGE), (None, 100), (None, LARGE)] {
        let folder = new_folder();
        let mut host = Host::with(folder.path().join("made/on/demand"), key, 1 << 20);
        let body = vec![5; body_bytes];
        let stored = Record { meta: b"meta".into(), body: body.clone(), parts: vec![part("b", "list")] };
        host.disk.write(name("a", "page"), stored, Some(Duration::MAX));
        for _ in 0..2 {
            let found = host.record(name("a", "page")).unwrap();
            assert_eq!((&found.meta[..], &found.body), (&b"meta"[..], &body));
            let parts: Vec<_> = found.parts.iter().map(|part| (&*part.scope, &*part.key)).collect();
            assert_eq!(parts, [(&b"b"[..], &b"list"[..])]);
            host.disk.close();
        }
        assert_eq!(host.problems, []);
    }
}

#[test]
fn every_field_of_a_name_must_be_equal() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    host.put("a", "bc", "value");
    host.flush();
    assert!(!host.has("ab", "c") && !host.has("", "bc"));
    assert!(host.record(Name { rest: b"c".into(), ..name("a", "b") }).is_none());
    assert!(host.record(Name { rest: b"x".into(), ..name("a", "bc") }).is_none());
}

#[test]
fn the_bell_rings_once_until_the_events_are_taken() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    (0..500).for_each(|ticket| host.disk.read(ticket, name("", "key")));
    host.disk.close();
    assert_eq!(host.bell.try_iter().count(), 1);
    host.disk.take_events(&mut host.events);
    assert!((0..500).all(|ticket| host.answer().0 == ticket) && host.events.is_empty());
}

#[test]
fn changes_reach_the_disk_without_a_flush() {
    let folder = new_folder();
    let (mut writer, mut reader) = (Host::open(&folder), Host::open(&folder));
    writer.put("a", "key", "value");
    eventually(|| reader.has("a", "key"));
    writer.disk.invalidate(b"k", None);
    eventually(|| !reader.has("a", "key"));
}

#[test]
fn a_read_does_not_wait_for_a_burst_of_writes() {
    let folder = new_folder();
    let mut host = faults::stalling_host(&folder);
    host.put("a", "old", "value");
    let stall = faults::stall(&mut host);
    (0..2000).for_each(|number| host.put("a", &number.to_string(), vec![1; LARGE]));
    host.disk.flush();
    host.disk.read(0, name("a", "old"));
    stall.end(&mut host);
    assert!(host.answer().1.is_some());
    assert!(matches!(host.next(), Event::Flushed));
    assert_eq!((body_files(&folder).len(), host.problems), (2000, vec![]));
}

#[test]
fn two_writers_on_one_folder_lose_nothing() {
    let folder = new_folder();
    std::thread::scope(|threads| {
        for scope in ["a", "b"] {
            let mut host = Host::open(&folder);
            threads.spawn(move || {
                for number in 0..100 {
                    host.put(scope, &number.to_string(), vec![number; LARGE]);
                    host.disk.invalidate(b"other", None);
                    host.flush();
                }
            });
        }
    });
    let mut host = Host::open(&folder);
    for (scope, number) in (0..100).flat_map(|number| [("a", number), ("b", number)]) {
        assert!(host.get(scope, &number.to_string()) == Some(vec![number; LARGE]));
    }
}

#[test]
fn an_invalidation_by_another_process_covers_a_store_that_was_waiting() {
    use crate::disk::{eraser::Fence, folder::Folder, pending::Backlog, store::Store};

    // The store is driven by hand, so that its commit comes second for certain.
    let folder = new_folder();
    let mut slow = Store::new(Folder::new(folder.path(), KEY).into(), Fence::default(), 1 << 20);
    slow.begin_batch();
    for key in ["covered", "spared"] {
        let room = Backlog::default().reserve(&name("a", key), &record("old")).unwrap();
        slow.write(name("a", key), record("old"), None, room);
    }
    slow.end_batch();
    let mut host = Host::open(&folder);
    host.disk.invalidate(b"cov", None);
    host.flush();
    slow.commit(Instant::now() + PATIENCE).unwrap();
    assert!(!host.has("a", "covered") && host.has("a", "spared"));
}

#[test]
fn invalidations_are_retired_and_still_hold() {
    let folder = new_folder();
    let (mut host, mut other) = (Host::open(&folder), Host::open(&folder));
    for number in 0..300 {
        host.put("a", &format!("dead/{number}"), "value");
        host.put("a", &format!("live/{number}"), "value");
    }
    host.disk.write(name("a", "page"), Record { parts: vec![part("b", "dead/x")], ..record("value") }, None);
    host.flush();
    assert!(other.has("a", "dead/1"));
    host.disk.invalidate(b"dea", None);
    (0..20_000).for_each(|number| host.disk.invalidate(format!("other/{number}").as_bytes(), Some(b"a")));
    host.flush();
    eventually(|| count(&folder, "entries") == 300);
    let kept = || database(&folder).query_row("SELECT total(length(sealed)) FROM invalidations", [], |row| row.get(0));
    eventually(|| kept().is_ok_and(|bytes: f64| bytes < 300_000.0));
    for host in [&mut host, &mut other, &mut Host::open(&folder)] {
        assert!(!host.has("a", "dead/1") && !host.has("a", "page") && host.has("a", "live/1"));
    }
}
