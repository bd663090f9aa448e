// Finding files by a shell pattern.
#pragma once

#include "runtime/json.h"

// The sorted paths below `folder` that match, relative to it. The folder's own name is taken literally.
json *ks_matches(const char *folder, const char *pattern);
