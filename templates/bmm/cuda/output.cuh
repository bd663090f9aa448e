// a is the operand A and b is B, so a panel's totals are 16 rows of c.
% include("linear/cuda/product.cuh")

typedef ${p.dtype} Element;
constexpr bool A_IS_TRANSPOSED = ${p.ta}, B_IS_TRANSPOSED = ${not p.tb};

struct Shape {
  int batch, m, n, k;
};
DEV Shape shape_of(const ks_call &call) { return {(int)${size.batch}, (int)${size.m}, (int)${size.n}, (int)${size.k}}; }

struct Output {
  const ks_call &call;

  template <int COLUMNS>
  DEV void prefetch(Place) const {}

  template <int COUNT>
  DEV void finish(const float *totals, Place at) const {
    const ks_view &view = call.view[ARG_C];
    const Window<Element> c = {(char *)ks_row(&view, at.batch), view.stride[1], shape_of(call).m, shape_of(call).n};
    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    // Neighbouring rows trade half their values, so that each store fills whole sectors of 32 bytes.
    float2 results[COUNT / 2];
    UNROLL for (int i = 0; i < COUNT / 2; i += 2) {
      const float *left = totals + i / 4 * 8 + i % 4, *right = left + 4;
      const float2 kept = g % 2 ? float2{right[0], right[1]} : float2{left[0], left[1]};
      const float2 traded = {shuffle_xor(g % 2 ? left[0] : right[0], 4), shuffle_xor(g % 2 ? left[1] : right[1], 4)};
      results[i] = g % 2 ? traded : kept, results[i + 1] = g % 2 ? kept : traded;
    }
    const auto cell = [&](int i) {
      return int2{at.a + i / 2 % 2 * 8 + g / 2 * 2 + i % 2, at.b + i / 4 * 16 + g % 2 * 8 + 2 * t};
    };
% if p.alpha ~= 1 then
    UNROLL for (float2 &result : results) result = {result.x * (float)${p.alpha}, result.y * (float)${p.alpha}};
% end
% if p.beta ~= 0 then
    c.add_to(results, ${p.beta}, cell);
% end
    c.store(results, cell);
  }
};
