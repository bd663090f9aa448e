return require("twin.of")("avx2", {"avx_vnni"})
