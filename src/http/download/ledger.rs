//! The validator file: what a partial file is a part of, and checksums of it. `docs/downloads.md` has the format.
//!
//! Nothing here is synced. A later download reads the partial file back and keeps only what the checksums confirm,
//! so it does not matter which writes a kill or a power cut has lost. Each checksum begins with the head, so a
//! damaged head confirms nothing.

use std::io;
use std::sync::Arc;

use flate2::Crc;
use http::{HeaderValue, header};

use super::identity::{Digest, Identity};
use super::open_file::OpenFile;
use crate::http::resume::Validator;

const MAGIC: &[u8; 8] = b"arkmedl\x01";
/// There is one mark for each stretch of the partial file. A damaged stretch is lost, with all that follows it.
pub const STRETCH_BYTES: u64 = 1 << 20;
const MARK_BYTES: u64 = 12;
const UNKNOWN_LENGTH: u64 = u64::MAX;
/// Stands for the call's own URL, which can differ from call to call when they match by key.
const OWN_RESOURCE: Digest = [0; 32];

pub struct Ledger {
    file: Arc<OpenFile>,
    head: Vec<u8>,
    /// Of the last stretch, so far.
    checksum: Crc,
    /// How much of the partial file the marks cover.
    covered: u64,
    /// The last byte is never covered. So there is always a range to ask for, whose reply shows if the copy changed.
    most_covered: u64,
}

fn head_of(identity: Identity, validator: &Validator, own_resource: &Digest) -> io::Result<Vec<u8>> {
    let value = validator.value.as_bytes();
    Ok([
        &MAGIC[..],
        &identity.0,
        if validator.resource == *own_resource { &OWN_RESOURCE } else { &validator.resource },
        &validator.length.unwrap_or(UNKNOWN_LENGTH).to_le_bytes(),
        &[u8::from(validator.name != header::ETAG)],
        &u16::try_from(value.len()).map_err(io::Error::other)?.to_le_bytes(),
        value,
    ]
    .concat())
}

fn read_array<const N: usize>(file: &OpenFile, offset: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.read_at(offset, &mut bytes).ok().map(|()| bytes)
}

/// Reads the field that follows `head`, and adds it to that.
fn read_field<const N: usize>(file: &OpenFile, head: &mut Vec<u8>) -> Option<[u8; N]> {
    read_array(file, head.len() as u64).inspect(|field| head.extend(field))
}

/// `None` also for another version of the format.
pub fn read_identity(file: &OpenFile) -> Option<Identity> {
    read_array(file, 0).filter(|magic| magic == MAGIC)?;
    read_array(file, MAGIC.len() as u64).map(Identity)
}

impl Ledger {
    fn new(file: Arc<OpenFile>, head: Vec<u8>, validator: &Validator) -> Self {
        let most_covered = validator.length.unwrap_or(UNKNOWN_LENGTH).saturating_sub(1);
        Self { file, head, checksum: Crc::new(), covered: 0, most_covered }
    }

    pub fn begin(
        file: Arc<OpenFile>,
        identity: Identity,
        validator: &Validator,
        own_resource: &Digest,
    ) -> io::Result<Self> {
        let head = head_of(identity, validator, own_resource)?;
        file.write_at(0, &head)?;
        Ok(Self::new(file, head, validator))
    }

    /// `None` unless the file is of this identity. It covers nothing until [`Self::confirm`].
    pub fn open(file: Arc<OpenFile>, identity: Identity, own_resource: &Digest) -> Option<(Self, Validator)> {
        read_identity(&file).filter(|found| *found == identity)?;
        let mut head = [&MAGIC[..], &identity.0].concat();
        let resource = read_field(&file, &mut head)?;
        let length = u64::from_le_bytes(read_field(&file, &mut head)?);
        let [kind] = read_field(&file, &mut head)?;
        let mut value = vec![0; u16::from_le_bytes(read_field(&file, &mut head)?).into()];
        file.read_at(head.len() as u64, &mut value).ok()?;
        head.extend(&value);
        let validator = Validator {
            resource: if resource == OWN_RESOURCE { *own_resource } else { resource },
            name: if kind == 0 { header::ETAG } else { header::LAST_MODIFIED },
            value: HeaderValue::from_bytes(&value).ok()?,
            length: Some(length).filter(|length| *length != UNKNOWN_LENGTH),
        };
        Some((Self::new(file, head, &validator), validator))
    }

    pub fn file(&self) -> &OpenFile {
        &self.file
    }

    /// Gives how many bytes of `partial` are as they were written, and drops the marks beyond them.
    pub fn confirm(&mut self, partial: &OpenFile, is_wanted: impl Fn() -> bool) -> io::Result<u64> {
        let mut stretch = vec![0; STRETCH_BYTES as usize];
        while self.covered.is_multiple_of(STRETCH_BYTES)
            && let mark = self.offset_of_mark(self.covered / STRETCH_BYTES)
            && let Some(end) = read_array(&self.file, mark).map(u64::from_le_bytes)
            && let Some(expected) = read_array(&self.file, mark + 8).map(u32::from_le_bytes)
            && let size @ 1..=STRETCH_BYTES = end.saturating_sub(self.covered)
            && partial.read_at(self.covered, &mut stretch[..size as usize]).is_ok()
        {
            if !is_wanted() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let mut checksum = self.new_checksum();
            checksum.update(&stretch[..size as usize]);
            if checksum.sum() != expected {
                break;
            }
            (self.checksum, self.covered) = (checksum, end);
        }
        self.file.set_len(self.offset_of_mark(self.covered.div_ceil(STRETCH_BYTES)))?;
        Ok(self.covered)
    }

    /// Covers the next bytes of the partial file, which have been written to it.
    pub fn add(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() && self.covered < self.most_covered {
            let stretch = self.covered / STRETCH_BYTES;
            let room = ((stretch + 1) * STRETCH_BYTES).min(self.most_covered) - self.covered;
            let (within, rest) = bytes.split_at(bytes.len().min(room as usize));
            if self.covered.is_multiple_of(STRETCH_BYTES) {
                self.checksum = self.new_checksum();
            }
            self.checksum.update(within);
            (self.covered, bytes) = (self.covered + within.len() as u64, rest);
            let mark = [&self.covered.to_le_bytes()[..], &self.checksum.sum().to_le_bytes()].concat();
            self.file.write_at(self.offset_of_mark(stretch), &mark)?;
        }
        Ok(())
    }

    fn new_checksum(&self) -> Crc {
        let mut checksum = Crc::new();
        checksum.update(&self.head);
        checksum
    }

    fn offset_of_mark(&self, stretch: u64) -> u64 {
        self.head.len() as u64 + stretch * MARK_BYTES
    }
}
