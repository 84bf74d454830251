#!/usr/bin/env bash
# Builds the addon for Windows on Linux x64, and runs the tests with Windows' own node.exe under Wine.
#
#   npm run test:windows [-- <folders or files of __test__>]
#
# The Rust code is built for the target that is shipped. The C code and the C runtime are MinGW's, so this binary is only
# for tests. docs/platforms.md says what the check needs, and what it cannot show.
set -euo pipefail
cd "$(dirname "$0")/../.."

checkout=$PWD
here=$checkout/scripts/windows
target=x86_64-pc-windows-msvc
binary=arkme-coordinator.win32-x64-msvc.node
rust_version=$(rustc --version | cut -d' ' -f2)
node_version=${WINDOWS_NODE:-22.22.2}
# Outside the checkout, because Wine's folder holds a link to / that other tools would follow.
work=${WINDOWS_WORK:-${XDG_CACHE_HOME:-$HOME/.cache}/arkme-windows}
node_folder=$work/node-$node_version
sysroot=$work/rust-$rust_version
package=$work/package

fetch_tools() {
  for tool in wine x86_64-w64-mingw32-gcc llvm-lib micromamba; do
    command -v "$tool" >/dev/null || { echo "$tool is not installed; see docs/platforms.md" >&2 && exit 1; }
  done
  mkdir -p "$work"
  local create=(micromamba create --yes --quiet --channel conda-forge --no-deps --prefix)
  [ -d "$node_folder" ] || "${create[@]}" "$node_folder" --platform win-64 "nodejs=$node_version"
  [ -d "$sysroot" ] || "${create[@]}" "$sysroot" "rust-std-$target=$rust_version"
}

prepare_cargo() {
  x86_64-w64-mingw32-gcc -c "$here/runtime.c" -o "$work/runtime.o"
  x86_64-w64-mingw32-dlltool --input-def "$here/vcruntime.def" --output-lib "$work/libvcruntime.a"
  export WINDOWS_WORK=$work CARGO_PROFILE_DEV_DEBUG=0 AWS_LC_SYS_PREBUILT_NASM=1
  export CC_x86_64_pc_windows_msvc=x86_64-w64-mingw32-gcc AR_x86_64_pc_windows_msvc=llvm-lib
  export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER=$here/link.sh
  export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS="--sysroot $sysroot"
  export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUNNER=wine
}

prepare_wine() {
  export WINEPREFIX=$work/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='
  trap 'wineserver --kill || true' EXIT
  [ -d "$WINEPREFIX" ] && return
  wineboot --init
  wine winecfg -v win10
  x86_64-w64-mingw32-gcc -shared "$here/bcryptprimitives.c" -ladvapi32 \
    -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
}

# Writes the addon and its types into that folder.
build_addon() {
  npx napi build --target $target --platform --no-js --const-enum --dts addon.d.ts --output-dir "$@" -- --locked
}

build_package() {
  [ -d node_modules ] || npm ci --ignore-scripts
  build_addon "$work/plain"
  cp "$work/plain/addon.d.ts" lib/seam/
  node scripts/build.mjs --js
}

# The tests run in a copy. It has the tools' Windows builds, and `npm pack` in the checkout never meets this binary.
copy_package() {
  mkdir -p "$package"
  cmp --silent package-lock.json "$package/package-lock.json" || rm -rf "$package/node_modules"
  find "$package" -mindepth 1 -maxdepth 1 ! -name node_modules -exec rm -rf {} +
  git ls-files -z --cached --others --exclude-standard |
    tar --create --ignore-failed-read --null --files-from - dist | tar --extract --directory "$package"
  cp "$work/plain/$binary" "$package"
  [ -d "$package/node_modules" ] || (cd "$package" && npm ci --ignore-scripts --no-audit --loglevel=error --os=win32 --cpu=x64)
}

# node.exe cannot write to a pipe of Linux's, so its output goes by way of a file.
run_node() {
  : >"$work/output.log"
  (
    cd "$package"
    export NODE_OPTIONS="--require \"Z:$package/scripts/windows/preload.cjs\""
    export ARKME_FAULTY_ADDON=Z:$work/faulty/$binary ARKME_MAY_SET_SYSTEM_PROXY=1
    # Wine is slow to start a process, and one file starts 200.
    export ARKME_TEST_TIMEOUT=1200000
    exec wine "$node_folder/node.exe" "$@" </dev/null >>"$work/output.log" 2>&1
  ) &
  tail --lines=+1 --follow --pid=$! "$work/output.log"
  wait $!
}

fetch_tools
prepare_cargo
prepare_wine
build_package
copy_package

if [ $# -eq 0 ]; then
  # The engine's tests touch nothing of the system.
  cargo test --locked --target $target -- --quiet disk:: http::
  read -ra folders <<<"$(node --print "require('./package.json').scripts['test:js'].split('test.mjs ')[1]")"
  set -- "${folders[@]}" windows disk-faults
fi
if [[ " $* " =~ \ process\ |panic ]]; then build_addon "$work/faulty" --features fault-injection; fi
run_node __test__/support/hosts/main-job.cjs
run_node scripts/test.mjs "$@"
