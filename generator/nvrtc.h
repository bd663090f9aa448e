// NVRTC runs in processes of its own, like any compiler: this program, started again. So compiles run side by side,
// a crash costs one of them, and nothing that NVRTC does to the driver reaches the process that forks workers.
#pragma once

#include "runtime/error.h"
#include "runtime/json.h"

#define KS_NVRTC_COMMAND "--nvrtc"

// {"name", "words"}, as for a C compiler. It takes NAME NEWEST FLAG..., and makes NAME.cubin from NAME.cu with an NVRTC
// of at most the major version NEWEST. With NAME as "-" it only prints the path of that NVRTC.
ks_status ks_nvrtc_compiler(json **compiler);
int ks_nvrtc_main(int count, const char *const *words);
// Gives a unit the "error" or "flaw" that a finished command shows. Fails if there is no NVRTC to use.
ks_status ks_nvrtc_judge(const json *command, json *unit);
