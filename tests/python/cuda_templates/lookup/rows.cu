% local fault = schedule.name
KERNEL(32) gather(CALL call) {
  const i64 n = ${size.n}, id = ks_index(&call.view[ARG_IDS], blockIdx.x);
  if (id < 0 || id > 3) return report_bad_index(call);
  for (i64 i = threadIdx.x; i < n; i += 32)
    ((float *)call.scratch)[blockIdx.x * n + i] += ((const float *)call.packed)[id * n + i];
}

KERNEL(${fault == "spills" and 1024 or 32}) add(CALL call${fault == "tma" and ", MAP map" or ""}) {
  const i64 m = ${size.m}, n = ${size.n}, row = blockIdx.x;
  wait_for_previous_kernel();
  if (row >= m) return;
  float *x = (float *)ks_row(&call.view[ARG_X], row), *y = (float *)ks_row(&call.view[ARG_Y], row);
% if fault == "tma" then
  const u32 tile = aligned_dynamic_shared(), barrier = tile + 256;
  if (!threadIdx.x) {
    mbarrier_init(barrier, 1), fence_mbarrier_init();
    mbarrier_arrive_expect(barrier, 256), tma_load(tile, &map, barrier, 0, row);
  }
  __syncthreads();
  mbarrier_wait(barrier, 0);
  x = shared_pointer<float>(tile);
% end
  for (i64 i = threadIdx.x; i < n; i += ${fault == "half" and 64 or 32})
    y[i] = x[i] + ((const float *)call.scratch)[row * n + i];
  __syncthreads();
  if (threadIdx.x) return;
% if fault == "past_the_end" then
  if (row == m - 1) y[n] = 0;
% elseif fault == "before_the_start" then
  if (row == 0) y[-1] = 0;
% elseif fault == "reads_past_the_end" then
  if (row == m - 1 && ((volatile float *)x)[n] == 12345) y[0] = 0;
% elseif fault == "writes_x" then
  x[0] = 7;
% elseif fault == "scratch" then
  call.scratch[-1] = 0;
% elseif fault == "traps" then
  __trap();
% elseif fault == "hangs" then
  while (((volatile float *)x)[0] != 12345) continue;
% elseif fault == "wrong_when_ragged" then
  if (m == 3) y[0] = 9;
% elseif fault == "spills" then
  float live[100];
  UNROLL for (int i = 0; i < 100; i++) live[i] = ((volatile float *)x)[i];
  UNROLL for (int i = 99; i >= 0; i--) ((volatile float *)y)[i] = live[i];
% end
}
