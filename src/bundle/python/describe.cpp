#include <future>

#include "base/architecture.hpp"
#include "base/real_path.hpp"
#include "bundle/python/certificates.hpp"
#include "bundle/python/environment.hpp"
#include "bundle/python/installed.hpp"
#include "bundle/python/layout.hpp"
#include "bundle/python/libraries.hpp"
#include "bundle/python/metadata.hpp"
#include "bundle/python/processor.hpp"
#include "bundle/python/sources.hpp"

namespace muster {
namespace {

// Cached bytecode for other versions, for -O and for pytest. Modules that exist only as .pyc lie outside __pycache__.
void drop_foreign_bytecode(Listing& listing, const std::string& cache_tag) {
  const std::string ending = "." + cache_tag + ".pyc";
  std::erase_if(listing.items, [&](const Item& item) {
    const std::string_view folder = std::string_view(item.source).substr(0, item.source.rfind('/'));
    return item.kind == Item::Kind::file && folder.ends_with("/__pycache__") && !item.source.ends_with(ending);
  });
}

void note_layout(const PythonFacts& facts, PythonEnvironment& environment) {
  PythonLaunch& launch = environment.launch;
  launch.set_interpreter(tree_path(facts.executable));
  if (is_venv(facts.prefix)) {
    launch.set_venv(tree_path(facts.prefix));
  } else if (is_conda_prefix(facts.prefix)) {
    launch.set_conda_prefix(tree_path(facts.prefix));
  }
  if (facts.user_base.empty()) return;
  launch.set_user_base(tree_path(facts.user_base));
  environment.warnings.push_back(
      fmt("this Python also imports from {}, so the packages there are shipped too; PYTHONNOUSERSITE=1 leaves them out",
          facts.user_base.native()));
}

}  // namespace

Result<PythonEnvironment> describe_environment(const Path& interpreter, const Path& working_folder) {
  const bool runs_here = architecture_of(interpreter) == own_architecture.name;
  // Most files are in the interpreter's own prefix, which can be walked while it starts.
  auto probing = std::async(std::launch::async, runs_here ? probe_python : read_layout, interpreter);
  Mirror mirror;
  TRY(add_prefix_folder(mirror, interpreter.parent_path().parent_path()));
  const PythonFacts facts = TRY(probing.get());

  PythonEnvironment environment;
  note_layout(facts, environment);
  TRY(add_installed(mirror, facts));
  TRY(add_sources(&mirror, facts, working_folder.empty() ? Path() : TRY(real_path(working_folder)), environment));
  environment.warnings.append_range(mirror.follow_links());
  mark_relocatable(mirror, facts, environment.launch);
  TRY(add_libraries(mirror, facts.executable, environment.launch));
  note_processor_features(facts, environment.launch);
  TRY(add_certificates(mirror, facts.base_prefix, environment.launch));
  environment.listing = std::move(mirror).finish();
  drop_foreign_bytecode(environment.listing, facts.cache_tag);
  return environment;
}

}  // namespace muster
