//! The SQLite database: opening it, its transactions, and the invalidations that it holds.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use super::bodies::Bodies;
use super::fields::{Reader, Writer};
use super::folder::Folder;
use super::generation::Generation;
use super::problem::{Problem, Result};
use super::rows::{self, Rows};
use super::tombstones::Tombstones;

const SCHEMA: &str = "
    CREATE TABLE ledger (sealed BLOB NOT NULL);
    CREATE TABLE invalidations (number INTEGER PRIMARY KEY, sealed BLOB NOT NULL);
    CREATE TABLE entries (
        row INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, life INTEGER NOT NULL, used INTEGER NOT NULL, expires INTEGER,
        file INTEGER, file_bytes INTEGER NOT NULL, label BLOB NOT NULL, payload BLOB);
    CREATE INDEX entries_by_life ON entries (life);
    CREATE INDEX entries_by_use ON entries (used);
    CREATE INDEX entries_by_expiry ON entries (expires) WHERE expires IS NOT NULL;";

/// The counters that all processes share. It is sealed, so that damage cannot hide an invalidation.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Ledger {
    /// The table holds exactly the invalidations above `retired`, up to `last_invalidation`.
    pub retired: i64,
    pub last_invalidation: i64,
    /// While this is above `retired`, upkeep is applying the invalidations up to it, and has passed `checked_row`.
    pub retiring: i64,
    pub checked_row: i64,
    pub next_file: i64,
    pub file_bytes: i64,
}

impl Ledger {
    fn encode(&self) -> Vec<u8> {
        let mut fields = Writer::default();
        fields.number(self.retired).number(self.last_invalidation).number(self.retiring).number(self.checked_row);
        fields.number(self.next_file).number(self.file_bytes);
        fields.0
    }

