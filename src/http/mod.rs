//! Moves bytes, on one thread of its own. It decides nothing about when an attempt starts, how long it may
//! take or what follows a failure: it makes the [`Attempt`] it is given and reports [`Event`]s.

mod archive;
mod big_integers;
mod client;
mod condition;
mod content;
mod content_type;
mod decompress;
mod download;
mod error;
mod event;
mod exchange;
mod failure;
mod handshakes;
mod host;
mod io_thread;
mod json_size;
mod network;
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
mod trust;

pub use self::big_integers::marker as big_integer_marker;
pub use self::client::Clients;
pub use self::content::{Content, Format, Text};
pub use self::download::Download;
pub use self::error::{Error, ErrorKind};
pub use self::event::{Event, Inbox, Report, Reporter};
pub use self::exchange::Attempt;
pub use self::host::{Answer, Answerer, HostHead, Question};
pub use self::io_thread::{IoThread, Running};
pub use self::network::{Network, Proxy};
pub use self::pipe::Pipe;
pub use self::request::{BadRequest, Body, Redirect, Request, Sink, parse_base_url, parse_headers, parse_method};
pub use self::response::Head;
pub use self::roots::parse_certificates;
pub use self::services::{Service, Services};
