// From a panel's totals to y.
% include("linear/cuda/activation.cuh")
% include("linear/cuda/product.cuh")
% include("linear/cuda/dequantise.cuh")
% local has_row_scales = layout.is_scaled and not layout.is_grouped

struct Epilogue {
  typedef ${p.out_dtype} Output;
  static constexpr int OUTPUTS = PANEL_OUTPUTS / 8;  // outputs that a lane has for each token
  const Arguments &given;

  DEV Window<Output, OUTPUTS> window(const char *data, i64 stride) const {
    return {(char *)data, stride, shape_of(given).m, shape_of(given).n};
  }
  // The {token, column} of a lane's i-th result.
  static DEV int2 cell(Place at, int i) {
    const int lane = threadIdx.x % 32;
    return {at.b + i / 2 * 8 + lane % 4 * 2 + i % 2, at.a / PANEL * PANEL_OUTPUTS + lane / 4 * OUTPUTS};
  }
  DEV int pair_of_rows(Place at) const {
    return min(at.a / PANEL, shape_of(given).panels() - 1) * 8 + threadIdx.x % 32 / 4;
  }

  // Brings nearer what finish will read for this many tokens. It may come before the previous kernel has ended.
  template <int TOKENS>
  DEV void prefetch(Place at) const {
% if has_row_scales then
    prefetch_l2((const Scaling *)given.scalings + pair_of_rows(at));
% end
% if p.bias then
    prefetch_l2((const float2 *)given.bias + pair_of_rows(at));
% end
% if p.residual then
    const auto residual = window(given.residual, given.residual_stride);
    UNROLL for (int token = 0; token < TOKENS; token += 32) {
      const int2 first = {at.b + token + (int)threadIdx.x % 32 % TOKENS, at.a / PANEL * PANEL_OUTPUTS};
      if (residual.holds(first)) prefetch_l2(residual.at(first));
    }
% end
  }

  template <int COUNT, class Total>
  DEV void compute(float2 (&results)[COUNT], const Total *totals, Place at) const {
% if has_row_scales then
    const float2 scales = floats_of(((const Scaling *)given.scalings)[pair_of_rows(at)].scales);
% end
% if p.bias then
    const float2 bias = ((const float2 *)given.bias)[pair_of_rows(at)];
% end
    UNROLL for (int i = 0; i < COUNT; i++) {
      float2 sums = {(float)totals[i / 2 * 4 + i % 2], (float)totals[i / 2 * 4 + i % 2 + 2]};
% if layout.has_token_scales then
      const float token_scale = given.notes[min(cell(at, i).x, shape_of(given).m - 1)];
      sums = {sums.x * token_scale, sums.y * token_scale};
% end
% if has_row_scales then
      sums = {sums.x * scales.x, sums.y * scales.y};
% end
% if p.bias then
      sums = {sums.x + bias.x, sums.y + bias.y};
% end
% if p.gated then
      results[i] = {act_${p.act}(sums.x) * sums.y, 0};
% else
      results[i] = {act_${p.act}(sums.x), act_${p.act}(sums.y)};
% end
    }
% if p.residual then
    window(given.residual, given.residual_stride).add_to(results, 1, [&](int i) { return cell(at, i); });
% end
  }

  template <int COUNT>
  DEV void store(const float2 (&results)[COUNT], Place at) const {
    window(given.y, given.y_stride).store(results, [&](int i) { return cell(at, i); });
  }

  // A warp calls this with COUNT (at most 32) of a panel's totals, which are for the 2 * COUNT tokens from at.b on.
  template <int COUNT, class Total>
  DEV void finish(const Total *totals, Place at) const {
    float2 results[COUNT / 2];
    compute(results, totals, at);
    store(results, at);
  }
};
