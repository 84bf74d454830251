//! One rule of the list of hosts that need no proxy. Windows and macOS write theirs nearly alike.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

/// Stands for each name that has no dot.
pub const SIMPLE_NAMES: &str = "<local>";

/// A rule is [`SIMPLE_NAMES`], a range of addresses, or `[scheme://]host[:port]`, where `*` in the host is any text.
pub fn covers(rule: &str, url: &Url) -> bool {
    let rule = rule.trim().to_lowercase();
    let (scheme, rule) = rule.split_once("://").unwrap_or((url.scheme(), &rule));
    let rule = rule.trim_end_matches('/');
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let address = match url.host() {
        Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
        Some(Host::Ipv6(address)) => Some(address.into()),
        _ => None,
    };
    if scheme != url.scheme() {
        false
    } else if rule == SIMPLE_NAMES {
        address.is_none() && !host.contains('.')
    } else if let Some(range) = parse_range(rule) {
        address.is_some_and(|address| range.contains(&address))
    } else {
        let with_port = rule.rsplit_once(':').and_then(|(pattern, port)| Some((pattern, port.parse().ok()?)));
        let pattern = with_port.map_or(rule, |(pattern, _)| pattern).trim_end_matches('.');
        with_port.is_none_or(|(_, port)| url.port_or_known_default() == Some(port))
            && if pattern.starts_with('.') { fits(&format!("*{pattern}"), host) } else { fits(pattern, host) }
    }
}

/// One address is a range too. macOS leaves out the zeros at the end, as in `169.254/16`.
fn parse_range(rule: &str) -> Option<IpNet> {
    let (first, bits) = rule.split_once('/').map_or((rule, None), |(first, bits)| (first, Some(bits)));
    let first = first.trim_matches(['[', ']']);
    let Some(bits) = bits else { return first.parse::<IpAddr>().ok().map(IpNet::from) };
    let missing = if first.contains(':') { 0 } else { 4usize.saturating_sub(first.split('.').count()) };
    format!("{first}{}/{bits}", ".0".repeat(missing)).parse().ok()
}

fn fits(pattern: &str, host: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == host };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    (host.strip_prefix(start).and_then(|host| host.strip_suffix(end)))
        .and_then(|host| middle.split('*').try_fold(host, |host, part| Some(host.split_once(part)?.1)))
        .is_some()
}
