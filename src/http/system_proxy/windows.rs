//! The user's settings in Windows' registry.

use super::Settings;

#[cfg(windows)]
pub fn read() -> Option<Settings> {
    let key =
        windows_registry::CURRENT_USER.open(r"Software\Microsoft\Windows\CurrentVersion\Internet Settings").ok()?;
    key.get_u32("ProxyEnable").ok().filter(|is_enabled| *is_enabled != 0)?;
    Some(parse(&key.get_string("ProxyServer").ok()?, &key.get_string("ProxyOverride").unwrap_or_default()))
}

/// Each of `servers` is `[use=][protocol://]host[:port]`. `https=` says which URLs it is for, not that it speaks TLS.
pub fn parse(servers: &str, overrides: &str) -> Settings {
    let mut settings = Settings { bypass: entries(overrides).map(String::from).collect(), ..Settings::default() };
    let mut socks = None;
    for entry in entries(servers) {
        let (purpose, server) = entry.split_once('=').unwrap_or(("", entry));
        let (slot, protocol) = match &*purpose.to_ascii_lowercase() {
            "" => (&mut settings.other, "http"),
            "http" => (&mut settings.http, "http"),
            "https" => (&mut settings.https, "http"),
            // Windows itself speaks only version 4.
            "socks" => (&mut socks, "socks4"),
            _ => continue,
        };
        *slot = slot.take().or_else(|| url_of(server, protocol));
    }
    Settings { other: settings.other.or(socks), ..settings }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(|it: char| matches!(it, ';' | ',') || it.is_whitespace()).filter(|entry| !entry.is_empty())
}

/// `None` for a field that was left blank.
fn url_of(server: &str, usual_protocol: &str) -> Option<String> {
    let (protocol, address) = server.split_once("://").unwrap_or((usual_protocol, server));
    let protocol = match &*protocol.to_ascii_lowercase() {
        // As in browsers, the proxy looks up the name.
        "socks" | "socks5" => "socks5h",
        _ => protocol,
    };
    (!address.is_empty() && !address.starts_with(':')).then(|| format!("{protocol}://{address}"))
}
