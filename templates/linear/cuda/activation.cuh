DEV float sigmoid(float a) { return rcp_fast(1 + exp2_fast(a * -1.44269504f)); }

DEV float act_none(float a) { return a; }
DEV float act_relu(float a) { return a < 0 ? 0 : a; }
DEV float act_silu(float a) { return a * sigmoid(a); }
DEV float act_gelu(float a) { return a * fmaf(erff(a * 0.70710678f), 0.5f, 0.5f); }
DEV float act_gelu_tanh(float a) { return a * sigmoid(a * fmaf(a * a, 0.0713548163f, 1.59576912f)); }
