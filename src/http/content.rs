//! A whole body, brought into the shape that costs the JavaScript thread least: text is left as one of the
//! two forms that V8 stores, so that making the string is a plain copy.

use encoding_rs::{Encoding, UTF_8};

use super::content_type::ContentType;
use super::error::Error;
use super::{big_integers, json_size};

/// V8 holds no longer string.
const MAX_TEXT_BYTES: usize = 500 << 20;
const ESCAPE: u8 = 0x1b;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    ByContentType,
    Json,
    Text,
    Bytes,
}

pub enum Text {
    Ascii(Vec<u8>),
    Utf16(Vec<u16>),
}

pub enum Content {
    Empty,
    Bytes(Vec<u8>),
    Text(Text),
    Json(Text),
    /// JSON in which [`big_integers::mark`] found something.
    MarkedJson(Text),
}

impl Content {
    pub fn read(body: Vec<u8>, format: Format, content_type: ContentType, max_bytes: u64) -> Result<Self, Error> {
        let encoding = || Encoding::for_bom(&body).map(|(marked, _)| marked).or(content_type.charset).unwrap_or(UTF_8);
        match if format == Format::ByContentType { content_type.format } else { format } {
            _ if body.is_empty() && format == Format::ByContentType => Ok(Self::Empty),
            Format::Bytes | Format::ByContentType => Ok(Self::Bytes(body)),
            _ if body.len() > MAX_TEXT_BYTES => Err(Error::too_large(MAX_TEXT_BYTES as u64)),
            Format::Text => Ok(Self::Text(decode(encoding(), body))),
            Format::Json => Self::read_json(json_as_utf8(encoding(), body), max_bytes),
        }
    }

    fn read_json(json: Vec<u8>, max_bytes: u64) -> Result<Self, Error> {
        // Some frameworks send one space for "no content".
        if json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json).trim_ascii_start().is_empty() {
            return Ok(Self::Empty);
        }
        json_size::check(&json, max_bytes)?;
        Ok(Self::of_json(json))
    }

    /// From UTF-8.
    pub fn of_json(json: Vec<u8>) -> Self {
        match big_integers::mark(&json) {
            Some(marked) => Self::MarkedJson(decode(UTF_8, marked)),
            None => Self::Json(decode(UTF_8, json)),
        }
    }

    /// From UTF-8 that has been decoded once already, so that a byte order mark in it is text.
    pub fn of_text(text: Vec<u8>) -> Self {
        Self::Text(match text.is_ascii() {
            true => Text::Ascii(text),
            false => Text::Utf16(String::from_utf8_lossy(&text).encode_utf16().collect()),
        })
    }
}

/// Servers often declare a legacy charset for JSON that is UTF-8, so the declared one counts only where it is not.
fn json_as_utf8(declared: &'static Encoding, body: Vec<u8>) -> Vec<u8> {
    // UTF-16 and ISO-2022-JP can be valid UTF-8, but then hold control characters that JSON cannot.
    let has_controls = || !declared.is_ascii_compatible() && memchr::memchr2(0, ESCAPE, &body).is_some();
    if declared == UTF_8 || (str::from_utf8(&body).is_ok() && !has_controls()) {
        return body;
    }
    declared.decode_with_bom_removal(&body).0.into_owned().into_bytes()
}

fn decode(encoding: &'static Encoding, body: Vec<u8>) -> Text {
    if encoding.is_ascii_compatible() && body.is_ascii() {
        return Text::Ascii(body);
    }
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let mut units = vec![0; decoder.max_utf16_buffer_length(body.len()).unwrap_or_default()];
    let (_, _, written, _) = decoder.decode_to_utf16(&body, &mut units, true);
    units.truncate(written);
    Text::Utf16(units)
}
