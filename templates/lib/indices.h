% -- Rows of indices, which are i32 or i64 as the caller has them.
% include("lib/vector.h")

PRIMITIVE int64_t load_index(const ks_view *view, int64_t row, int64_t column) {
  const void *at = ks_row(view, row);
  return view->element_size == 8 ? ((const int64_t *)at)[column] : ((const int32_t *)at)[column];
}

PRIMITIVE void store_index(const ks_view *view, int64_t row, int64_t column, int64_t index) {
  void *at = ks_row(view, row);
  view->element_size == 8 ? (((int64_t *)at)[column] = index) : (((int32_t *)at)[column] = (int32_t)index);
}
