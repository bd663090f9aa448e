% include("lib/activation.h")

// A product's call, and where its results go.
typedef struct {
  ks_call call;  // first, so that finish_row can find the rest
  const Scratch *scratch;
  vec *totals;  // for w2: [token][the task's panels]
} Product;

// `item` is the batch's first row.
PRIMITIVE void finish_row(const ks_call *call, int64_t item, int64_t row, int64_t first_panel, int64_t panels,
                          Sums *sums) {
  const Product *product = (const Product *)call;
  if (product->totals) {
    const Row about = product->scratch->rows[item + row];
    vec *totals = product->totals + about.token * panels;
    for (int64_t i = 0; i < panels; i++) totals[i] = vec_fma(next_sum(sums), vec_splat(about.gate), totals[i]);
    return;
  }
  ${p.dtype} *middle = product->scratch->middle + (item + row) * width_of(call);
  for (int64_t column = first_panel / 2 * LANES; column < (first_panel + panels) / 2 * LANES; column += LANES) {
    const vec gate = act_${p.act}(next_sum(sums));
    store_${p.dtype}(middle + column, gate * next_sum(sums), ${size.n} - column);
  }
}
