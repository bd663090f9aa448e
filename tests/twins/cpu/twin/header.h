% include("twin/instructions.h")
% if target.has_matrix then
% include("twin/matrix.h")
% end

#define VECTOR_CONSTRAINT "m"  // no register here is wide enough

// A compiler takes long to split wide vectors, so it is given each primitive once.
#pragma push_macro("PRIMITIVE")
#undef PRIMITIVE
#define PRIMITIVE static __attribute__((noinline, unused))
${require("twin.translate")(require("ks.expand")(target.real_header, {target = target, lanes = lanes}))}
#pragma pop_macro("PRIMITIVE")
