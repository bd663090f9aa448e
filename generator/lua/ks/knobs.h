% local count = 0
% for name in pairs(schedule.knobs or {}) do
enum { KNOB_${name:upper()} = ${count} };
%   count = count + 1
% end
