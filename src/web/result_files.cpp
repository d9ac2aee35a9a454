#include "web/result_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "client/results.hpp"

namespace muster::web {
namespace {

constexpr size_t most_listed = 1000;
constexpr size_t most_looked_at = 50'000;

bool changed_during(const Record& record, const struct stat& facts) {
  const int64_t changed_ms = facts.st_ctim.tv_sec * 1000 + facts.st_ctim.tv_nsec / 1'000'000;
  return changed_ms > record.job().submitted_ms() && (!record.has_ending() || changed_ms <= record.ending().ended_ms());
}

}  // namespace

ResultFiles list_results(const Record& record) {
  const Job& job = record.job();
  const bool in_place = job.layout() == Job::IN_PLACE;
  ResultFiles found{in_place ? job.folder() : results_place(record).value_or("").native()};
  if (found.folder.empty() || is_url(found.folder)) return found;
  const Path root = found.folder;
  const Path runs = "muster-runs";
  // The shallow files first, as a limit should rather fall on the depths of a data set.
  std::deque<Path> folders{""};
  if (in_place) folders.push_front(runs / job.id());
  for (size_t looked_at = 0; !folders.empty() && !found.is_partial; folders.pop_front()) {
    for (const std::string& name : list_folder(root / folders.front()).value_or(std::vector<std::string>())) {
      const Path path = folders.front() / name;
      found.is_partial = ++looked_at > most_looked_at || found.files.size() == most_listed;
      if (found.is_partial) break;
      struct stat facts{};
      if (::lstat((root / path).c_str(), &facts) != 0 || (in_place && (name.starts_with('.') || path == runs)))
        continue;
      if (S_ISREG(facts.st_mode) && (!in_place || changed_during(record, facts)))
        found.files.emplace_back(path, facts.st_size);
      if (S_ISDIR(facts.st_mode) && name != "__pycache__" && !is_file(root / path / "pyvenv.cfg"))
        folders.push_back(path);
    }
  }
  std::ranges::sort(found.files, {}, &ResultFiles::File::path);
  return found;
}

bool is_fit_report(const Path& path) {
  return path.filename().native().starts_with("fit-") && path.extension() == ".svg";
}

}  // namespace muster::web
