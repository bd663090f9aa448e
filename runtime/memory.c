#include "memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "error.h"

enum { HUGE_PAGE = 2 << 20, LARGE = HUGE_PAGE / 2 };

static char *map_huge_pages(int64_t size) {
  char *mapped = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  const int64_t before = (int64_t)(-(uintptr_t)mapped % HUGE_PAGE);
  munmap(mapped, before);
  munmap(mapped + before + size, HUGE_PAGE - before);
  madvise(mapped + before, size, MADV_HUGEPAGE);
  return mapped + before;
}

ks_block ks_block_new(int64_t size) {
  enum { LARGEST_PAGE = 64 << 10 };
  size = size < LARGE ? ks_whole_lines(size + !size) : (size + LARGEST_PAGE - 1) & -(int64_t)LARGEST_PAGE;
  char *data = size < LARGE ? aligned_alloc(KS_LINE, size) : map_huge_pages(size);
  if (!data) ks_set_error("out of memory: %" PRId64 " bytes were needed", size);
  return (ks_block){data, data ? size : 0};
}

void ks_block_free(ks_block block) {
  if (block.size < LARGE)
    free(block.data);
  else
    munmap(block.data, block.size);
}

static _Thread_local ks_block idle;
static pthread_key_t at_thread_exit;

static void free_idle(void *unused) {
  (void)unused;
  ks_block_free(idle);
  idle = (ks_block){0};
}
__attribute__((constructor)) static void create_key(void) { pthread_key_create(&at_thread_exit, free_idle); }

ks_block ks_scratch_take(int64_t size) {
  const ks_block block = idle;
  idle = (ks_block){0};
  if (block.size >= size && block.data) return block;
  ks_block_free(block);
  pthread_setspecific(at_thread_exit, &idle);
  return ks_block_new(size);
}

void ks_scratch_return(ks_block block) {
  if (idle.data) ks_block_free(idle);
  idle = block;
}
