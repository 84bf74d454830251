//! Erasing a scope, the login note, and remembered files.

use super::*;

/// The folder as a crash at this moment would leave it, as long as no commit is under way.
fn copy_of(folder: &TempDir) -> TempDir {
    let copy = new_folder();
    for (path, bytes) in contents(folder).into_iter().filter(|(path, _)| path.is_file()) {
        let target = copy.path().join(path.strip_prefix(folder).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, bytes).unwrap();
    }
    copy
}

fn partial_file(folder: &TempDir, name: &str) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, "partial").unwrap();
    path
}

#[test]
fn an_erasure_is_done_when_the_call_returns_even_if_the_thread_is_stuck() {
    let folder = new_folder();
    let mut host = faults::stalling_host(&folder);
    host.put("a", "key", "value");
    host.put("b", "key", "value");
    host.disk.write(name("b", "page"), Record { parts: vec![part("a", "key")], ..record("value") }, None);
    let stall = faults::stall(&mut host);
    host.put("a", "queued", "value");
    host.disk.erase_scope(b"a");
    let after_crash = copy_of(&folder);
    host.put("a", "later", "value");
    stall.end(&mut host);
    host.flush();
    assert!(host.has("a", "later"));
    for host in [&mut host, &mut Host::open(&after_crash)] {
        assert!(!host.has("a", "key") && !host.has("a", "queued") && !host.has("b", "page") && host.has("b", "key"));
    }
}

#[test]
fn the_rows_and_files_of_an_erased_scope_are_removed_later() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    (0..200).for_each(|number| host.put("a", &number.to_string(), vec![1; LARGE]));
    host.put("b", "key", vec![1; LARGE]);
    host.flush();
    host.disk.erase_scope(b"a");
    eventually(|| count(&folder, "entries") == 1 && body_files(&folder).len() == 1);
    assert!(host.has("b", "key"));
}

#[test]
fn a_login_erases_the_one_of_an_earlier_run_unless_it_is_the_same_or_released() {
    let survives = |first_run: fn(&mut Disk<Record>), next_login: Option<&[u8]>| {
        let folder = new_folder();
        let mut host = Host::open(&folder);
        host.disk.set_login(Some(b"a"));
        host.put("a", "key", "value");
        first_run(&mut host.disk);
        drop(host);
        let mut host = Host::open(&folder);
        host.disk.set_login(next_login);
        host.has("a", "key")
    };
    assert!(survives(|_| {}, Some(b"a")));
    assert!(!survives(|_| {}, Some(b"b")));
    assert!(!survives(|_| {}, None));
    assert!(survives(|disk| disk.release_login(b"a"), None));
    assert!(!survives(|disk| disk.release_login(b"b"), None));
}

#[test]
fn nothing_is_read_or_stored_until_a_failed_erasure_succeeds() {
    let folder = new_folder();
    let mut host = Host::open(&folder);
    host.put("a", "key", "value");
    host.flush();
    let key_file = paths(&folder.path().join("arkme-v1/scopes")).remove(0);
    let key = fs::read(&key_file).unwrap();
    host.put("b", "key", "value");
    host.flush();
    // Even root cannot unlink a folder.
    fs::remove_file(&key_file).unwrap();
    fs::create_dir(&key_file).unwrap();
    host.disk.erase_scope(b"a");
    host.put("b", "new", "value");
    assert!(!host.has("b", "key") && !host.problems.is_empty());
    fs::remove_dir(&key_file).unwrap();
    fs::write(&key_file, key).unwrap();
    assert!(!host.has("a", "key") && host.has("b", "key") && !host.has("b", "new"));
}

#[test]
fn an_erasure_deletes_the_files_remembered_for_its_scope() {
    for waits in [false, true] {
        let (folder, downloads) = (new_folder(), new_folder());
        let [ended, forgotten, other] = ["ended", "forgotten", "other"].map(|name| partial_file(&downloads, name));
        let mut host = faults::stalling_host(&folder);
        let stall = waits.then(|| faults::stall(&mut host));
        host.disk.remember_file(b"a", &ended);
        host.disk.remember_file(b"a", &forgotten);
        host.disk.remember_file(b"b", &other);
        if !waits {
            host.disk.close();
        }
        host.disk.forget_file(b"a", &forgotten);
        host.disk.erase_scope(b"a");
        stall.into_iter().for_each(|stall| stall.end(&mut host));
        host.flush();
        assert_eq!([ended, forgotten, other].map(|path| path.exists()), [false, true, true]);
    }
}

#[test]
fn the_next_run_deletes_the_files_of_an_erasure_that_a_crash_cut_short() {
    let (folder, downloads) = (new_folder(), new_folder());
    let file = partial_file(&downloads, "video.part");
    Host::open(&folder).disk.remember_file(b"a", &file);
    Host::open(&folder).flush();
    assert!(file.exists());
    paths(&folder.path().join("arkme-v1/scopes")).iter().for_each(|key_file| fs::remove_file(key_file).unwrap());
    Host::open(&folder).flush();
    assert!(!file.exists());
}
