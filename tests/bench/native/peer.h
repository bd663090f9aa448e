// What each peer without a Python package exports. libraries/native.py is the other side.
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { F32, BF16, I8, I4, U8 } element;

// y[m,n] = x[m,k]·w[n,k]ᵀ when batch is 0; otherwise y[batch,m,n] = x[batch,m,k]·w[batch,k,n].
typedef struct {
  int64_t batch, m, n, k;
  int64_t group;  // the k that share a scale, for integer weights
  element x, w;   // an integer x is given as f32, and quantised in every run
  int threads;
  bool repack;  // into the peer's own weight layout
} product;

// The caller keeps these alive.
typedef struct {
  void *x, *w, *scales, *y;
} operands;

// A step computes the product on each set of operands in turn.
typedef struct step step;

step *peer_create(const product *p, const operands *layers, int count);  // NULL: the peer has no kernel for it
void peer_run(step *s);
void peer_destroy(step *s);
const char *peer_version(void);

#ifdef __cplusplus
}
#endif
#endif
