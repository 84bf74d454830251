//! Files that are zeroed, torn, swapped or gone.

use super::*;

#[test]
fn a_damaged_body_is_a_miss_and_can_be_stored_again() {
    let harms: [fn(&Path, &Path); 5] = [
        |file, _| fs::write(file, vec![0; fs::read(file).unwrap().len()]).unwrap(),
        |file, _| fs::write(file, &fs::read(file).unwrap()[..LARGE / 2]).unwrap(),
        |file, _| fs::write(file, "").unwrap(),
        |file, other| _ = fs::copy(other, file).unwrap(),
        |file, _| fs::remove_file(file).unwrap(),
    ];
    for (key, harm) in harms.iter().flat_map(|harm| [(KEY, harm), (None, harm)]) {
        let folder = new_folder();
        let mut host = Host::with(&folder, key, 1 << 20);
        host.put("a", "harmed", vec![1; LARGE]);
        host.put("a", "other", vec![2; LARGE]);
        host.flush();
        let [file, other] = ["bodies/0.body", "bodies/1.body"].map(|name| index_file(&folder).with_file_name(name));
        harm(&file, &other);
        assert!(!host.has("a", "harmed") && host.has("a", "other"));
        assert_eq!(host.problems.contains(&Problem::Damaged), file.exists());
        host.put("a", "harmed", vec![3; LARGE]);
        host.flush();
        assert!(host.get("a", "harmed") == Some(vec![3; LARGE]));
    }
}

#[test]
fn a_row_does_not_open_under_another_name() {
    let folder = new_folder();
    let mut host = Host::with(&folder, None, 1 << 20);
    host.put("a", "first", "1");
    host.put("a", "second", "2");
    host.disk.close();
    let sql = "UPDATE entries SET (label, payload) = (SELECT label, payload FROM entries WHERE row = 1)";
    database(&folder).execute(sql, []).unwrap();
    assert_eq!((host.get("a", "first"), host.get("a", "second")), (Some("1".into()), None));
}

#[test]
fn a_lost_invalidation_brings_nothing_back() {
    for sql in ["DELETE FROM invalidations", "UPDATE invalidations SET sealed = zeroblob(60)", "DELETE FROM ledger"] {
        let folder = new_folder();
        let mut host = Host::open(&folder);
        host.put("a", "key", "old");
        host.flush();
        host.disk.invalidate(b"key", None);
        host.disk.close();
        database(&folder).execute(sql, []).unwrap();
        assert_eq!((host.get("a", "key"), host.problems), (None, vec![Problem::Damaged]));
    }
}

#[test]
fn damage_anywhere_gives_no_wrong_value_and_heals() {
    let folder = new_folder();
    let body = |number: u8| vec![number; if number.is_multiple_of(10) { LARGE } else { 300 }];
    let mut host = Host::open(&folder);
    (0..40).for_each(|number| host.put("a", &format!("{number:02}"), body(number)));
    host.flush();
    host.disk.invalidate(b"0", None);
    drop(host);
    let mut files = contents(&folder);
    files.retain(|path, _| path.is_file());

    for seed in 0..std::env::var("DISK_SEEDS").map_or(60, |seeds| seeds.parse().unwrap()) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let copy = new_folder();
        let any_file = random.choice(files.keys()).unwrap().clone();
        let victim = if random.u8(..4) == 0 { any_file } else { index_file(&folder) };
        for (path, mut bytes) in files.clone() {
            if path == victim {
                let start = random.usize(..bytes.len()) / random.choice([1, 1, 4096]).unwrap();
                let end = bytes.len().min(start + random.choice([1, 30, 512, 4096, 100_000]).unwrap());
                match random.u8(..5) {
                    0 => bytes.truncate(start),
                    1 | 2 => bytes[start..end].fill(0),
                    _ => random.fill(&mut bytes[start..end]),
                }
            }
            let target = copy.path().join(path.strip_prefix(&folder).unwrap());
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::write(target, bytes).unwrap();
        }
        let mut host = Host::open(&copy);
        for number in 0..40 {
            let found = host.get("a", &format!("{number:02}"));
            assert!(found.is_none_or(|found| number >= 10 && found == body(number)), "seed {seed}");
        }
        // Damage that only a later step comes upon costs the entries stored before that step.
        let heals = (0..3).any(|_| {
            (0..40).for_each(|number| host.put("a", &format!("{number:02}"), body(number + 100)));
            host.disk.close();
            (0..40).all(|number| host.get("a", &format!("{number:02}")) == Some(body(number + 100)))
        });
        assert!(heals, "seed {seed}: {:?}", host.problems);
    }
}

#[test]
fn a_damaged_id_does_not_make_a_removal_miss_its_entry() {
    for victim in 0..16 {
        let folder = new_folder();
        let mut host = Host::open(&folder);
        (0..16).for_each(|number| host.put("a", &number.to_string(), "old"));
        host.disk.close();
        let sql = "SELECT id FROM entries ORDER BY id LIMIT 1 OFFSET ?";
        let id: [u8; 32] = database(&folder).query_row(sql, [victim], |row| row.get(0)).unwrap();
        let mut bytes = fs::read(index_file(&folder)).unwrap();
        // The index of ids comes after the table.
        let at = bytes.windows(32).rposition(|it| it == id).unwrap();
        bytes[at..at + 32].fill(0);
        fs::write(index_file(&folder), bytes).unwrap();
        (0..16).for_each(|number| host.disk.remove(name("a", &number.to_string())));
        host.flush();
        assert_eq!(host.problems, [Problem::Damaged]);
    }
}

#[test]
fn a_replaced_index_is_left_by_every_process_and_then_removed() {
    let folder = new_folder();
    let mut first = Host::open(&folder);
    first.put("a", "old", vec![1; LARGE]);
    first.flush();
    database(&folder).execute("DELETE FROM ledger", []).unwrap();
    let mut second = Host::open(&folder);
    second.put("a", "new", "value");
    second.flush();
    assert!(first.has("a", "new"));
    eventually(|| !index_file(&folder).parent().unwrap().exists());
}

#[test]
fn bodies_without_rows_are_removed() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    host.put("a", "key", vec![1; LARGE]);
    host.disk.close();
    for uncommitted in ["bodies/1.body", "bodies/2.body"] {
        fs::write(index_file(&folder).with_file_name(uncommitted), "left by a kill").unwrap();
    }
    host.put("a", "small", "value");
    host.disk.close();
    assert_eq!(body_files(&folder).len(), 1);
    fs::remove_file(index_file(&folder)).unwrap();
    assert!(!host.has("a", "key"));
    eventually(|| body_files(&folder).is_empty());
}

#[cfg(unix)]
#[test]
fn a_folder_that_is_deleted_while_in_use_is_made_again() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    host.put("a", "old", "value");
    host.flush();
    fs::remove_dir_all(&folder).unwrap();
    host.put("a", "new", "value");
    host.disk.close();
    assert!(!host.has("a", "old") && host.has("a", "new"));
}
