#![allow(unused)]
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;
pub struct Options {
    pub path: PathBuf,
    pub key: Option<[u8; 32]>,
    pub max_bytes: u64,
}
pub struct Name {
    pub scope: Box<[u8]>,
    pub key: Box<[u8]>,
    pub rest: Vec<u8>,
}
pub struct Part {
    pub scope: Box<[u8]>,
    pub key: Box<[u8]>,
}
pub struct Record {
    pub meta: Vec<u8>,
    pub body: Vec<u8>,
    pub parts: Vec<Part>,
}
#[derive(serde::Serialize)]
pub enum Problem {
    Damaged,
}
pub enum Event<T> {
    Read { ticket: u64, found: Option<T> },
    Flushed,
    Problem(Problem),
}
pub struct Disk<T>(Option<T>);
impl<T: Send + 'static> Disk<T> {
    pub fn open(options: Options, decode: fn(Record) -> Option<T>, ring: impl Fn() + Send + Sync + 'static) -> Self {
        Self(None)
    }
    pub fn read(&mut self, ticket: u64, name: Name) {}
    pub fn write(&mut self, name: Name, record: Record, keep_for: Option<Duration>) {}
    pub fn remove(&mut self, name: Name) {}
    pub fn invalidate(&mut self, prefix: &[u8], scope: Option<&[u8]>) {}
    pub fn erase_scope(&mut self, scope: &[u8]) {}
    pub fn set_login(&mut self, scope: Option<&[u8]>) {}
    pub fn release_login(&mut self, scope: &[u8]) {}
    pub fn remember_file(&mut self, scope: &[u8], path: &Path) {}
    pub fn forget_file(&mut self, scope: &[u8], path: &Path) {}
    pub fn flush(&mut self) {}
    pub fn take_events(&mut self, into: &mut VecDeque<Event<T>>) {}
    pub fn close(&mut self) {}
}
