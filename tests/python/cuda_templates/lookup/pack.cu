KERNEL(256) pack_rows(CALL call) {
  const float *row = (const float *)ks_row(&call.view[ARG_TABLE], blockIdx.x);
  for (i64 i = threadIdx.x; i < ${size.n}; i += blockDim.x)
    ((float *)call.scratch)[blockIdx.x * ${size.n} + i] = row[i];
}
