return require("twin.of")("avx512", {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni", "avx512_bf16"})
