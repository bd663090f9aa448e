// Runs an int4 layer of Llama 3.2 1B from C at several batch sizes, and checks it against plain loops.
//
//   ./dev tune examples/llama-3.2-1b.json --quantize int4
//   build/bin/example-host [ROWS...]
#include <kernsmith.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROBLEM "linear n=2048 k=2048 weights=int4 group=32 scale_dtype=f16 quant=group"
enum { N = 2048, K = 2048, GROUP = 32 };

static uint8_t codes[N][K / 2];
static uint16_t scales[N][K / GROUP];

static void require(ks_status status) {
  if (status == KS_OK) return;
  fprintf(stderr, "%s\n", ks_error());
  exit(1);
}

static DLTensor matrix(void *data, uint8_t code, uint8_t bits, int64_t *shape) {
  return (DLTensor){.data = data, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {code, bits, 1}, .shape = shape};
}

static float from_bf16(uint16_t half) {
  const uint32_t bits = (uint32_t)half << 16;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// The error of a sample of the outputs, as a share of their size.
static double error_of(const uint16_t *x, const uint16_t *y, int64_t m) {
  double error = 0, size = 0;
  for (int64_t index = 0; index < m * N; index += 1 + m / 2 * 2) {
    double sum = 0;
    for (int i = 0; i < K; i++)
      sum += from_bf16(x[index / N * K + i]) * ((codes[index % N][i / 2] >> i % 2 * 4 & 15) - 8) / 64.0;
    error += pow(from_bf16(y[index]) - sum, 2);
    size += sum * sum;
  }
  return sqrt(error / size);
}

static bool is_right_at(const ks_kernel *layer, int64_t m) {
  uint16_t *x = calloc(m * (K + N), sizeof *x), *y = x + m * K;
  if (!x) return false;
  for (int64_t i = 0; i < m * K; i++) x[i] = 0x3f00 | (rand() & 0x80ff);  // bf16 between 0.5 and 2, of either sign
  require(ks_run(layer,
                 (DLTensor[]){matrix(x, kDLBfloat, 16, (int64_t[]){m, K}), matrix(y, kDLBfloat, 16, (int64_t[]){m, N})},
                 2, NULL));
  const double error = error_of(x, y, m);
  free(x);
  printf("m=%-5ld error %.2f%%\n", (long)m, 100 * error);
  return error < 0.01;  // what quantising x to int8 and rounding y to bf16 may cost
}

int main(int count, char **words) {
  for (int row = 0; row < N; row++) {
    for (int i = 0; i < K / 2; i++) codes[row][i] = rand();
    for (int i = 0; i < K / GROUP; i++) scales[row][i] = 0x2400;  // 1/64 as an f16
  }

  ks_context *context;
  ks_kernel *plan, *layer;
  require(ks_open(NULL, &context));
  require(ks_plan(context, PROBLEM, &plan));
  require(ks_bind(plan,
                  (DLTensor[]){matrix(codes, kDLUInt, 8, (int64_t[]){N, K / 2}),
                               matrix(scales, kDLFloat, 16, (int64_t[]){N, K / GROUP})},
                  2, &layer));
  ks_description about;
  require(ks_describe(layer, &about));
  printf("%s on %s, %s\n", about.problem, about.target, about.tuned ? "tuned" : "not tuned");

  bool right = true;
  for (const int64_t *m = (int64_t[]){1, 3, 16, 100, 777, 0}; count == 1 && *m; m++) right &= is_right_at(layer, *m);
  for (int i = 1; i < count; i++) right &= atol(words[i]) > 0 && is_right_at(layer, atol(words[i]));
  ks_release(layer);
  ks_release(plan);
  ks_close(context);
  puts(right ? "all right" : "WRONG");
  return !right;
}
