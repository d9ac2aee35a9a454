#include "base/real_path.hpp"
#include "bundle/python/environment.hpp"
#include "bundle/python/sources.hpp"

namespace muster {

Result<SharedEnvironment> describe_shared_environment(const Path& interpreter, const Path& working_folder,
                                                      const std::function<bool(const Path&)>& is_shared) {
  const PythonFacts facts = TRY(probe_python(interpreter));
  const Path folder = TRY(real_path(working_folder));
  std::vector<Path> needed{interpreter, facts.prefix, facts.stdlib};
  needed.append_range(facts.sites);
  // Sources in the working folder are imported from the tasks' copy of it.
  const auto add_source = [&](const Path& source) {
    if (const auto real = real_path(source); real && !is_within(*real, folder)) needed.push_back(source);
  };
  for (const Path& entry : facts.search_path) add_source(entry);
  for (const auto& mapped : facts.mapped) add_source(mapped.source.parent_path());

  SharedEnvironment shared;
  if (const auto lacking = std::ranges::find_if_not(needed, is_shared); lacking != needed.end()) {
    shared.unshared = TRY(real_path(*lacking));
  } else {
    TRY(add_sources(nullptr, facts, folder, shared.environment));
  }
  return shared;
}

}  // namespace muster
