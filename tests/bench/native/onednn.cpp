// oneDNN's matmul on weights in the layout that it asks for. It takes activations already quantised, so that is done
// here, inside the timed call.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <dnnl.hpp>
#include <string>
#include <vector>

#include "peer.h"

using dnnl::memory;
using type = memory::data_type;
using arguments = std::unordered_map<int, memory>;

static dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
static dnnl::stream stream(cpu);

struct step {
  product p;
  dnnl::matmul matmul;
  std::vector<arguments> layers;
  const float *x = nullptr;  // set when it is to be quantised
  memory codes, scales;
  bool scale_after = false;  // where no kernel applies x's scales itself
};

static type type_of(element e) {
#if DNNL_VERSION_MINOR >= 5
  if (e == I4) return type::s4;
#endif
  return e == F32 ? type::f32 : e == BF16 ? type::bf16 : e == I8 ? type::s8 : e == U8 ? type::u8 : type::undef;
}

static void quantise(const step &s) {
  const int64_t group = s.p.group, groups = s.p.m * s.p.k / group;
  const int zero = s.p.x == U8 ? 128 : 0;
  auto *codes = static_cast<uint8_t *>(s.codes.get_data_handle());
  auto *scales = static_cast<float *>(s.scales.get_data_handle());
#pragma omp parallel for if (groups * group > 16384)
  for (int64_t g = 0; g < groups; g++) {
    const float *__restrict x = s.x + g * group;
    uint8_t *__restrict to = codes + g * group;
    float peak = 1e-30F;
    for (int64_t i = 0; i < group; i++) peak = std::max(peak, std::fabs(x[i]));
    const float factor = 127 / peak;
    for (int64_t i = 0; i < group; i++) to[i] = static_cast<uint8_t>(static_cast<int>(std::rint(x[i] * factor)) + zero);
    scales[g] = peak / 127;
  }
}

static void scale_rows(const step &s, const memory &output) {
  auto *y = static_cast<float *>(output.get_data_handle());
  const auto *scales = static_cast<const float *>(s.scales.get_data_handle());
#pragma omp parallel for if (s.p.m * s.p.n > 16384)
  for (int64_t row = 0; row < s.p.m; row++) {
    for (int64_t i = 0; i < s.p.n; i++) y[row * s.p.n + i] *= scales[row];
  }
}

// Asks for the scales and zero point of a quantised product, and returns the argument that takes x's scales.
static int dequantise(const product &p, bool scale_after, dnnl::primitive_attr &attributes) {
  if (p.x == U8) attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
#if DNNL_VERSION_MINOR >= 5
  if (p.group < p.k) {
    attributes.set_scales(DNNL_ARG_SRC, 3, {1, p.group}, type::f32);
    attributes.set_scales(DNNL_ARG_WEIGHTS, 3, {p.group, 1}, type::f32);
    return DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC;
  }
#endif
  if (p.group < p.k) throw dnnl::error(dnnl_unimplemented, "scales by group");
  dnnl::post_ops by_row;
  by_row.append_binary(dnnl::algorithm::binary_mul, memory::desc({p.m, 1}, type::f32, memory::format_tag::ab));
  if (!scale_after) attributes.set_post_ops(by_row);
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 2);
  return DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1;
}

static memory::desc matrix(const product &p, int64_t rows, int64_t columns, element e) {
  if (p.batch) return {{p.batch, rows, columns}, type_of(e), memory::format_tag::abc};
  return {{rows, columns}, type_of(e), memory::format_tag::ab};
}

static step prepare(const product &p, const operands *layers, int count, bool scale_after) {
  const bool quantised = p.x == I8 || p.x == U8;
  const memory::desc x = matrix(p, p.m, p.k, p.x), y = matrix(p, p.m, p.n, quantised ? F32 : p.x);
  const memory::desc w = p.batch ? matrix(p, p.k, p.n, p.w) : matrix(p, p.n, p.k, p.w).permute_axes({1, 0});
  dnnl::primitive_attr attributes;
  const int x_scales = quantised ? dequantise(p, scale_after, attributes) : 0;
  const memory::desc wanted = p.repack ? memory::desc(w.get_dims(), type_of(p.w), memory::format_tag::any) : w;
  const dnnl::matmul::primitive_desc chosen(cpu, x, wanted, y, attributes);
  if (std::strncmp(chosen.impl_info_str(), "ref", 3) == 0) throw dnnl::error(dnnl_unimplemented, "only a reference");

  step s{p, dnnl::matmul(chosen), {}, nullptr, {}, {}, scale_after};
  for (const operands *layer = layers; layer < layers + count; layer++) {
    memory given(w, cpu, layer->w), packed = p.repack ? memory(chosen.weights_desc(), cpu) : given;
    if (p.repack) dnnl::reorder(given, packed).execute(stream, given, packed);
    s.layers.push_back(
        {{DNNL_ARG_SRC, {x, cpu, layer->x}}, {DNNL_ARG_WEIGHTS, packed}, {DNNL_ARG_DST, {y, cpu, layer->y}}});
  }
  if (!quantised) return s;

  static int32_t zero_point = 128;
  s.x = static_cast<const float *>(layers->x);
  s.codes = memory(x, cpu);
  s.scales = memory(matrix(p, p.m, p.k / p.group, F32), cpu);
  for (int i = 0; i < count; i++) {
    arguments &layer = s.layers[i];
    layer[DNNL_ARG_SRC] = s.codes;
    if (!scale_after) layer[x_scales] = s.scales;
    layer[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = memory(matrix(p, p.k / p.group, p.n, F32), cpu, layers[i].scales);
    layer[DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC] = memory({{1}, type::s32, memory::format_tag::a}, cpu, &zero_point);
  }
  return s;
}

step *peer_create(const product *p, const operands *layers, int count) {
  for (const bool scale_after : {false, true}) {
    try {
      return new step(prepare(*p, layers, count, scale_after));
    } catch (const dnnl::error &) {
      continue;
    }
  }
  return nullptr;
}

void peer_run(step *s) {
  for (const arguments &layer : s->layers) {
    if (s->x) quantise(*s);
    s->matmul.execute(stream, layer);
    if (s->scale_after) scale_rows(*s, layer.at(DNNL_ARG_DST));
  }
  stream.wait();
}

void peer_destroy(step *s) { delete s; }

const char *peer_version(void) {
  static const std::string version = std::to_string(DNNL_VERSION_MAJOR) + "." + std::to_string(DNNL_VERSION_MINOR);
  return version.c_str();
}
