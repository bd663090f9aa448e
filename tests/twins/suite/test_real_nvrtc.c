// The same sources through NVIDIA's compiler, which is all that checks their PTX without a GPU.
#include <stdio.h>
#include <string.h>

#include "harness.h"

#define SKINNY " -DN=4096 -DK=4096 -DBITS=4 -DMT=2 -DRT=2 -DWARPS=8 -DAHEAD=2"
static const struct {
  const char *files, *options;
  bool tuned;  // so its machine code should be free of spills and of serialised wgmma
} builds[] = {
    {"store_tile.cuh gemm.cu", "-arch=sm_90a -DM=4096 -DN=4096 -DK=4096 -DCLUSTER=2 -DBAND=4", true},
    {"store_tile.cuh attention.cu", "-arch=sm_90a -DSEQ=4096 -DGQA=4 -DTURNS=1", true},
    {"skinny.cu", "-arch=sm_90a" SKINNY, true},
    {"skinny.cu", "-arch=sm_80" SKINNY, true},
    {"skinny.cu", "-arch=sm_120" SKINNY, true},
    {"every_primitive.cu", "-arch=sm_80", false},
    {"every_primitive.cu", "-arch=sm_89", false},
    {"every_primitive.cu", "-arch=sm_90a", false},
    {"every_primitive.cu", "-arch=sm_120", false},
};

START_TEST(compiles) {
  char options[256];
  (void)snprintf(options, sizeof options, "%s --ptxas-options=-v", builds[_i].options);
  const struct compilation made = compile_with(REAL_NVRTC, source_of(builds[_i].files, ""), options);
  ck_assert_msg(made.result == NVRTC_SUCCESS && !strstr(made.log, "warning"), "%.3000s", made.log);
  if (builds[_i].tuned)
    ck_assert_msg(strstr(made.log, " 0 bytes spill stores") && !strstr(made.log, "Performance Loss"), "%.3000s",
                  made.log);
  open_gpu("sm_90");
  CUmodule module = NULL;
  ck_assert_int_eq(cuModuleLoadData(&module, made.cubin), CUDA_ERROR_INVALID_IMAGE);
}

TCase *real_nvrtc_tests(void) {
  TCase *tests = tcase_create("real_nvrtc");
  if (*REAL_NVRTC)
    tcase_add_loop_test(tests, compiles, 0, COUNT(builds));
  else
    puts("Skipping real_nvrtc: NVIDIA's libnvrtc was not found when the build was configured");
  return tests;
}
