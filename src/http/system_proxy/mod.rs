//! The proxy that is set in Windows' or macOS's settings. hyper-util misreads the first and reads only part of the second.

#[cfg(any(target_os = "macos", test))]
mod apple;
mod bypass;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;
#[cfg(any(windows, test))]
mod windows;

use url::Url;

use super::error::{Error, ErrorKind};

const SOCKS_PORT: u16 = 1080;

/// Each proxy is the text of a URL, in the terms of reqwest.
#[derive(Default)]
pub struct Settings {
    http: Option<String>,
    https: Option<String>,
    /// For a scheme that has none of its own.
    other: Option<String>,
    /// The rules for hosts that are reached directly.
    bypass: Vec<String>,
}

impl Settings {
    #[cfg(windows)]
    pub fn read() -> Self {
        windows::read().unwrap_or_default()
    }

    #[cfg(target_os = "macos")]
    pub fn read() -> Self {
        apple::read().unwrap_or_default()
    }

    /// Other systems have only the environment's variables.
    #[cfg(not(any(windows, target_os = "macos")))]
    pub fn read() -> Self {
        Self::default()
    }

    /// A proxy that cannot be used is an error, since the user did not mean the call to go without one.
    pub fn proxy_for(&self, url: &Url) -> Result<Option<Url>, Error> {
        let own = if url.scheme() == "https" { &self.https } else { &self.http };
        let Some(proxy) = own.as_ref().or(self.other.as_ref()) else { return Ok(None) };
        if self.bypass.iter().any(|rule| bypass::covers(rule, url)) {
            return Ok(None);
        }
        let problem = "the proxy in the system's settings has no valid address; correct it, or set network.proxy";
        parse_proxy_url(proxy).map(Some).ok_or_else(|| Error::new(ErrorKind::Network, problem))
    }
}

pub fn parse_proxy_url(text: &str) -> Option<Url> {
    let mut url = Url::parse(text).ok()?;
    match url.scheme() {
        "http" | "https" => {}
        "socks4" | "socks4a" | "socks5" | "socks5h" => url.set_port(url.port().or(Some(SOCKS_PORT))).ok()?,
        _ => return None,
    }
    Some(url)
}
