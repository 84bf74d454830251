//! The table of entries, together with the body files of its rows.

use rusqlite::{Connection, OptionalExtension, Params};

use super::bodies::Bodies;
use super::entry::{EntryId, now_us};
use super::index::Ledger;
use super::problem::{Problem, Result};
use super::scopes::Life;

/// SQLite writes everything twice and syncs it, so above this size a file of its own is faster.
const MAX_INLINE_BYTES: usize = 8 << 10;
const PAGE_BYTES: i64 = 4096;
/// What a database with no entries takes.
pub const EMPTY_BYTES: i64 = 9 * PAGE_BYTES;

/// What is needed to judge an entry.
pub struct Head {
    pub row: i64,
    pub id: EntryId,
    pub life: Life,
    pub label: Vec<u8>,
}

impl Head {
    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let id = EntryId(row.get(1)?);
        Ok(Self { row: row.get(0)?, id, life: Life { scope: id.scope(), id: row.get(2)? }, label: row.get(3)? })
    }
}

pub enum Payload {
    Inline(Vec<u8>),
    File(i64),
}

pub struct NewRow<'a> {
    pub id: EntryId,
    pub life: Life,
    pub used_us: i64,
    pub expires_us: Option<i64>,
    pub label: &'a [u8],
    pub payload: Vec<u8>,
}

/// For use inside a transaction.
pub struct Rows<'a> {
    pub database: &'a Connection,
    pub bodies: &'a Bodies,
    pub ledger: &'a mut Ledger,
}

impl Rows<'_> {
    pub fn find(&self, id: EntryId) -> Result<Option<(Head, Payload)>> {
        let sql = "SELECT row, id, life, label, file, payload FROM entries WHERE id = ?";
        let read = |row: &rusqlite::Row| {
            let payload = match row.get(4)? {
                Some(number) => Payload::File(number),
                None => Payload::Inline(row.get(5)?),
            };
            Ok((Head::read(row)?, payload))
        };
        Ok(self.database.prepare_cached(sql)?.query_row([id.0], read).optional()?)
    }

    /// `None` if the file is gone, as when another process has just removed the entry.
    pub fn load(&self, payload: Payload) -> Result<Option<Vec<u8>>> {
        match payload {
            Payload::Inline(sealed) => Ok(Some(sealed)),
            Payload::File(number) => self.bodies.read(number),
        }
    }

    pub fn heads_after(&self, row: i64) -> Result<Vec<Head>> {
        let sql = "SELECT row, id, life, label FROM entries WHERE row > ? ORDER BY row LIMIT 128";
        Ok(self.database.prepare_cached(sql)?.query_map([row], Head::read)?.collect::<rusqlite::Result<_>>()?)
    }

    /// An entry of the life with the lowest id, from `life_id` on.
    pub fn first_from_life(&self, life_id: i64) -> Result<Option<Head>> {
        let sql = "SELECT row, id, life, label FROM entries WHERE life >= ? ORDER BY life LIMIT 1";
        Ok(self.database.prepare_cached(sql)?.query_row([life_id], Head::read).optional()?)
    }

    pub fn last_use_us(&self) -> Result<i64> {
        Ok(self.number("SELECT used FROM entries ORDER BY used DESC LIMIT 1", [])?.unwrap_or(0))
    }

    /// What the entries take, in the database and beside it.
    pub fn used_bytes(&self) -> Result<i64> {
        let free_bytes = self.number("PRAGMA freelist_count", [])?.unwrap_or(0) * PAGE_BYTES;
        Ok(page_bytes(self.database)? - free_bytes - EMPTY_BYTES + self.ledger.file_bytes)
    }

    pub fn insert(&mut self, new: NewRow) -> Result<()> {
        let (mut file, mut file_bytes, mut inline) = (None, 0, Some(&new.payload));
        if new.payload.len() > MAX_INLINE_BYTES {
            (file, file_bytes, inline) = (Some(self.ledger.next_file), Bodies::size_on_disk(new.payload.len()), None);
            self.bodies.write(self.ledger.next_file, &new.payload)?;
            self.ledger.next_file += 1;
            self.ledger.file_bytes += file_bytes;
        }
        let values = (new.id.0, new.life.id, new.used_us, new.expires_us, file, file_bytes, new.label, inline);
        self.database.prepare_cached("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(values)?;
        Ok(())
    }

    pub fn mark_used(&mut self, row: i64, used_us: i64) -> Result<()> {
        self.database.prepare_cached("UPDATE entries SET used = ? WHERE row = ?")?.execute([used_us, row])?;
        Ok(())
    }

    pub fn remove(&mut self, id: EntryId) -> Result<()> {
        // SQLite has no checksums. A damaged id can mislead a search without an error, and the entry that was to go
        // could turn up again later. Such a search ends next to the damaged id, so both neighbours are checked.
        match self.neighbour("SELECT id, row FROM entries WHERE id >= ? ORDER BY id LIMIT 1", id)? {
            Some((found, row)) if found == id => self.remove_row(row),
            _ => self.neighbour("SELECT id, row FROM entries WHERE id < ? ORDER BY id DESC LIMIT 1", id).map(drop),
        }
    }

    pub fn remove_row(&mut self, row: i64) -> Result<()> {
        let mut statement = self.database.prepare_cached("SELECT file, file_bytes FROM entries WHERE row = ?")?;
        let (file, file_bytes): (Option<i64>, i64) =
            statement.query_row([row], |row| Ok((row.get(0)?, row.get(1)?)))?;
        self.database.prepare_cached("DELETE FROM entries WHERE row = ?")?.execute([row])?;
        if let Some(number) = file {
            self.bodies.remove(number);
            self.ledger.file_bytes -= file_bytes.clamp(0, self.ledger.file_bytes);
        }
        Ok(())
    }

    /// Removes an expired entry, or else the least recently used. False if there is none.
    pub fn evict(&mut self) -> Result<bool> {
        let row = match self.number("SELECT row FROM entries WHERE expires <= ? LIMIT 1", [now_us()])? {
            None => self.number("SELECT row FROM entries ORDER BY used LIMIT 1", [])?,
            expired => expired,
        };
        Ok(row.map(|row| self.remove_row(row)).transpose()?.is_some())
    }

    /// Searches the index of ids, and checks the result against the table.
    fn neighbour(&self, sql: &str, id: EntryId) -> Result<Option<(EntryId, i64)>> {
        let read = |row: &rusqlite::Row| Ok((EntryId(row.get(0)?), row.get(1)?));
        let Some((id, row)) = self.database.prepare_cached(sql)?.query_row([id.0], read).optional()? else {
            return Ok(None);
        };
        let (in_table, _) =
            self.database.prepare_cached("SELECT id, row FROM entries WHERE row = ?")?.query_row([row], read)?;
        if in_table == id { Ok(Some((id, row))) } else { Err(Problem::Damaged) }
    }

    fn number(&self, sql: &str, values: impl Params) -> Result<Option<i64>> {
        Ok(self.database.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?)
    }
}

pub fn page_bytes(database: &Connection) -> Result<i64> {
    Ok(database.prepare_cached("PRAGMA page_count")?.query_row([], |row| row.get::<_, i64>(0))? * PAGE_BYTES)
}
