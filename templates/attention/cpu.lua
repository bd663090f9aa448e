return require "lib.attention.schedules" {source = "attention/dense.h", is_dense = true, has_prompts = true}
