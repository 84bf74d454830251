//! A whole body, brought into the shape that costs the JavaScript thread least: text is left as one of the
//! two forms that V8 stores, so that making the string is a plain copy.

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;

use super::big_integers;
use super::error::Error;

/// V8 holds no longer string.
const MAX_TEXT_BYTES: usize = 500 << 20;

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
    pub fn read(body: Vec<u8>, format: Format, content_type: Option<&str>) -> Result<Self, Error> {
        match if format == Format::ByContentType { format_of(content_type) } else { format } {
            _ if body.is_empty() && matches!(format, Format::ByContentType | Format::Json) => Ok(Self::Empty),
            Format::Bytes | Format::ByContentType => Ok(Self::Bytes(body)),
            _ if body.len() > MAX_TEXT_BYTES => Err(Error::too_large(MAX_TEXT_BYTES as u64)),
            Format::Text => {
                let declared = content_type.and_then(charset_of).unwrap_or(UTF_8);
                Ok(Self::Text(decode(Encoding::for_bom(&body).map_or(declared, |(encoding, _)| encoding), body)))
            }
            // Like `Response.json()`, whatever charset is declared.
            Format::Json => Ok(match big_integers::mark(&body) {
                Some(marked) => Self::MarkedJson(decode(UTF_8, marked)),
                None => Self::Json(decode(UTF_8, body)),
            }),
        }
    }
}

fn format_of(content_type: Option<&str>) -> Format {
    let essence = content_type.and_then(|text| text.split([';', ',']).next()).unwrap_or_default();
    match essence.trim().to_ascii_lowercase().split_once('/') {
        Some((_, subtype)) if subtype == "json" || subtype.ends_with("+json") => Format::Json,
        Some(("text", _)) => Format::Text,
        _ => Format::Bytes,
    }
}

fn charset_of(content_type: &str) -> Option<&'static Encoding> {
    let mime: Mime = content_type.replace([' ', '\t'], "").trim_end_matches(';').parse().ok()?;
    Encoding::for_label_no_replacement(mime.get_param(mime::CHARSET)?.as_str().as_bytes())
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
