#!/bin/sh
# Makes self-signed certificates that Node's fetch takes, or once took, and rustls does not. All use self-signed.key.
set -eu
cd "$(dirname "$0")"
request() { openssl req -new -key self-signed.key -subj /CN=localhost "$@"; }
sign() { openssl x509 -req -key self-signed.key -copy_extensions copy "$@" 2>/dev/null; }
names='subjectAltName=DNS:localhost,IP:127.0.0.1'

request | sign -days 36500 -out version-1.pem
request -addext basicConstraints=CA:FALSE | sign -days 36500 -out common-name-only.pem
request -addext "$names" | sign -days 36500 -sha1 -out sha-1.pem
request -addext "$names" | sign -days 0 -out expired.pem
