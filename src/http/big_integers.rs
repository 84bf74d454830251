//! Finds the integers in a JSON text that `JSON.parse` would round.
//!
//! Each becomes `["<marker>","<digits>"]`, which the host turns into a `bigint` after parsing. An array may stand
//! wherever a number may and nowhere else, so broken JSON stays broken and `JSON.parse` remains the only parser.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::sync::LazyLock;

const LARGEST_EXACT: i128 = 1 << 53;
const FEWEST_DIGITS: usize = LARGEST_EXACT.ilog10() as usize + 1;

/// Random, so that no server can send it.
pub fn marker() -> &'static str {
    static MARKER: LazyLock<String> = LazyLock::new(|| format!("bigint:{:016x}", RandomState::new().hash_one(())));
    &MARKER
}

/// `None` when there is nothing to mark.
pub fn mark(json: &[u8]) -> Option<Vec<u8>> {
    if !has_long_digit_run(json) {
        return None;
    }
    let (mut marked, mut copied, mut at) = (Vec::new(), 0, 0);
    while let Some(byte) = json.get(at) {
        let rest = &json[at..];
        match byte {
            b'"' => at += string_length(rest),
            b'-' | b'0'..=b'9' => {
                let length = rest.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                if let Some(integer) = big_integer(&rest[..length]) {
                    marked.extend_from_slice(&json[copied..at]);
                    write!(marked, r#"["{}","{integer}"]"#, marker()).ok()?;
                    copied = at + length;
                }
                at += length;
            }
            _ => at += 1,
        }
    }
    (copied > 0).then(|| {
        marked.extend_from_slice(&json[copied..]);
        marked
    })
}

/// Any run that is long enough covers one of the bytes sampled, so most bodies are let go at a glance.
fn has_long_digit_run(json: &[u8]) -> bool {
    (0..json.len()).step_by(FEWEST_DIGITS).filter(|at| json[*at].is_ascii_digit()).any(|at| {
        let before = json[..at].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        before + json[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() >= FEWEST_DIGITS
    })
}

/// Of the string that `json` begins with, quotes included.
pub fn string_length(json: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if json[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    json.len()
}

fn big_integer(token: &[u8]) -> Option<i128> {
    let digits = token.strip_prefix(b"-").unwrap_or(token);
    if digits.len() < FEWEST_DIGITS || digits[0] == b'0' {
        return None;
    }
    let integer: i128 = str::from_utf8(token).ok()?.parse().ok()?;
    ((i64::MIN.into()..=u64::MAX.into()).contains(&integer) && integer.abs() > LARGEST_EXACT).then_some(integer)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::damage::{Damage, seeded};

    #[test]
    fn only_integers_beyond_a_double_and_within_64_bits_are_marked() {
        for big in ["9007199254740993", "-9007199254740993", "18446744073709551615", "-9223372036854775808"] {
            assert_eq!(mark(big.as_bytes()), Some(format!(r#"["{}","{big}"]"#, marker()).into_bytes()));
        }
        for other in [
            "9007199254740992",
            "18446744073709551616",
            "-9223372036854775809",
            "9007199254740993.0",
            "9007199254740993e1",
            "0.9007199254740993",
            "1e-9007199254740993",
            "09007199254740993",
            r#""\"9007199254740993""#,
        ] {
            assert_eq!(mark(other.as_bytes()), None, "{other}");
        }
    }

    fn marked_tree(value: Value) -> Value {
        match value {
            Value::Array(items) => items.into_iter().map(marked_tree).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, marked_tree(field))).collect(),
            Value::Number(number) if number.as_i128().is_some_and(|integer| integer.abs() > LARGEST_EXACT) => {
                json!([marker(), number.to_string()])
            }
            other => other,
        }
    }

    proptest! {
        #![proptest_config(seeded(20_000))]

        #[test]
        fn marking_changes_nothing_else_and_mends_nothing(pieces in prop::collection::vec(prop::sample::select(vec![
            "[", "]", "{", "}", ",", ":", "\"", "\\", "\"a\":", " ", "-", ".5", "0", "9007199254740993", "900719925474099",
        ]), 0..7)) {
            let text = format!("[{}]", pieces.concat());
            let marked = mark(text.as_bytes()).unwrap_or_else(|| text.clone().into_bytes());
            let expected = serde_json::from_str(&text).ok().map(marked_tree);
            prop_assert_eq!(serde_json::from_slice::<Value>(&marked).ok(), expected);
        }
    }

    fn document() -> impl Strategy<Value = Value> {
        let edges = vec![LARGEST_EXACT, -LARGEST_EXACT, i64::MIN.into(), u64::MAX.into()];
        let leaf = prop_oneof![
            any::<u64>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            (prop::sample::select(edges), -2..3i128).prop_map(|(edge, by)| (edge + by).to_string().parse().unwrap()),
            prop::sample::select(vec!["", "\\", "é\n", "\"9007199254740993"]).prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 8, 3, |inner| {
            let fields = |items: Vec<Value>| items.into_iter().map(|item| (item.to_string(), item)).collect();
            let items = prop::collection::vec(inner, 0..3);
            prop_oneof![items.clone().prop_map(Value::Array), items.prop_map(fields)]
        })
    }

    proptest! {
        #![proptest_config(seeded(2_000))]

        #[test]
        fn a_damaged_document_reads_as_a_parser_with_64_bit_integers_reads_it(value in document(), damage in Damage::any()) {
            let json = damage.to_bytes(value.to_string().as_bytes());
            let expected = serde_json::from_slice(&json).ok().map(marked_tree);
            prop_assert_eq!(serde_json::from_slice::<Value>(&mark(&json).unwrap_or(json)).ok(), expected);
        }
    }
}
