// libxsmm's kernel for one small product, called across the batch in an OpenMP loop.
#include <libxsmm.h>
#include <stdlib.h>

#include "peer.h"

struct step {
  product p;
  libxsmm_smmfunction kernel;
  int count;
  operands layers[];
};

step *peer_create(const product *p, const operands *layers, int count) {
  // libxsmm is column-major, so it is asked for yᵀ = wᵀ·xᵀ.
  const float alpha = 1, beta = 0;
  const int prefetch = LIBXSMM_PREFETCH_NONE;
  libxsmm_smmfunction kernel =
      libxsmm_smmdispatch((int)p->n, (int)p->m, (int)p->k, NULL, NULL, NULL, &alpha, &beta, NULL, &prefetch);
  if (!kernel) return NULL;
  step *s = malloc(sizeof *s + count * sizeof *layers);
  *s = (step){*p, kernel, count};
  for (int i = 0; i < count; i++) s->layers[i] = layers[i];
  return s;
}

void peer_run(step *s) {
  const int64_t m = s->p.m, n = s->p.n, k = s->p.k;
  for (const operands *layer = s->layers; layer < s->layers + s->count; layer++) {
    const float *x = layer->x, *w = layer->w;
    float *y = layer->y;
#pragma omp parallel for num_threads(s->p.threads)
    for (int64_t i = 0; i < s->p.batch; i++) s->kernel(w + i * k * n, x + i * m * k, y + i * m * n);
  }
}

void peer_destroy(step *s) { free(s); }

const char *peer_version(void) { return LIBXSMM_VERSION; }
