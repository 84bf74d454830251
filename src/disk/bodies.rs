//! Large payloads, each in a numbered file beside the index.
//!
//! Files are made and removed only under the index's write lock, before the commit. So a crash leaves either a row with
//! no file, which is a miss, or files with the next unused numbers, which the next writer removes.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use super::folder;
use super::problem::{Result, if_present};

/// A file takes whole blocks.
const BLOCK_BYTES: usize = 4096;

pub struct Bodies(pub PathBuf);

impl Bodies {
    pub fn size_on_disk(payload_bytes: usize) -> i64 {
        payload_bytes.next_multiple_of(BLOCK_BYTES) as i64
    }

    pub fn read(&self, number: i64) -> Result<Option<Vec<u8>>> {
        if_present(fs::read(self.file(number)))
    }

    pub fn write(&self, number: i64, payload: &[u8]) -> Result<()> {
        let mut file = folder::private_file().create(true).truncate(true).open(self.file(number))?;
        Ok(file.write_all(payload).inspect_err(|_| _ = self.remove(number))?)
    }

    /// False if there was no such file, or it could not be removed.
    pub fn remove(&self, number: i64) -> bool {
        fs::remove_file(self.file(number)).is_ok()
    }

    pub fn remove_uncommitted(&self, mut number: i64) {
        while self.remove(number) {
            number += 1;
        }
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(fs::read_dir(&self.0)?.next().is_none())
    }

    fn file(&self, number: i64) -> PathBuf {
        self.0.join(format!("{number}.body"))
    }
}
