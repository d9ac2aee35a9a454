#include "job/pythons.hpp"

#include <algorithm>

#include "base/architecture.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

// A path may hold a comma too, so only one before "ARCHITECTURE=" ends it.
size_t end_of_choice(std::string_view text) {
  size_t end = text.size();
  for (const Architecture& next : architectures) end = std::min(end, text.find(fmt(",{}=", next.name)));
  return end;
}

Result<> add_choice(Setting setting, PythonChoices& choices) {
  const size_t equals = setting.text.find('=');
  std::string name(own_architecture.name);
  const size_t slash = setting.text.find('/');
  if (equals < slash && !is_folder(setting.as_path(setting.text.substr(0, slash)))) {
    name = trim(setting.text.substr(0, equals));
    setting.text.erase(0, equals + 1);
    if (find_architecture(name) == nullptr) {
      std::vector<std::string> known;
      known.reserve(architectures.size());
      for (const Architecture& architecture : architectures) known.emplace_back(architecture.name);
      return setting.refuse(fmt("there is no architecture `{}`", name), suggest(name, known));
    }
    if (setting.text.empty()) return setting.refuse(fmt("`{}=` needs a path, or `none`", name));
  }
  if (name == own_architecture.name) {
    choices.own = std::move(setting);
  } else {
    choices.foreign[name] = std::move(setting);
  }
  return {};
}

}  // namespace

Result<PythonChoices> choose_pythons(const Settings& settings) {
  PythonChoices choices;
  for (const Setting& setting : settings.all("python")) {
    for (size_t start = 0; start <= setting.text.size();) {
      const size_t size = end_of_choice(std::string_view(setting.text).substr(start));
      TRY(add_choice({setting.text.substr(start, size), setting.origin, setting.folder}, choices));
      start += size + 1;
    }
  }
  return choices;
}

Result<> add_architecture(Job& job, const std::string& host, const std::string& architecture) {
  if (architecture != own_architecture.name && !job.python().empty() && !job.foreign_pythons().contains(architecture)) {
    return fail_usage(
        fmt("{} is {}, and cannot run {}, which is for {}", host, architecture, job.python(), own_architecture.name),
        fmt("Add --python {0}=PATH, with a requirements file or an environment for {0}; or --python {0}=none, for the "
            "host's own Python.",
            architecture));
  }
  if (!std::ranges::contains(job.architectures(), architecture)) job.add_architectures(architecture);
  return {};
}

bool has_nodes_of(const Job& job, std::string_view architecture) {
  if (job.architectures().empty()) return architecture == own_architecture.name;
  return std::ranges::contains(job.architectures(), architecture);
}

}  // namespace muster
