// The part of NVRTC's interface that the stand-in has. abi_check.c holds it against the toolkit's nvrtc.h.
#ifndef TWIN_NVRTC_API_H
#define TWIN_NVRTC_API_H

#include <stddef.h>

#define NVRTC_RESULTS(X)            \
  X(NVRTC_SUCCESS, 0)               \
  X(NVRTC_ERROR_OUT_OF_MEMORY, 1)   \
  X(NVRTC_ERROR_INVALID_INPUT, 3)   \
  X(NVRTC_ERROR_INVALID_PROGRAM, 4) \
  X(NVRTC_ERROR_INVALID_OPTION, 5)  \
  X(NVRTC_ERROR_COMPILATION, 6)     \
  X(NVRTC_ERROR_INTERNAL_ERROR, 11)

#ifndef TWIN_ABI_CHECK
#define NVRTC_ENUMERATOR(name, value) name = (value),
typedef enum { NVRTC_RESULTS(NVRTC_ENUMERATOR) } nvrtcResult;
typedef struct program *nvrtcProgram;
#endif

nvrtcResult nvrtcVersion(int *major, int *minor);
const char *nvrtcGetErrorString(nvrtcResult result);
nvrtcResult nvrtcGetNumSupportedArchs(int *count);
nvrtcResult nvrtcGetSupportedArchs(int *architectures);
nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names);
nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program);
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options);
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size);
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log);
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size);
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin);

#endif
