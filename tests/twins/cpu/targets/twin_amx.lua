local AVX512 = {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni", "avx512_bf16"}

return require("twin.of")("amx", {"amx_tile", "amx_bf16", "amx_int8", table.unpack(AVX512)})
