// gemm.cu, attention.cu and skinny.cu index exactly as kernels that were checked on an H100. If the twins run them
// rightly, the twins' layouts are the hardware's; if the twins still do with a wait taken out, they are too kind.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "harness.h"

// Half a step of bf16, and a little for sums in f32.
static const double ROUNDING = 0x1p-8, SUMMING = 1e-5;

static uint16_t *random_matrix(size_t rows, size_t columns) {
  uint16_t *matrix = device_memory(2 * rows * columns);
  for (size_t i = 0; i < rows * columns; i++) matrix[i] = to_bf16(random_value());
  return matrix;
}

static double dot(const uint16_t *a, const uint16_t *b, int count, double *size) {
  double sum = 0;
  for (int i = 0; i < count; i++) {
    const double product = from_bf16(a[i]) * from_bf16(b[i]);
    sum += product;
    *size += fabs(product);
  }
  return sum;
}

static bool is_near(uint16_t got, double want, double slack) {
  return fabs(from_bf16(got) - want) <= ROUNDING * fabs(want) + slack;
}

// ---- gemm

static bool gemm_is_right(const char *source, int cluster) {
  enum { M = 256, N = 512, K = 320 };  // two tiles a block, and more steps than stages
  open_gpu("sm_90");
  char options[128];
  (void)snprintf(options, sizeof options, "-arch=sm_90a -DM=%d -DN=%d -DK=%d -DCLUSTER=%d -DBAND=%d", M, N, K, cluster,
                 2 / cluster);
  uint16_t *x = random_matrix(M, K), *w = random_matrix(N, K), *y = device_memory(sizeof(uint16_t[M][N]));
  CUtensorMap maps[] = {matrix_map(x, M, K, 128), matrix_map(w, N, K, 256 / cluster), matrix_map(y, M, N, 64)};
  const char *message = NULL;
  if (run_and_listen(function_of(load(source, options), "gemm"),
                     (CUlaunchConfig){{2, 1, 1}, {384, 1, 1}, .dynamic_shared = 230528},
                     (void *[]){maps, maps + 1, maps + 2}, &message))
    return false;
  for (size_t i = 0; i < (size_t)M * N; i++) {
    double size = 0;
    const double want = dot(x + i / N * K, w + i % N * K, K, &size);
    if (!is_near(y[i], want, SUMMING * size)) return false;
  }
  return true;
}

START_TEST(gemm) { ck_assert(gemm_is_right(source_of("store_tile.cuh gemm.cu", ""), _i)); }

static const char *const gemm_needs[] = {
    "mbarrier_wait(full + 8 * s, step / STAGES & 1);",
    "mbarrier_wait(empty + 8 * s, ~(step / STAGES) & 1);",
    "wgmma_wait<1>();",
    "wgmma_wait<0>();",
    "if (tid == 0) bulk_wait_read<1>();",
    "bulk_wait_read<0>();",
    "shrink_registers<40>();",
    "cluster_sync();  // a peer",
};

START_TEST(gemm_fails_without_each_wait) {
  char *source = source_of("store_tile.cuh gemm.cu", ""), *statement = strstr(source, gemm_needs[_i]);
  ck_assert_ptr_nonnull(statement);
  memset(statement, ' ', strcspn(statement, ";"));
  ck_assert_msg(!gemm_is_right(source, 2), "right without %s", gemm_needs[_i]);
}

// ---- attention

enum { SEQ = 384, HEAD = 128, GQA = 2 };

static void check_attention_row(const uint16_t *q, const uint16_t *k, const uint16_t *v, const uint16_t *out,
                                size_t keys) {
  double total = 0, sums[HEAD] = {0}, sizes[HEAD] = {0};
  for (size_t key = 0; key < keys; key++) {
    const double weight = exp(dot(q, k + key * HEAD, HEAD, &(double){0}) / sqrt(HEAD));
    total += weight;
    for (int i = 0; i < HEAD; i++) {
      sums[i] += weight * from_bf16(v[key * HEAD + i]);
      sizes[i] += weight * fabs(from_bf16(v[key * HEAD + i]));
    }
  }
  for (int i = 0; i < HEAD; i++)  // the weights too are rounded to bf16
    if (!is_near(out[i], sums[i] / total, ROUNDING * sizes[i] / total))
      ck_abort_msg("%zu keys, column %d: %g, not %g", keys, i, from_bf16(out[i]), sums[i] / total);
}

