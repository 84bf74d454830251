//! Tells a compressed file from a file that was compressed on the way.
//!
//! Many servers label `tool.tar.gz` with `Content-Encoding: gzip`. To undo that would save a bare tar under the
//! archive's name, with another checksum than the one published.

use std::io::{self, Read};

use flate2::bufread::GzDecoder;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header;

use super::content_type::mime_of;
use super::error::{Error, ErrorKind};
use super::request::Request;
use super::response::Response;

/// More than a gzip header and a block's code tables take.
const MAX_PEEK_BYTES: usize = 4 << 10;

struct Kind {
    /// As codings, and as subtypes of `application/`.
    names: &'static [&'static str],
    other_subtypes: &'static [&'static str],
    extensions: &'static [&'static str],
    magic: &'static [u8],
}

const GZIP: Kind = Kind {
    names: &["gzip", "x-gzip"],
    other_subtypes: &["x-gunzip", "x-tgz", "x-compressed-tar", "tar+gzip"],
    extensions: &["gz", "tgz", "svgz"],
    magic: b"\x1f\x8b",
};
const ZSTD: Kind =
    Kind { names: &["zstd"], other_subtypes: &["x-zstd"], extensions: &["zst", "tzst"], magic: b"\x28\xb5\x2f\xfd" };
const BROTLI: Kind = Kind { names: &["br"], other_subtypes: &["x-brotli"], extensions: &["br"], magic: b"" };

/// Removes a `Content-Encoding` that only describes the file, so that the body is saved, and resumed, as it comes.
pub async fn keep_as_published(request: &Request, response: &mut Response) -> Result<(), Error> {
    let Some(kind) = [GZIP, ZSTD, BROTLI].into_iter().find(|kind| kind.is_coding_of(response)) else { return Ok(()) };
    if !kind.is_type_of(response) && !kind.is_in_name_of(request, response) {
        return Ok(());
    }
    if request.host_fetch.is_some() {
        // It has undone the coding already, which is right only if that left an archive.
        let start = peek(response, |start| start.len() >= kind.magic.len()).await?;
        if !start.is_empty() && !start.starts_with(kind.magic) {
            let problem = "the service's fetch unpacked this archive; download it through a service with no fetch";
            return Err(Error::new(ErrorKind::Decode, problem));
        }
    } else if kind.magic != GZIP.magic || !is_gzipped_twice(response).await? {
        response.headers.remove(header::CONTENT_ENCODING);
    }
    Ok(())
}

impl Kind {
    fn is_coding_of(&self, response: &Response) -> bool {
        response.headers.get_all(header::CONTENT_ENCODING).iter().count() == 1
            && response.text_of(header::CONTENT_ENCODING).is_some_and(|coding| is_among(self.names, coding))
    }

    fn is_type_of(&self, response: &Response) -> bool {
        mime_of(&response.headers)
            .is_some_and(|mime| is_among(self.names, &mime.subtype) || is_among(self.other_subtypes, &mime.subtype))
    }

    /// The name that was asked for, the one that a redirect led to, or the one that the server suggests.
    fn is_in_name_of(&self, request: &Request, response: &Response) -> bool {
        let disposition = response.headers.get(header::CONTENT_DISPOSITION);
        let disposition = String::from_utf8_lossy(disposition.map_or(b"", |value| value.as_bytes()));
        let suggested = disposition.split(';').map(|parameter| parameter.trim_end_matches([' ', '"']));
        (suggested.chain([request.url.path(), response.url(request).path()]))
            .filter_map(|name| name.rsplit_once('.'))
            .any(|(_, extension)| is_among(self.extensions, extension))
    }
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// A server that compresses everything does so to archives too, and then the label is true.
async fn is_gzipped_twice(response: &mut Response) -> Result<bool, Error> {
    let unpack_magic = |start: &[u8]| {
        let mut magic = [0; GZIP.magic.len()];
        GzDecoder::new(start).read_exact(&mut magic).map(|()| magic)
    };
    let is_too_short = |error: io::Error| error.kind() == io::ErrorKind::UnexpectedEof;
    let start = peek(response, |start| !unpack_magic(start).is_err_and(is_too_short)).await?;
    Ok(unpack_magic(&start).is_ok_and(|magic| magic == GZIP.magic))
}

/// Gives the start of the body, and leaves the body whole.
async fn peek(response: &mut Response, is_enough: impl Fn(&[u8]) -> bool) -> Result<bytes::Bytes, Error> {
    let mut rest = std::mem::replace(&mut response.chunks, stream::empty().boxed()).fuse();
    let mut start = Vec::new();
    while start.len() < MAX_PEEK_BYTES
        && !is_enough(&start)
        && let Some(chunk) = rest.try_next().await?
    {
        start.extend_from_slice(&chunk);
    }
    let start = bytes::Bytes::from(start);
    response.chunks = stream::iter([Ok(start.clone())]).chain(rest).boxed();
    Ok(start)
}
