#include "coordinator/check.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"

namespace muster {

std::string Check::line() const {
  std::vector<std::string> fields{outcome ? "ok" : "failed", subject, outcome ? *outcome : outcome.error().message};
  if (!outcome) fields.push_back(outcome.error().hint);
  for (std::string& field : fields) std::ranges::replace_if(field, [](char c) { return c == '\t' || c == '\n'; }, ' ');
  return join(fields, "\t") + "\n";
}

std::optional<Check> Check::parse(std::string_view line) {
  auto fields = split(line, '\t');
  fields.resize(4);
  if (fields[0] == "ok") return Check{fields[1], fields[2]};
  if (fields[0] == "failed") return Check{fields[1], fail(fields[2], fields[3])};
  return std::nullopt;
}

}  // namespace muster