START_TEST(attention) {
  enum { ROWS = GQA * SEQ };
  open_gpu("sm_90");
  char options[128];
  (void)snprintf(options, sizeof options, "-arch=sm_90a -DSEQ=%d -DGQA=%d -DTURNS=%d", SEQ, GQA, _i);
  uint16_t *q = random_matrix(ROWS, HEAD), *k = random_matrix(SEQ, HEAD), *v = random_matrix(SEQ, HEAD);
  uint16_t *out = device_memory(sizeof(uint16_t[ROWS][HEAD]));
  for (int i = 0; i < ROWS * HEAD; i++)
    q[i] = to_bf16(8 * (float)from_bf16(q[i]));  // so that the weights differ widely
  CUtensorMap maps[] = {matrix_map(q, ROWS, HEAD, 128), matrix_map(k, SEQ, HEAD, 128), matrix_map(v, SEQ, HEAD, 128),
                        matrix_map(out, ROWS, HEAD, 64)};
  OK(run(function_of(load(source_of("store_tile.cuh attention.cu", ""), options), "attention"),
         (CUlaunchConfig){{ROWS / 128, 1, 1}, {384, 1, 1}, .dynamic_shared = 197760},
         (void *[]){maps, maps + 1, maps + 2, maps + 3}));
  for (size_t row = 0; row < ROWS; row++) check_attention_row(q + row * HEAD, k, v, out + row * HEAD, row % SEQ + 1);
}

// ---- skinny

enum { N = 64, K = 1024, RT = 2, WARPS = 2, GROUP = 128, GROUPS = K / GROUP / WARPS };

// Where skinny.cu keeps the 16x128 tile that holds w[n][k].
static int tile_of(int n, int k) { return (n / 16 / RT * WARPS * GROUPS + k / GROUP) * RT + n / 16 % RT; }

// The place of w[n][k] in its tile, in elements: the order in which the H100 was given them.
static int place_in_tile(int n, int k, int bits) {
  const int lower = n / 8 % 2, lane = n % 8 * 4 + k / 8 % 4, step = k % GROUP / 32 * 2 + k / 4 % 2;
  const int fragment = k / 2 % 2 * 2 + lower;
  return bits == 16 ? ((step * 32 + lane) * 4 + fragment) * 2 + k % 2
                    : ((step / 4 * 32 + lane) * 4 + step % 4) * 8 + k % 2 * 4 + fragment;
}

static const struct {
  const char *gpu, *architecture;
  int bits, m;
} skinny_cases[] = {{"sm_90", "sm_90a", 16, 13}, {"sm_90", "sm_90a", 4, 1}, {"sm_86", "sm_80", 4, 16}};

START_TEST(skinny) {
  int bits = skinny_cases[_i].bits, m = skinny_cases[_i].m;
  open_gpu(skinny_cases[_i].gpu);
  char options[128];
  (void)snprintf(options, sizeof options, "-arch=%s -DN=%d -DK=%d -DBITS=%d -DMT=%d -DRT=%d -DWARPS=%d -DAHEAD=2",
                 skinny_cases[_i].architecture, N, K, bits, (m + 7) / 8, RT, WARPS);
  uint16_t *w = random_matrix(N, K * bits / 16), *scales = random_matrix(N, K / GROUP), *x = random_matrix(m, K);
  uint16_t *y = device_memory(sizeof(uint16_t[N]) * m);
  if (bits == 4)
    for (int i = 0; i < N * K / 4; i++) w[i] = (uint16_t)(32767 * (1 + random_value()));
  OK(run(function_of(load(source_of("skinny.cu", ""), options), "skinny"),
         (CUlaunchConfig){.blocks = {N / 16 / RT, 1, 1}, .threads = {32 * WARPS, 1, 1}},
         (void *[]){&w, &scales, &x, &y, &m}));
  for (int i = 0; i < m * N; i++) {
    double want = 0, size = 0;
    for (int n = i % N, k = 0; k < K; k++) {
      const int at = tile_of(n, k) * 16 * GROUP + place_in_tile(n, k, bits);
      const double scale = from_bf16(scales[tile_of(n, k) * 16 + n % 8 * 2 + n / 8 % 2]);
      const double weight = bits == 16 ? from_bf16(w[at]) : ((w[at / 4] >> at % 4 * 4 & 15) - 8) * scale;
      want += weight * from_bf16(x[i / N * K + k]);
      size += fabs(weight * from_bf16(x[i / N * K + k]));
    }
    ck_assert_msg(is_near(y[i], want, SUMMING * size), "y[%d] is %g, not %g", i, from_bf16(y[i]), want);
  }
}

TCase *hardware_kernel_tests(void) {
  TCase *tests = tcase_create("hardware_kernels");
  tcase_add_loop_test(tests, gemm, 1, 3);
  tcase_add_loop_test(tests, gemm_fails_without_each_wait, 0, COUNT(gemm_needs));
  tcase_add_loop_test(tests, attention, 0, 2);
  tcase_add_loop_test(tests, skinny, 0, COUNT(skinny_cases));
  return tests;
}
