// Linked into the binaries that run under Wine, and into no other.

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

// Three symbols that Rust's standard library takes from Microsoft's C runtime, and MinGW's lacks.

void *type_info_vtable[1] __asm__("\"??_7type_info@@6B@\"") = {0};
int _fltused = 1;
__asm__(".text\n.globl __chkstk\n__chkstk: jmp ___chkstk_ms\n");

// Two functions of crypt32 in which Wine differs from Windows. Each takes the place of the import of that name.

enum {
  WINDOWS_7_ENGINE_CONFIG_BYTES = 80,
  REVOCATION_FLAGS = 0x78000000,
  UNTRUSTED_ROOT = 0x20,
  PARTIAL_CHAIN = 0x10000,
};

struct chain_start {
  DWORD size, errors;
};

typedef BOOL (*function)();

static function in_crypt32(const char *name) { return (function)GetProcAddress(LoadLibraryA("crypt32"), name); }

// Wine refuses a configuration of the size that Windows 8 gave it. The size is its first field.
static BOOL create_engine(DWORD *config, void *engine) {
  *config = WINDOWS_7_ENGINE_CONFIG_BYTES;
  return in_crypt32("CertCreateCertificateChainEngine")(config, engine);
}
void *create_engine_import __asm__("__imp_CertCreateCertificateChainEngine") = create_engine;

// Wine refuses a certificate whose revocation it cannot check, and accepts a chain that leads to no root.
static BOOL get_chain(void *engine, void *certificate, void *time, void *store, void *parameters, DWORD flags,
                      void *reserved, struct chain_start **chain) {
  function get = in_crypt32("CertGetCertificateChain");
  if (!get(engine, certificate, time, store, parameters, flags & ~REVOCATION_FLAGS, reserved, chain)) return FALSE;
  if ((*chain)->errors & PARTIAL_CHAIN) (*chain)->errors |= UNTRUSTED_ROOT;
  return TRUE;
}
void *get_chain_import __asm__("__imp_CertGetCertificateChain") = get_chain;
