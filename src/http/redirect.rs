//! One hop of a request, and how a redirect turns it into the next, as in `fetch`.

use std::borrow::Cow;

use http::header::{self, HeaderName};
use http::{HeaderMap, Method, StatusCode};
use percent_encoding::{CONTROLS, percent_encode};
use url::Url;

use super::error::{Error, ErrorKind};
use super::request::{Body, Redirect, Request, url_problem};
use crate::base_url::{BoundHeaders, origin};

const MAX_REDIRECTS: usize = 20;
const BODY_HEADERS: [HeaderName; 4] =
    [header::CONTENT_TYPE, header::CONTENT_ENCODING, header::CONTENT_LANGUAGE, header::CONTENT_LOCATION];

/// The standard headers that hold no secret.
fn may_cross_origins(name: &HeaderName) -> bool {
    let name = name.as_str();
    name.starts_with("content-")
        || name.starts_with("if-")
        || matches!(
            name,
            "accept"
                | "accept-language"
                | "range"
                | "user-agent"
                | "cache-control"
                | "pragma"
                | "last-event-id"
                | "idempotency-key"
        )
}

pub fn refuse(problem: &str) -> Error {
    Error::new(ErrorKind::Redirect, format!("the server redirected {problem}"))
}

pub fn check_scheme(from: &Url, to: &Url) -> Result<(), Error> {
    if from.scheme() == "https" && to.scheme() == "http" { Err(refuse("from https: to http:")) } else { Ok(()) }
}

pub struct Hop<'a> {
    pub method: Method,
    pub url: Cow<'a, Url>,
    pub body: Body,
    pub redirects: usize,
    own_headers: Cow<'a, HeaderMap>,
    credentials: Option<&'a BoundHeaders>,
    service_headers: Option<&'a BoundHeaders>,
}

impl<'a> Hop<'a> {
    pub fn first(request: &'a Request, credentials: Option<&'a BoundHeaders>) -> Self {
        Self {
            method: request.method.clone(),
            url: Cow::Borrowed(&request.url),
            body: request.body.clone(),
            redirects: 0,
            own_headers: Cow::Borrowed(&request.headers),
            credentials,
            service_headers: request.service_headers.as_deref(),
        }
    }

    fn bound_headers(&self) -> impl Iterator<Item = &BoundHeaders> {
        [self.credentials, self.service_headers].into_iter().flatten().filter(|bound| bound.covers(&self.url))
    }

    /// The call's own win over credentials, and those over the service's.
    pub fn headers(&self) -> HeaderMap {
        let mut headers = self.own_headers.clone().into_owned();
        for (name, value) in self.bound_headers().flat_map(|bound| &bound.headers) {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        headers
    }

    /// Whether it has a header that must not reach another origin.
    pub fn has_secrets(&self) -> bool {
        self.bound_headers().any(|bound| !bound.headers.is_empty())
            || self.own_headers.keys().any(|name| !may_cross_origins(name))
    }

    /// Also true for an account that has no headers yet, so that its first 401 starts a refresh.
    pub fn carries_credentials(&self) -> bool {
        self.credentials.filter(|bound| bound.covers(&self.url)).is_some_and(|BoundHeaders { headers, .. }| {
            headers.is_empty() || headers.keys().any(|name| !self.own_headers.contains_key(name))
        })
    }

    /// Becomes the next hop if the reply is a redirect to follow, and says whether it did.
    pub fn follow(&mut self, mode: Redirect, status: StatusCode, reply: &HeaderMap) -> Result<bool, Error> {
        if !matches!(status.as_u16(), 301 | 302 | 303 | 307 | 308) || mode == Redirect::Manual {
            return Ok(false);
        }
        if mode == Redirect::Error {
            return Err(refuse("and the call has redirect: 'error'"));
        }
        let Some(location) = reply.get(header::LOCATION) else { return Ok(false) };
        let mut next = (self.url.join(&percent_encode(location.as_bytes(), CONTROLS).to_string()).ok())
            .filter(|url| url_problem(url).is_none())
            .ok_or_else(|| refuse("to something other than an http: or https: URL without a password"))?;
        check_scheme(&self.url, &next)?;
        if self.redirects == MAX_REDIRECTS {
            return Err(refuse(&format!("more than {MAX_REDIRECTS} times")));
        }

        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => !matches!(self.method, Method::GET | Method::HEAD),
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, Body::None);
            self.retain_own_headers(|name| !BODY_HEADERS.contains(name));
        }
        if origin(&next) != origin(&self.url) {
            self.retain_own_headers(may_cross_origins);
        }
        // Another origin must not be able to choose a URL for our credentials by redirecting back.
        self.credentials.take_if(|bound| !bound.knows_origin_of(&self.url));
        self.service_headers.take_if(|bound| !bound.knows_origin_of(&self.url));
        next.set_fragment(None);
        self.url = Cow::Owned(next);
        self.redirects += 1;
        Ok(true)
    }

    fn retain_own_headers(&mut self, keeps: impl Fn(&HeaderName) -> bool) {
        let kept = self.own_headers.iter().filter(|(name, _)| keeps(name));
        self.own_headers = Cow::Owned(kept.map(|(name, value)| (name.clone(), value.clone())).collect());
    }
}
