// Building and launching kernels for the twins' own tests.
#ifndef TWIN_HARNESS_H
#define TWIN_HARNESS_H

#include <check.h>
#include <stdbool.h>

#include "../driver/cuda_api.h"
#include "../nvrtc/nvrtc_api.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define OK(call) ck_assert_int_eq(call, 0)

// The primitives, then these files of kernels/ (separated by spaces), then `text`.
char *source_of(const char *files, const char *text);

struct compilation {
  nvrtcResult result;
  char *log, *cubin;
};
// With the NVRTC at `library`; `options` are separated by spaces.
struct compilation compile_with(const char *library, const char *source, const char *options);
struct compilation compile(const char *source, const char *options);

// Each test is a process of its own, so it can choose its GPU.
void open_gpu(const char *description);
CUmodule load(const char *source, const char *options);
CUfunction function_of(CUmodule module, const char *name);

// Device memory that the host reads and writes in place.
void *device_memory(size_t bytes);
// A tensor map of a compact matrix of 16-bit elements, with swizzled boxes of 64 columns.
CUtensorMap matrix_map(void *matrix, uint64_t rows, uint64_t columns, uint32_t box_rows);
// Launches, and returns what a wait for it returns.
CUresult run(CUfunction function, CUlaunchConfig config, void **arguments);
// The same, with what went to stderr.
CUresult run_and_listen(CUfunction function, CUlaunchConfig config, void **arguments, const char **message);

// Seeded: uniform in -1..1.
float random_value(void);
// Truncating; exact.
uint16_t to_bf16(float value);
double from_bf16(uint16_t bits);

TCase *hardware_kernel_tests(void);
TCase *primitive_tests(void);
TCase *fault_tests(void);
TCase *driver_tests(void);
TCase *real_nvrtc_tests(void);

#endif
