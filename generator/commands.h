// Runs other programs side by side, with no shell.
#pragma once

#include "runtime/error.h"
#include "runtime/json.h"

// A command is {"words": [...]}. It gains "printed", and "error" if it fails.
// They run in `folder`, which is also their TMPDIR.
ks_status ks_run_commands(json *commands, const char *folder);
