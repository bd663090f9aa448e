// The C interface: views, scratch, and what a wrong call gets.
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "suite.h"

enum { N = 17, K = 33 };

static ks_kernel *ones_layer(void) {
  ks_kernel *plan = plan_with(NULL, "linear n=17 k=33 dtype=f32"), *layer;
  assert_ok(ks_bind(plan, &F32(guarded_floats(N * K, 1), N, K), 1, &layer));
  ks_release(plan);
  return layer;
}

static void assert_all(const float *values, int64_t count, float wanted) {
  int64_t right = 0;
  while (right < count && values[right] == wanted) right++;
  ck_assert_int_eq(right, count);
}

START_TEST(an_odd_vocabulary_stays_inside_its_buffers) {
  const int64_t m = 3, k = 768, n = 50257;
  float *y = guarded_floats(m * n, NAN);
  const DLTensor tensors[] = {F32(guarded_floats(m * k, 1), m, k), F32(guarded_floats(n * k, 1), n, k), F32(y, m, n)};
  assert_ok(ks_run(plan_with(NULL, "linear dtype=f32"), tensors, 3, NULL));
  assert_all(y, m * n, 768);
}

START_TEST(rows_may_lie_far_apart) {
  const int64_t stride = 1 << 30;
  float *sparse = mmap(NULL, 3 * stride * sizeof(float), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ck_assert_ptr_ne(sparse, MAP_FAILED);
  for (int row = 0; row < 3; row++)
    for (int i = 0; i < K; i++) sparse[row * stride + i] = (float)row + 1;
  DLTensor tensors[] = {F32(sparse, 3, K), F32(sparse, 3, N)};
  tensors[0].strides = tensors[1].strides = (int64_t[]){stride, 1};
  tensors[1].byte_offset = K * sizeof(float);
  assert_ok(ks_run(ones_layer(), tensors, 2, NULL));
  for (int row = 0; row < 3; row++) assert_all(sparse + row * stride + K, N, (float)(K * (row + 1)));
}

START_TEST(no_rows_is_a_success_that_touches_nothing) {
  assert_ok(ks_run(ones_layer(), (DLTensor[]){F32(NULL, 0, K), F32(NULL, 0, N)}, 2, NULL));
}

START_TEST(a_wrong_tensor_is_named_and_nothing_is_written) {
  ks_kernel *layer = ones_layer();
  float *x = guarded_floats(4 * K, 1), *y = guarded_floats(2 * N, 7);
  const DLTensor good[] = {F32(x, 2, K), F32(y, 2, N)};
#define REFUSED(change, words)                                                                    \
  do {                                                                                            \
    DLTensor t[] = {good[0], good[1]};                                                            \
    int64_t every_second[] = {2 * K, 2}, shared[] = {0, 1}, wide[] = {2, K + 1}, tall[] = {3, N}, \
            huge[] = {INT64_MAX, 1};                                                              \
    (void)every_second, (void)shared, (void)wide, (void)tall, (void)huge;                         \
    change;                                                                                       \
    assert_fails(ks_run(layer, t, 2, NULL), KS_BAD_ARGUMENT, words);                              \
  } while (0)
  REFUSED(t[0].dtype.code = kDLInt, "x has dtype i32, but the problem needs f32");
  REFUSED(t[0].shape = wide, "x has shape [2,34], but must be [m,k] with n=17 k=33");
  REFUSED(t[1].shape = tall, "y has shape [3,17], but must be [m,n] with m=2");
  REFUSED(t[0].strides = every_second, "x has stride 2 in its last dimension");
  REFUSED(t[0].strides = huge, "x has strides that no memory can have");
  REFUSED(t[1].strides = shared, "y is written, but its strides make elements share memory");
  REFUSED(t[0].byte_offset = 1, "x is not aligned");
  REFUSED(t[0].data = NULL, "x has no data");
  REFUSED(t[0].shape = NULL, "x must have a shape");
  REFUSED(t[0].device.device_type = kDLCUDA, "x is on");
  REFUSED(t[1].data = x + 1, "y overlaps x");
  assert_fails(ks_run(layer, good, 1, NULL), KS_BAD_ARGUMENT, "takes 2 tensors (x, y), not 1");
  assert_fails(ks_run(NULL, good, 2, NULL), KS_BAD_ARGUMENT, "NULL");
  ks_kernel *again;
  assert_fails(ks_bind(layer, good, 1, &again), KS_BAD_ARGUMENT, "bound already");
  assert_all(y, 2 * N, 7);
  assert_all(x, 4 * K, 1);
}

START_TEST(a_caller_may_bring_scratch) {
  ks_kernel *layer = ones_layer();
  float *y = guarded_floats(40 * N, NAN);
  const DLTensor tensors[] = {F32(guarded_floats(40 * K, 2), 40, K), F32(y, 40, N)};
  size_t size;
  assert_ok(ks_scratch_size(layer, tensors, 2, &size));
  ks_run_options options = {.scratch = guarded_floats(size / sizeof(float), NAN), .scratch_size = size - 1};
  assert_fails(ks_run_with(layer, tensors, 2, &options), KS_BAD_ARGUMENT, "scratch must have");
  options.scratch_size = size;
  assert_ok(ks_run_with(layer, tensors, 2, &options));
  assert_all(y, 40 * N, 2 * K);
}

START_TEST(an_output_takes_its_rows_from_the_input) {
  int64_t shape[KS_MAX_DIMENSIONS];
  DLTensor tensors[] = {F32(guarded_floats(6 * K, 1), 2, 3, K), {.shape = shape}};
  assert_ok(ks_shape_output(ones_layer(), tensors, 2, 1));
  ck_assert_int_eq(tensors[1].ndim, 3);
  ck_assert(shape[0] == 2 && shape[1] == 3 && shape[2] == N);
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, an_odd_vocabulary_stays_inside_its_buffers);
  tcase_add_test(tests, rows_may_lie_far_apart);
  tcase_add_test(tests, no_rows_is_a_success_that_touches_nothing);
  tcase_add_test(tests, a_wrong_tensor_is_named_and_nothing_is_written);
  tcase_add_test(tests, a_caller_may_bring_scratch);
  tcase_add_test(tests, an_output_takes_its_rows_from_the_input);
}
