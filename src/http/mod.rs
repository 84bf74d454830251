//! Moves bytes, on one thread of its own. [`Exchanges`] makes the attempts that it is told to, and reports [`Event`]s.
//!
//! When an attempt starts, how long it may take and what follows its failure are the engine's to decide. Within one
//! attempt, this part bounds the time to connect and to read an error's body, and sends a GET or HEAD again when a
//! kept connection turns out to be dead.

mod archive;
mod big_integers;
mod client;
mod condition;
mod content;
mod content_type;
mod counts;
mod decompress;
mod download;
mod error;
mod event;
mod exchange;
mod exchanges;
mod failure;
mod fetch;
mod fingerprint;
mod handshakes;
mod host;
mod io_thread;
mod json_size;
mod local;
mod network;
mod notice;
mod pipe;
mod pools;
mod progress;
mod redirect;
mod request;
mod response;
mod resume;
mod retry_after;
mod roots;
mod services;
mod system_proxy;
mod trust;
mod upload;

pub use self::big_integers::marker as big_integer_marker;
pub use self::content::{Content, Format, Text};
pub use self::counts::Count;
pub use self::download::{Download, FileNote, Identity};
pub use self::error::{Error, ErrorKind};
pub use self::event::Event;
pub use self::exchanges::{AttemptEnd, Exchanges, Launch};
pub use self::fetch::{CacheMode, Fetch};
pub use self::fingerprint::fingerprint;
pub use self::host::{Answer, HostHead, Question};
pub use self::io_thread::Io;
pub use self::network::{Network, Proxy};
pub use self::notice::{Notice, Notices};
pub use self::request::{BadRequest, Body, Redirect, Request, Sink, parse_base_url, parse_headers, parse_method};
pub use self::response::Head;
pub use self::retry_after::wait_of;
pub use self::roots::parse_certificates;
pub use self::services::{Service, Services, Target};
