// Times a choice as it will run in a model: with its weights coming from memory.
#pragma once

#include "stage.h"

// Seconds for one run. With `share` below 1, only that share of the last phase's tasks runs, and the time is scaled up.
ks_status ks_time_choice(const ks_stage *stage, ks_slot *slot, const ks_choice *choice, double share, double *seconds);
