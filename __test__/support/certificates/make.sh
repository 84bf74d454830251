#!/bin/sh
# Makes the certificates that the tests and the benchmark serve on loopback. Their keys protect nothing.
set -eu
cd "$(dirname "$0")"
new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 36500 "$@" 2>/dev/null; }
names='subjectAltName=DNS:localhost,IP:127.0.0.1'

new -subj '/CN=Test authority' -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
new -subj /CN=localhost -keyout localhost.key -out localhost.pem -CA ca.pem -CAkey ca.key \
  -addext "$names" -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth
new -subj /CN=localhost -keyout self-signed.key -out self-signed.pem -addext "$names"
rm ca.key
