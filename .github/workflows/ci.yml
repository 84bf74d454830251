# Checks every change, builds and tests the binary of each platform, and publishes them all on a version tag.
name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 20 }
      # A later clippy has more to say, which should not fail a change that has nothing to do with it.
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends nginx-light tinyproxy redis-server
      - name: Let the runner's Chromium start its sandbox
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run
      - run: npm run test:runtimes
      - uses: actions/upload-artifact@v4
        with: { name: dist, path: dist, if-no-files-found: error }

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: darwin-arm64, target: aarch64-apple-darwin, os: macos-15 }
          - { platform: darwin-x64, target: x86_64-apple-darwin, os: macos-15 }
          - { platform: win32-x64-msvc, target: x86_64-pc-windows-msvc, os: windows-2025 }
          - { platform: win32-arm64-msvc, target: aarch64-pc-windows-msvc, os: windows-11-arm }
          - { platform: linux-x64-gnu, target: x86_64-unknown-linux-gnu, glibc: '.2.28', os: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, target: aarch64-unknown-linux-gnu, glibc: '.2.28', os: ubuntu-24.04 }
          - { platform: linux-x64-musl, target: x86_64-unknown-linux-musl, os: ubuntu-24.04 }
    name: build ${{ matrix.platform }}
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      GLIBC: ${{ matrix.glibc }}
      BINARY: arkme-coordinator.${{ matrix.platform }}.node
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.94 --profile minimal --target "$TARGET" && rustup default 1.94
      - if: runner.os == 'Linux'
        uses: actions/setup-python@v6
        with: { python-version: '3.13' }
      - if: runner.os == 'Linux'
        name: Build with zig, which can link against an older C library than the runner's
        run: |
          pip install ziglang==0.15.2 cargo-zigbuild==0.24.1
          cargo zigbuild --locked --release --target "$TARGET$GLIBC"
          cp "target/$TARGET/release/libarkme_coordinator.so" "$BINARY"
      - if: runner.os != 'Linux'
        uses: actions/setup-node@v5
        with: { node-version: 24 }
      - if: runner.os != 'Linux'
        run: |
          npm ci --ignore-scripts
          npx napi build --release --platform --no-js --dts lib/seam/addon.d.ts --output-dir . --target "$TARGET" -- --locked
      - uses: actions/upload-artifact@v4
        with: { name: 'binary-${{ matrix.platform }}', path: '${{ env.BINARY }}', if-no-files-found: error }

  test:
    needs: [check, build]
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
        host:
          - { platform: darwin-arm64, os: macos-15 }
          - { platform: darwin-x64, os: macos-15-intel }
          - { platform: win32-x64-msvc, os: windows-2025 }
          - { platform: win32-arm64-msvc, os: windows-11-arm }
          - { platform: linux-x64-gnu, os: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, os: ubuntu-24.04-arm }
    name: test ${{ matrix.host.platform }} on Node ${{ matrix.node }}
    runs-on: ${{ matrix.host.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: '${{ matrix.node }}' }
      - uses: actions/download-artifact@v5
        with: { name: dist, path: dist }
      - uses: actions/download-artifact@v5
        with: { name: 'binary-${{ matrix.host.platform }}' }
      # The test of panics builds an addon of its own.
      - run: rustup toolchain install 1.94 --profile minimal && rustup default 1.94
      - run: npm ci --ignore-scripts
      - run: cargo build --locked --features fault-injection
      - run: npm run test:js
      - if: runner.os == 'Windows'
        run: node scripts/test.mjs windows
        env: { ARKME_MAY_SET_SYSTEM_PROXY: '1' }

  # Debian 10 has glibc 2.28, and Alpine has musl.
  test-libc:
    needs: [check, build]
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64-gnu, image: 'node:20-buster-slim', os: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, image: 'node:20-buster-slim', os: ubuntu-24.04-arm }
          - { platform: linux-x64-musl, image: 'node:22-alpine', os: ubuntu-24.04 }
    name: test ${{ matrix.platform }} in ${{ matrix.image }}
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: { name: dist, path: dist }
      - uses: actions/download-artifact@v5
        with: { name: 'binary-${{ matrix.platform }}' }
      - run: docker run --rm -v "$PWD:/package" '${{ matrix.image }}' node /package/__test__/support/hosts/main-job.cjs

  publish:
    if: github.ref_type == 'tag'
    needs: [test, test-libc]
    runs-on: ubuntu-24.04
    # npm trusts this workflow by the identity that GitHub gives it.
    permissions: { contents: read, id-token: write }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 24, package-manager-cache: false }
      - name: Check that the tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(node -p "require('./package.json').version")"
      - uses: actions/download-artifact@v5
        with: { name: dist, path: dist }
      - uses: actions/download-artifact@v5
        with: { pattern: 'binary-*', path: binaries, merge-multiple: true }
      - run: node scripts/pack-release.mjs binaries release --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      # npm can trust a workflow only for a package that exists, so the first release is published by hand from these.
      - uses: actions/upload-artifact@v4
        with: { name: release, path: release, if-no-files-found: error, overwrite: true }
      - name: Get an npm that knows trusted publishing
        run: npm install --global 'npm@^11.5.1'
      - name: Publish the main package last, so that it never lacks a binary
        run: |
          version=${GITHUB_REF_NAME#v}
          if [[ $version == *-* ]]; then channel=next; else channel=latest; fi
          for tarball in ./release/platforms/*.tgz ./release/*.tgz; do
            # What a failed run has already published cannot be published again.
            if [ -n "$(npm view "$(basename "$tarball" "-$version.tgz")@$version" version 2>/dev/null)" ]; then continue; fi
            npm publish "$tarball" --tag "$channel"
          done
