//! The subfolder that holds one index and its bodies.
//!
//! A damaged index is not repaired or deleted in place, since another process may have it open. Making the subfolder
//! with the next number replaces it for everyone at once, and upkeep removes the old one.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::time::Instant;

use super::bodies::Bodies;
use super::folder::{self, Folder};
use super::problem::{Result, if_present};

const PREFIX: &str = "index-";

pub struct Generation {
    pub number: u64,
    path: PathBuf,
    successor: PathBuf,
    /// Tells the database file from a later one of the same name.
    inode: u64,
}

impl Generation {
    /// The newest one, or a new one if that is `damaged`.
    pub fn open(folder: &Folder, damaged: Option<u64>) -> Result<Self> {
        let newest = numbers(folder)?.pop().unwrap_or(1);
        let mut generation = Self::new(folder, newest + u64::from(damaged == Some(newest)));
        folder::make_private_folder(&generation.bodies().0)?;
        // SQLite would make the file readable by all. Its other files take their mode from this one.
        match folder::private_file().create_new(true).open(generation.database()) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        generation.inode = inode(&fs::metadata(generation.database())?);
        Ok(generation)
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("index.sqlite")
    }

    pub fn bodies(&self) -> Bodies {
        Bodies(self.path.join("bodies"))
    }

    /// The database file and its log together.
    pub fn database_bytes(&self) -> u64 {
        let files = [self.database(), self.path.join("index.sqlite-wal")];
        files.iter().filter_map(|file| fs::metadata(file).ok()).map(|file| file.len()).sum()
    }

    /// False once another process has replaced it, or someone has deleted the folder.
    pub fn is_current(&self) -> bool {
        fs::metadata(self.database()).is_ok_and(|file| inode(&file) == self.inode) && !self.successor.exists()
    }

    /// True if it ran out of time. The oldest goes first, so a process that still uses one always finds its successor.
    pub fn remove_older(&self, folder: &Folder, until: Instant) -> Result<bool> {
        for number in numbers(folder)?.into_iter().filter(|&number| number < self.number) {
            let older = Self::new(folder, number);
            for name in ["index.sqlite", "index.sqlite-wal", "index.sqlite-shm", "index.sqlite-journal"] {
                folder::remove(&older.path.join(name))?;
            }
            for file in if_present(fs::read_dir(older.bodies().0))?.into_iter().flatten() {
                let path = file?.path();
                if path.extension().is_some_and(|extension| extension == "body") {
                    folder::remove(&path)?;
                    if Instant::now() >= until {
                        return Ok(true);
                    }
                }
            }
            // These fail if someone else's file is inside, which then stays.
            let _ = fs::remove_dir(older.bodies().0);
            let _ = fs::remove_dir(&older.path);
        }
        Ok(false)
    }

    fn new(folder: &Folder, number: u64) -> Self {
        let path = |number| folder.data().join(format!("{PREFIX}{number}"));
        Self { number, path: path(number), successor: path(number + 1), inode: 0 }
    }
}

/// In rising order.
fn numbers(folder: &Folder) -> Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for file in fs::read_dir(folder.data())? {
        let name = file?.file_name();
        numbers.extend(name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.parse::<u32>().ok()).map(u64::from));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

#[cfg(unix)]
fn inode(file: &fs::Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(file)
}

/// Windows does not let an open database be deleted.
#[cfg(not(unix))]
fn inode(_: &fs::Metadata) -> u64 {
    0
}
