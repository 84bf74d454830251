//! An entry as the disk holds it. docs/disk-format.md describes this, and what one release wrote the next must read.

use serde::{Deserialize, Serialize};

use crate::binding::clock::Stamp;
use crate::disk::{Part, Record};
use crate::engine::{Lifetime, Span};
use crate::http::Content;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Empty,
    /// A reply's bytes, or what `v8.serialize` made of an operation's value.
    Bytes,
    /// These two in UTF-8.
    Text,
    Json,
}

/// Times are microseconds.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    pub kind: Kind,
    pub stored_at: Stamp,
    pub ttl: u64,
    pub stale: u64,
    pub status: u16,
    pub size: u64,
    pub head: String,
    pub etag: Option<String>,
}

pub struct Found {
    pub meta: Meta,
    pub content: Content,
    pub parts: Vec<Part>,
}

impl Meta {
    /// One that is dated in the future has expired.
    pub fn lifetime(&self, now: Stamp) -> Lifetime {
        let (ttl, stale) = (Span(self.ttl), Span(self.stale));
        Lifetime { age: now.since(self.stored_at, ttl), ttl, stale }
    }

    pub fn into_record(self, body: Vec<u8>, parts: Vec<Part>) -> Record {
        Record { meta: serde_json::to_vec(&self).expect("it is plain data"), body, parts }
    }
}

impl Found {
    /// Runs on the disk's thread.
    pub fn read(Record { meta, body, parts }: Record) -> Option<Self> {
        let meta: Meta = serde_json::from_slice(&meta).ok()?;
        let content = match meta.kind {
            Kind::Empty => Content::Empty,
            Kind::Bytes => Content::Bytes(body),
            Kind::Text => Content::of_text(body),
            Kind::Json => Content::of_json(body),
        };
        Some(Self { meta, content, parts })
    }
}
