// Rust and Go take their random numbers from this library, which Wine 8 lacks.

#include <windows.h>

BOOLEAN NTAPI SystemFunction036(void *buffer, ULONG length);

__declspec(dllexport) BOOL ProcessPrng(BYTE *buffer, SIZE_T length) { return SystemFunction036(buffer, length); }
