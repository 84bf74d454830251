//! What the files show, and folders that are not ours to change.

use aws_lc_rs::digest::{SHA256, digest};

use super::*;

fn use_every_method(host: &mut Host, file: &Path) {
    host.disk.set_login(Some(b"SECRET scope"));
    for body_bytes in [1, LARGE] {
        let name = Name { rest: b"SECRET rest".into(), ..name("SECRET scope", &format!("SECRET key {body_bytes}")) };
        let parts = vec![part("SECRET other scope", "SECRET part")];
        host.disk.write(name, Record { meta: b"SECRET meta".into(), body: b"SECRET".repeat(body_bytes), parts }, None);
    }
    host.disk.invalidate(b"SECRET prefix", Some(b"SECRET scope"));
    host.disk.remember_file(b"SECRET scope", file);
    host.flush();
}

#[test]
fn nothing_shows_in_the_files_or_their_names() {
    for key in [KEY, None] {
        let folder = new_folder();
        let mut host = Host::with(&folder, key, 1 << 20);
        use_every_method(&mut host, Path::new("SECRET path"));
        assert_eq!((count(&folder, "entries"), count(&folder, "invalidations")), (2, 1));
        for (path, bytes) in contents(&folder) {
            assert!(!path.to_string_lossy().contains("SECRET") && !bytes.windows(6).any(|it| it == b"SECRET"));
        }
    }
}

#[cfg(unix)]
#[test]
fn only_the_user_can_read_the_folder() {
    use std::os::unix::fs::PermissionsExt;

    let parent = new_folder();
    let empty = parent.path().join("empty");
    fs::create_dir(&empty).unwrap();
    let mut hosts = [Host::open(parent.path().join("new")), Host::open(empty)];
    hosts.iter_mut().for_each(|host| use_every_method(host, Path::new("file")));
    for path in paths(parent.path()) {
        let mode = fs::metadata(&path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
    }
}

#[test]
fn files_that_are_not_ours_stay() {
    let folder = new_folder();
    Host::open(&folder).put("a", "key", vec![1; LARGE]);
    let folders = paths(folder.path()).into_iter().filter(|path| path.is_dir()).chain([folder.path().into()]);
    let foreign: Vec<_> = folders.map(|folder| folder.join("notes.txt")).collect();
    foreign.iter().for_each(|path| fs::write(path, "mine").unwrap());
    fs::write(index_file(&folder), vec![9; 5000]).unwrap();
    let mut host = Host::open(&folder);
    host.disk.set_login(None);
    // This makes it erase every scope.
    host.disk.send(crate::disk::command::Edit::Panic);
    host.put("a", "key", "value");
    eventually(|| body_files(&folder).is_empty());
    host.disk.close();
    assert!(foreign.iter().all(|path| path.exists()));
}

#[test]
fn a_wrong_key_or_a_newer_format_changes_nothing() {
    let newer = [&b"arkme-cache\n"[..], &2_u32.to_le_bytes(), b"anything"].concat();
    let newer = [&newer, digest(&SHA256, &newer).as_ref()].concat();
    for (key, problem) in [(Some([8; 32]), Problem::WrongKey), (None, Problem::WrongKey), (KEY, Problem::NewerFormat)] {
        let folder = new_folder();
        let (file, format_file) = (folder.path().join("video.part"), folder.path().join("arkme-format"));
        fs::write(&file, "partial").unwrap();
        let mut owner = Host::open(&folder);
        use_every_method(&mut owner, &file);
        owner.put("SECRET scope", "key", "value");
        drop(owner);
        if problem == Problem::NewerFormat {
            fs::write(format_file, &newer).unwrap();
        }
        let before = contents(&folder);

        let mut host = Host::with(&folder, key, 1);
        assert!(!host.has("SECRET scope", "key"));
        use_every_method(&mut host, &file);
        host.disk.remove(name("SECRET scope", "key"));
        host.disk.invalidate(b"", None);
        host.disk.erase_scope(b"SECRET scope");
        host.disk.forget_file(b"SECRET scope", &file);
        host.disk.release_login(b"SECRET scope");
        host.disk.set_login(Some(b"b"));
        host.disk.set_login(None);
        host.put("b", "key", "value");
        assert!(!host.has("b", "key"));
        host.disk.close();
        assert!(contents(&folder) == before);
        assert_eq!(host.problems, [problem]);
    }
}
