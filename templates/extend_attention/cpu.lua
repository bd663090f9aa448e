return require "lib.attention.schedules" {source = "lib/attention/paged.h", is_dense = false, has_prompts = true}
