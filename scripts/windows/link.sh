#!/usr/bin/env bash
# Takes the arguments that rustc has for Microsoft's linker, and links with Rust's own lld and MinGW's libraries.
set -euo pipefail

mingw=/usr/x86_64-w64-mingw32/lib
gcc=$(dirname "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)")
entry=(/entry:mainCRTStartup /subsystem:console "$mingw/crt2.o")
given=()
for argument; do
  case $argument in
    /DLL) entry=(/DLL /entry:DllMainCRTStartup "$mingw/dllcrt2.o") ;;
    /defaultlib:*) ;;
    */*) given+=("$argument") ;;
    *.lib) given+=("$mingw/lib${argument%.lib}.a") ;;
    *) given+=("$argument") ;;
  esac
done

exec "$(rustc --print target-libdir)/../bin/rust-lld" -flavor link -lldmingw /nodefaultlib \
  /alternatename:__image_base__=__ImageBase "$WINDOWS_WORK/runtime.o" "${given[@]}" "${entry[@]}" \
  "$WINDOWS_WORK/libvcruntime.a" "$mingw"/lib{mingw32,mingwex,winpthread,msvcrt,kernel32,bcrypt,advapi32}.a \
  "$gcc"/libgcc{,_eh}.a
