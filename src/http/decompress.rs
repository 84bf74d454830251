//! Undoes `Content-Encoding` as a body arrives.
//!
//! reqwest's own decoding takes one coding, in lower case only, and hides the headers that say a body was
//! encoded, which a download needs to know before it resumes.

use std::io;

use async_compression::tokio::bufread::{BrotliDecoder, DeflateDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use bytes::{Bytes, BytesMut};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderValue, header};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio_util::io::{ReaderStream, StreamReader};

use super::error::{Error, ErrorKind};
use super::response::Chunks;

pub const ACCEPTED: HeaderValue = HeaderValue::from_static("gzip, deflate, br, zstd");
pub const IDENTITY: HeaderValue = HeaderValue::from_static("identity");
const MAX_CODINGS: usize = 5;
const CHUNK_BYTES: usize = 16 << 10;
const GZIP_FIRST_BYTE: u8 = 0x1f;

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

/// As in `fetch`, a body with a coding that is not known is passed on as it is.
pub fn decompress(headers: &HeaderMap, chunks: Chunks) -> Result<Chunks, Error> {
    let names =
        headers.get_all(header::CONTENT_ENCODING).iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    let mut codings = Vec::new();
    for name in names {
        codings.push(match name.trim_ascii().to_ascii_lowercase().as_slice() {
            b"gzip" | b"x-gzip" => Coding::Gzip,
            b"deflate" => Coding::Deflate,
            b"br" => Coding::Brotli,
            b"zstd" => Coding::Zstd,
            b"identity" | b"" => continue,
            _ => return Ok(chunks),
        });
    }
    if codings.len() > MAX_CODINGS {
        return Err(Error::new(
            ErrorKind::Decode,
            format!("the body is compressed more than {MAX_CODINGS} times over"),
        ));
    }
    Ok(codings.into_iter().rfold(chunks, |chunks, coding| stream::once(undo(coding, chunks)).try_flatten().boxed()))
}

async fn undo(coding: Coding, chunks: Chunks) -> Result<Chunks, Error> {
    // A decoder can read gigabytes from the one before it without output, so each yields to other tasks.
    let in_turns = chunks.then(|chunk| tokio::task::consume_budget().map(|()| chunk)).boxed();
    let mut reader = StreamReader::new(in_turns.map_err(io::Error::other));
    // A 304 or a reply to HEAD names a coding and has no body.
    let Some(&first_byte) = reader.fill_buf().await.map_err(unwrap_error)?.first() else {
        return Ok(stream::empty().boxed());
    };
    macro_rules! through {
        ($decoder:ident) => {{
            let mut decoder = $decoder::new(reader);
            // This also reads to the end of the body, without which the connection could not be reused.
            decoder.multiple_members(true);
            ReaderStream::with_capacity(decoder, CHUNK_BYTES).map_err(unwrap_error).boxed()
        }};
    }
    Ok(match coding {
        Coding::Gzip => stream::try_unfold(GzipDecoder::new(reader), gunzip).map_err(unwrap_error).boxed(),
        // RFC 9110, section 8.4.1.2: some servers leave out the zlib wrapper, whose first byte names method 8.
        Coding::Deflate if first_byte & 0x0f == 8 => through!(ZlibDecoder),
        Coding::Deflate => through!(DeflateDecoder),
        Coding::Brotli => through!(BrotliDecoder),
        Coding::Zstd => through!(ZstdDecoder),
    })
}

/// Gives the next chunk. Like `fetch`, it skips what follows the last member, such as a script's stray line break.
async fn gunzip<R: AsyncBufRead + Unpin>(mut decoder: GzipDecoder<R>) -> io::Result<Option<(Bytes, GzipDecoder<R>)>> {
    let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
    while decoder.read_buf(&mut chunk).await? == 0 {
        let mut reader = decoder.into_inner();
        if reader.fill_buf().await?.first() != Some(&GZIP_FIRST_BYTE) {
            tokio::io::copy_buf(&mut reader, &mut tokio::io::sink()).await?;
            return Ok(None);
        }
        tokio::task::consume_budget().await;
        decoder = GzipDecoder::new(reader);
    }
    Ok(Some((chunk.freeze(), decoder)))
}

fn unwrap_error(error: io::Error) -> Error {
    error
        .downcast()
        .unwrap_or_else(|error| Error::new(ErrorKind::Decode, format!("the body cannot be decompressed: {error}")))
}