    fn decode(encoded: &[u8]) -> Option<Self> {
        let mut fields = Reader(encoded);
        Some(Self {
            retired: fields.number()?,
            last_invalidation: fields.number()?,
            retiring: fields.number()?,
            checked_row: fields.number()?,
            next_file: fields.number()?,
            file_bytes: fields.number()?,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

pub struct Index {
    folder: Arc<Folder>,
    database: Connection,
    bodies: Bodies,
    pub generation: Generation,
    /// As the open transaction has it.
    pub ledger: Ledger,
    /// As it was last read or committed. `tombstones` matches this one.
    committed: Ledger,
    pub tombstones: Tombstones,
    /// What the open transaction has invalidated, encoded.
    appended: Option<Vec<u8>>,
}

impl Index {
    pub fn open(folder: Arc<Folder>, generation: Generation) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let database = Connection::open_with_flags(generation.database(), flags)?;
        // Waiting for a lock here would hold up reads. The worker tries again later.
        database.busy_timeout(Duration::ZERO)?;
        database.set_prepared_statement_cache_capacity(32);
        let (bodies, ledger, tombstones) = (generation.bodies(), Ledger::default(), Tombstones::default());
        let index =
            Self { folder, database, bodies, generation, ledger, committed: ledger, tombstones, appended: None };
        if !index.has_tables()? {
            index.create_tables()?;
        }
        index.database.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA cell_size_check = ON;",
        )?;
        Ok(index)
    }

    pub fn rows(&mut self) -> Rows<'_> {
        Rows { database: &self.database, bodies: &self.bodies, ledger: &mut self.ledger }
    }

    /// Catches up with other processes. If they have invalidated anything, gives the last number known before.
    pub fn begin(&mut self, access: Access) -> Result<Option<i64>> {
        self.run(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        let sealed = self.database.prepare_cached("SELECT sealed FROM ledger")?.query_row([], |row| row.get(0))?;
        let ledger = self.folder.cipher.open(b"ledger", sealed).and_then(|encoded| Ledger::decode(&encoded));
        self.ledger = ledger.ok_or(Problem::Damaged)?;
        if access == Access::Write {
            self.bodies.remove_uncommitted(self.ledger.next_file);
        }
        let known = self.committed.last_invalidation;
        if self.ledger.last_invalidation < known {
            return Err(Problem::Damaged);
        }
        self.adopt_retirement();
        self.load_invalidations(known.max(self.ledger.retired))?;
        self.committed = self.ledger;
        Ok((self.ledger.last_invalidation > known).then_some(known))
    }

    /// At most once in a transaction.
    pub fn append_invalidations(&mut self, invalidations: &Tombstones) -> Result<()> {
        self.ledger.last_invalidation += 1;
        let (number, encoded) = (self.ledger.last_invalidation, invalidations.encode());
        let sealed = self.folder.cipher.seal(&number.to_le_bytes(), encoded.clone())?;
        self.database.prepare_cached("INSERT INTO invalidations VALUES (?, ?)")?.execute((number, sealed))?;
        self.appended = Some(encoded);
        Ok(())
    }

    pub fn retire_invalidations(&mut self) -> Result<()> {
        self.ledger.retired = self.ledger.retiring;
        self.database.execute("DELETE FROM invalidations WHERE number <= ?", [self.ledger.retired])?;
        Ok(())
    }

    pub fn commit(&mut self) -> Result<()> {
        if self.ledger != self.committed {
            let sealed = self.folder.cipher.seal(b"ledger", self.ledger.encode())?;
            self.database.prepare_cached("UPDATE ledger SET sealed = ?")?.execute([sealed])?;
        }
        self.run("COMMIT")?;
        if let Some(encoded) = self.appended.take() {
            self.tombstones.add_encoded(&encoded, self.ledger.last_invalidation);
        }
        self.adopt_retirement();
        self.committed = self.ledger;
        Ok(())
    }

    /// Ends the transaction, if one is open, and keeps nothing of it.
    pub fn roll_back(&mut self) -> Result<()> {
        self.appended = None;
        if self.database.is_autocommit() { Ok(()) } else { self.run("ROLLBACK") }
    }

    /// Empties the log and shortens the database file, once they take `slack_bytes` more than the pages in use.
    pub fn give_back_space(&mut self, slack_bytes: u64) -> Result<()> {
        if self.generation.database_bytes() > rows::page_bytes(&self.database)? as u64 + slack_bytes {
            self.database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(())
    }

    fn adopt_retirement(&mut self) {
        if self.ledger.retired > self.committed.retired {
            self.tombstones.retire(self.ledger.retired);
        }
    }

    fn load_invalidations(&mut self, mut loaded: i64) -> Result<()> {
        if loaded < self.ledger.last_invalidation {
            let sql = "SELECT sealed FROM invalidations WHERE number > ? ORDER BY number";
            let mut statement = self.database.prepare_cached(sql)?;
            for sealed in statement.query_map([loaded], |row| row.get(0))? {
                loaded += 1;
                let encoded = self.folder.cipher.open(&loaded.to_le_bytes(), sealed?);
                encoded.and_then(|encoded| self.tombstones.add_encoded(&encoded, loaded)).ok_or(Problem::Damaged)?;
            }
        }
        if loaded == self.ledger.last_invalidation { Ok(()) } else { Err(Problem::Damaged) }
    }

    fn has_tables(&self) -> Result<bool> {
        Ok(self.database.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?)
    }

    fn create_tables(&self) -> Result<()> {
        // There is nothing to lose yet, and syncing would hold up the first store.
        self.database.execute_batch(
            "PRAGMA synchronous = OFF; PRAGMA page_size = 4096; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;
             BEGIN IMMEDIATE;",
        )?;
        if !self.has_tables()? {
            // Bodies with no index: the database file was lost or emptied.
            if !self.bodies.is_empty()? {
                return Err(Problem::Damaged);
            }
            self.database.execute_batch(SCHEMA)?;
            let sealed = self.folder.cipher.seal(b"ledger", Ledger::default().encode())?;
            self.database.execute("INSERT INTO ledger VALUES (?)", [sealed])?;
        }
        self.run("COMMIT")
    }

    fn run(&self, sql: &str) -> Result<()> {
        self.database.prepare_cached(sql)?.execute([])?;
        Ok(())
    }
}
