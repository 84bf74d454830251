//! The bound on the folder's size.

use super::*;

const MAX_BYTES: u64 = 1 << 20;

fn fill(host: &mut Host, keys: std::ops::Range<u32>, body_bytes: usize) {
    keys.for_each(|number| host.put("a", &number.to_string(), vec![1; body_bytes]));
    host.flush();
}

#[test]
fn the_folder_stays_within_its_bound_and_uses_most_of_it() {
    let folder = new_folder();
    let mut host = Host::with(&folder, KEY, MAX_BYTES);
    let mut next = 0;
    for (entries, body_bytes) in [(100, LARGE), (3000, 300), (400, 5000), (10, 200_000)] {
        for _ in 0..10 {
            fill(&mut host, next..next + entries / 10, body_bytes);
            next += entries / 10;
            assert!(size(&folder) <= MAX_BYTES, "{} with bodies of {body_bytes}", size(&folder));
        }
        assert!(size(&folder) > MAX_BYTES * 2 / 3 && host.has("a", &(next - 1).to_string()));
    }
}

#[test]
fn the_least_recently_used_goes_first_also_after_a_restart() {
    let folder = new_folder();
    let mut host = Host::with(&folder, KEY, MAX_BYTES);
    fill(&mut host, 0..20, LARGE);
    assert!(host.has("a", "0"));
    drop(host);
    let mut host = Host::with(&folder, KEY, MAX_BYTES);
    fill(&mut host, 20..35, LARGE);
    assert_eq!(["0", "1", "2", "19", "34"].map(|key| host.has("a", key)), [true, false, false, true, true]);
}

#[test]
fn expired_entries_go_before_older_ones() {
    let folder = new_folder();
    let mut host = Host::with(&folder, KEY, MAX_BYTES);
    host.disk.write(name("a", "oldest"), record(vec![1; LARGE]), Some(Duration::from_secs(3600)));
    host.disk.write(name("a", "expired"), record(vec![1; 600_000]), Some(Duration::ZERO));
    fill(&mut host, 0..20, LARGE);
    assert!(host.has("a", "oldest") && !host.has("a", "expired"));
}

#[test]
fn an_entry_larger_than_the_bound_displaces_only_its_older_self() {
    let folder = new_folder();
    let mut host = Host::with(&folder, KEY, MAX_BYTES);
    fill(&mut host, 0..2, 100);
    fill(&mut host, 0..1, MAX_BYTES as usize);
    assert!(!host.has("a", "0") && host.has("a", "1"));
}

#[test]
fn a_lower_bound_gives_space_back_and_keeps_the_newest() {
    for (entries, body_bytes) in [(300, LARGE), (4000, 2000)] {
        let folder = new_folder();
        fill(&mut Host::open(&folder), 0..entries, body_bytes);
        assert!(size(&folder) > 8 * MAX_BYTES);
        let mut host = Host::with(&folder, KEY, MAX_BYTES);
        eventually(|| size(&folder) <= MAX_BYTES);
        assert!(!host.has("a", "0") && host.has("a", &(entries - 1).to_string()));
    }
}
