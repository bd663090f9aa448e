% include("ks/names.h")
% include("lib/oracle.h")
% include("lib/reference.h")
% include(problem.name .. "/reference.c")

void ks_reference(const ks_call *call, ks_oracle *oracle) { reference(call, oracle); }
