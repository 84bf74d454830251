//! What a reply's `Content-Type` says, read as `fetch` reads it (the Fetch standard's "extract a MIME type").

use data_url::mime::Mime;
use encoding_rs::Encoding;
use http::{HeaderMap, header};

use super::content::Format;

#[derive(Clone, Copy)]
pub struct ContentType {
    pub format: Format,
    pub charset: Option<&'static Encoding>,
}

impl ContentType {
    pub fn of(headers: &HeaderMap) -> Self {
        // The parser allocates, and most replies have one of these.
        if let Some(last) = headers.get_all(header::CONTENT_TYPE).iter().next_back()
            && matches!(last.as_bytes(), b"application/json" | b"application/json; charset=utf-8")
        {
            return Self { format: Format::Json, charset: None };
        }
        let Some(mime) = mime_of(headers) else { return Self { format: Format::Bytes, charset: None } };
        let format = match (mime.type_.as_str(), mime.subtype.as_str()) {
            (_, subtype) if subtype == "json" || subtype.ends_with("+json") => Format::Json,
            ("text", _) => Format::Text,
            _ => Format::Bytes,
        };
        let label = mime.get_parameter("charset");
        Self { format, charset: label.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes())) }
    }
}

/// Of several types the last valid one counts. It inherits the charset of the same type just before it.
pub fn mime_of(headers: &HeaderMap) -> Option<Mime> {
    let values = headers.get_all(header::CONTENT_TYPE).iter().flat_map(|value| split_list(value.as_bytes()));
    let types = values.filter_map(|value| encoding_rs::mem::decode_latin1(value).parse::<Mime>().ok());
    types.filter(|mime| !mime.matches("*", "*")).reduce(|earlier, mut later| {
        if later.matches(&earlier.type_, &earlier.subtype) {
            later.parameters.extend(earlier.parameters.into_iter().find(|(name, _)| name == "charset"));
        }
        later
    })
}

/// At each comma that is not in a quoted string.
fn split_list(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    value.split(move |byte| {
        is_quoted ^= *byte == b'"' && !is_escaped;
        is_escaped = is_quoted && *byte == b'\\' && !is_escaped;
        *byte == b',' && !is_quoted
    })
}
