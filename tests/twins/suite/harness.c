#include "harness.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void append_file(FILE *out, const char *folder, const char *name) {
  char path[4096];
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *in = fopen(path, "r");
  ck_assert_msg(in, "cannot read %s", path);
  (void)fprintf(out, "#line 1 \"%s\"\n", name);
  for (int c = 0; (c = fgetc(in)) != EOF;) (void)fputc(c, out);
  (void)fclose(in);
}

char *source_of(const char *files, const char *text) {
  char *source = NULL, *names = strdupa(files);
  size_t size = 0;
  FILE *out = open_memstream(&source, &size);
  append_file(out, PRIMITIVES, "common.cuh");
  append_file(out, PRIMITIVES, "sm_80.cuh");
  (void)fputs("#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n", out);
  append_file(out, PRIMITIVES, "sm_90a.cuh");
  (void)fputs("#endif\n", out);
  for (const char *name = NULL; (name = strtok_r(names, " ", &names));) append_file(out, KERNELS, name);
  (void)fprintf(out, "#line 1 \"test.cu\"\n%s", text);
  (void)fclose(out);
  return source;
}

struct compilation compile_with(const char *library, const char *source, const char *options) {
  void *nvrtc = dlopen(library, RTLD_NOW);
  ck_assert_msg(nvrtc, "%s", dlerror());
#define CALL(name) ((__typeof__(&(name)))dlsym(nvrtc, #name))
  const char *words[32] = {"-std=c++17"};
  int count = 1;
  for (char *rest = strdupa(options); (words[count] = strtok_r(rest, " ", &rest));) count++;
  nvrtcProgram program = NULL;
  OK(CALL(nvrtcCreateProgram)(&program, source, "kernel.cu", 0, NULL, NULL));
  struct compilation made = {.result = CALL(nvrtcCompileProgram)(program, count, words)};
  size_t size = 0;
  OK(CALL(nvrtcGetProgramLogSize)(program, &size));
  OK(CALL(nvrtcGetProgramLog)(program, made.log = malloc(size)));
  if (made.result == NVRTC_SUCCESS) {
    OK(CALL(nvrtcGetCUBINSize)(program, &size));
    OK(CALL(nvrtcGetCUBIN)(program, made.cubin = malloc(size)));
  }
  OK(CALL(nvrtcDestroyProgram)(&program));
  return made;
}

struct compilation compile(const char *source, const char *options) {
  return compile_with(TWIN_NVRTC, source, options);
}

void open_gpu(const char *description) {
  setenv("KS_TWIN_GPU", description, 1);
  CUcontext context = NULL;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));
}

CUmodule load(const char *source, const char *options) {
  const struct compilation made = compile(source, options);
  ck_assert_msg(made.result == NVRTC_SUCCESS, "%.3000s", made.log);
  CUmodule module = NULL;
  OK(cuModuleLoadData(&module, made.cubin));
  free(made.log);
  free(made.cubin);
  return module;
}

CUfunction function_of(CUmodule module, const char *name) {
  CUfunction function = NULL;
  OK(cuModuleGetFunction(&function, module, name));
  return function;
}

void *device_memory(size_t bytes) {
  union {
    CUdeviceptr address;
    void *pointer;
  } memory;
  OK(cuMemAlloc_v2(&memory.address, bytes));
  return memory.pointer;
}

CUtensorMap matrix_map(void *matrix, uint64_t rows, uint64_t columns, uint32_t box_rows) {
  enum { BFLOAT16 = 9 };
  CUtensorMap map;
  OK(cuTensorMapEncodeTiled(&map, BFLOAT16, 2, matrix, (uint64_t[]){columns, rows}, (uint64_t[]){2 * columns},
                            (uint32_t[]){64, box_rows}, (uint32_t[]){1, 1}, 0, CU_TENSOR_MAP_SWIZZLE_128B, 0, 0));
  return map;
}

CUresult run(CUfunction function, CUlaunchConfig config, void **arguments) {
  OK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)config.dynamic_shared));
  OK(cuLaunchKernelEx(&config, function, arguments, NULL));
  return cuStreamSynchronize(config.stream);
}

CUresult run_and_listen(CUfunction function, CUlaunchConfig config, void **arguments, const char **message) {
  static char heard[2048];
  FILE *file = tmpfile();
  const int terminal = dup(STDERR_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  const CUresult result = run(function, config, arguments);
  dup2(terminal, STDERR_FILENO);
  close(terminal);
  rewind(file);
  heard[fread(heard, 1, sizeof heard - 1, file)] = 0;
  (void)fclose(file);
  *message = heard;
  return result;
}

float random_value(void) {
  static unsigned short state[3] = {1, 2, 3};
  return (float)(2 * erand48(state) - 1);
}

union word {
  float value;
  uint32_t bits;
};
uint16_t to_bf16(float value) { return (union word){.value = value}.bits >> 16; }
double from_bf16(uint16_t bits) { return (union word){.bits = (uint32_t)bits << 16}.value; }

int main(void) {
  Suite *suite = suite_create("twins");
  TCase *(*const makers[])(void) = {hardware_kernel_tests, primitive_tests, fault_tests, driver_tests,
                                    real_nvrtc_tests};
  for (int i = 0; i < COUNT(makers); i++) {
    TCase *tests = makers[i]();
    tcase_set_timeout(tests, 60);
    suite_add_tcase(suite, tests);
  }
  SRunner *runner = srunner_create(suite);
  srunner_set_fork_status(runner, CK_FORK);
  srunner_run_all(runner, CK_ENV);
  const int failures = srunner_ntests_failed(runner);
  srunner_free(runner);
  return failures != 0;
}
