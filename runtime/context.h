// A user's options, with every default filled in.
#pragma once

#include "kernsmith.h"
#include "machine.h"
#include "team.h"
#include "text.h"

enum { KS_MOST_THREADS = 4096 };

struct ks_context {
  ks_text cache;    // absolute folders, separated by colons
  char target[24];  // empty for any
  ks_machine machine;
  ks_team team;
};

// The folder that is written: the first.
ks_text ks_cache_home(const ks_context *context);
