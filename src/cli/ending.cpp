#include "cli/ending.hpp"

#include "base/text.hpp"
#include "cli/summary.hpp"
#include "cli/terminal.hpp"
#include "client/results.hpp"

namespace muster {
namespace {

constexpr size_t most_named = 3;

}  // namespace

Result<> bring_home(Follower& follower, const Path& folder) {
  const Merged merged = TRY(fetch_results(follower.record(), follower.staging(), folder));
  say(fmt("results in {} ({}, {})", short_path(folder), count_of(merged.files, "file"), format_size(merged.bytes)));
  if (const std::span aside(merged.set_aside); !aside.empty()) {
    say(fmt("kept beside a different file of the same name: {}{}",
            join(aside.first(std::min(aside.size(), most_named)), ", "),
            aside.size() > most_named ? fmt(" and {} more", aside.size() - most_named) : ""));
  }
  return {};
}

bool bring_home_once(Follower& follower) {
  if (follower.status().delivered()) say(fmt("results in {}", follower.record().job().output_folder()));
  if (!has_unfetched_results(follower.record())) return true;
  const auto brought = bring_home(follower, follower.record().job().output_folder());
  if (!brought) complain(brought.error());
  return brought.has_value();
}

int report_ending(const Record& record, bool results_are_home) {
  const Status& ending = record.ending();
  const std::string outcome = fmt("job {} {} after {}", record.job().id(), phase_name(ending.phase()),
                                  format_duration(elapsed(record.job(), ending)));
  if (ending.phase() == Status::FAILED) {
    complain(outcome, explain_failure(record));
  } else {
    say(outcome);
  }
  return ending.exit_code() == 0 && !results_are_home ? exit_code::own_fault : ending.exit_code();
}

}  // namespace muster
