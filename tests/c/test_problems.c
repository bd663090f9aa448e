// Problem strings: one spelling for each meaning, and an error that names what is wrong.
#include "suite.h"
#include "tuner/session.h"

static ks_status read_problem(const char *text, ks_problem *problem) {
  AUTO_HOST *host = NULL;
  assert_ok(ks_host_open(&host));
  return ks_read_problem(host, text, problem);
}

static const char *const alike[][2] = {
    {"linear n=8 k=4", "  LINEAR\tK=4   N = 008\r\n"},
    {"linear n=8 k=4", "linear n=8 k=4 dtype=bf16 weights=bf16 out_dtype=BF16 group=0 act=none bias=0"},
    {"linear n=8 k=4 dtype=f32", "linear weights=f32 dtype=f32 n=8 k=4 m=1..64"},
    {"rmsnorm n=8", "rmsnorm n=8 eps=0.000001 weight_offset=0.0"},
    {"rmsnorm n=8 eps=0.5", "rmsnorm n=8 eps=.50"},
    {"quantize n=8 weights=int4", "quantize n=8 weights=int4 quant=group m=4"},
};

START_TEST(spellings_share_a_record) {
  ks_problem a, b;
  assert_ok(read_problem(alike[_i][0], &a));
  assert_ok(read_problem(alike[_i][1], &b));
  const ks_text text = ks_problem_text(&b, false), ids[] = {ks_problem_id(&a), ks_problem_id(&b)};
  ck_assert_str_eq(text.text, alike[_i][0]);
  ck_assert_str_eq(ids[0].text, ids[1].text);
}

static const char *const apart[][2] = {
    {"linear n=8 k=4", "linear n=4 k=8"},
    {"linear n=8 k=4", "linear n=8 k=4 m=1"},
    {"linear dtype=f32", "linear dtype=f32 weights=bf16"},
    {"rmsnorm eps=1e-5", "rmsnorm eps=1.1e-5"},
};

START_TEST(meanings_do_not) {
  ks_problem a, b;
  assert_ok(read_problem(apart[_i][0], &a));
  assert_ok(read_problem(apart[_i][1], &b));
  const ks_text ids[] = {ks_problem_id(&a), ks_problem_id(&b)};
  ck_assert_str_ne(ids[0].text, ids[1].text);
}

START_TEST(a_record_keeps_its_name_for_ever) {
  ks_problem problem;
  assert_ok(read_problem("linear n=4096 k=4096 weights=int4", &problem));
  const ks_text id = ks_problem_id(&problem);
  ck_assert_str_eq(id.text, "linear-b44e1536623ff5a8");
}

static const char *const wrong[][2] = {
    {"", "starts with its operator"},
    {"n=4", "starts with its operator"},
    {"linaer n=4", "did you mean 'linear'"},
    {"linear wieghts=int4", "did you mean 'weights'"},
    {"linear weights=int3", "unknown weights 'int3'"},
    {"linear n=0", "n must be a whole number from 1"},
    {"linear n=-4", "n must be a whole number from 1"},
    {"linear n=4.5", "n must be a whole number from 1"},
    {"linear n=9223372036854775808", "n=9223372036854775808"},
    {"linear m=9..3", "m=9..3"},
    {"linear m=1..", "m=1.."},
    {"linear group=1..2 weights=int4", "group must be a whole number"},
    {"linear n=4 n=4", "n is given twice"},
    {"linear n", "expected KEY=VALUE at 'n'"},
    {"linear n= k=4", "n has no value"},
    {"linear quant=token", "needs quantised weights"},
    {"linear weights=fp8 zeros=1", "zeros=1 needs"},
    {"rmsnorm eps=nan", "finite number"},
    {"rmsnorm eps=1e99", "finite number"},
    {"rmsnorm eps=1e", "finite number"},
    {"rmsnorm eps=-1", "cannot be negative"},
    {"../linear n=4", "unexpected '.'"},
    {"linear act=*/", "unexpected '*'"},
    {"linear n=$(true)", "unexpected '$'"},
    {"linear n=4\xc2\xa0k=4", "0xc2"},
};

START_TEST(errors_name_the_cause) {
  ks_problem problem;
  assert_fails(read_problem(wrong[_i][0], &problem), KS_BAD_PROBLEM, wrong[_i][1]);
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, spellings_share_a_record, 0, COUNT(alike));
  tcase_add_loop_test(tests, meanings_do_not, 0, COUNT(apart));
  tcase_add_test(tests, a_record_keeps_its_name_for_ever);
  tcase_add_loop_test(tests, errors_name_the_cause, 0, COUNT(wrong));
}
