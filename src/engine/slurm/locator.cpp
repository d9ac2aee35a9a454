#include "engine/slurm/locator.hpp"

#include <algorithm>

#include "base/loop.hpp"
#include "base/text.hpp"
#include "engine/slurm/borrowing.hpp"
#include "engine/slurm/commands.hpp"
#include "engine/slurm/job_folder.hpp"

namespace muster::slurm {
namespace {

using enum Whereabouts::State;

constexpr size_t quoted_lines = 4;

Whereabouts explain_end(const Job& job, std::string reason, std::string_view state) {
  const JobFolder folder(job);
  const auto output = folder.read_output();
  if (state == "FAILED" && is_absent(output)) {
    return {.state = gone,
            .reason = fmt("{}, and wrote nothing to {}", reason, job.staging().folder()),
            .hint = "The nodes must see that folder: give --staging one on a disk that they share with this host."};
  }
  if (const auto lines = split(output.value_or(""), '\n'); !lines.empty()) {
    reason += ": " + join(std::span(lines).last(std::min(lines.size(), quoted_lines)), "; ");
  }
  if (reason.contains(wrong_format)) return {.state = gone, .reason = std::move(reason), .hint = wrong_format_hint};
  return {.state = gone, .reason = std::move(reason), .hint = state == "TIMEOUT" ? "Raise --time." : ""};
}

// From the coordinator's own word, for a job that holds its nodes.
Result<Whereabouts> follow_contact(const std::optional<std::string>& contact, const std::string& handle) {
  if (!contact) return Whereabouts{.reason = fmt("Slurm job {} is starting", handle)};
  if (contact->empty()) return Whereabouts{.reason = fmt("Slurm job {} was interrupted", handle), .has_run = true};
  return Whereabouts{.state = running, .coordinator = TRY(Address::parse(*contact))};
}

Result<Whereabouts> ask_slurm(const Job& job, const std::string& handle, const std::optional<std::string>& contact) {
  if (facts_of(job).has_borrowed()) {
    if (!TRY(list_steps(job)).empty()) return follow_contact(contact, handle);
    return explain_end(job, fmt("it has no step left in allocation {}", handle), "");
  }
  auto queried = query_job(handle);
  if (is_absent(queried)) return explain_end(job, fmt("Slurm no longer knows job {}", handle), "");
  const JobState found = TRY(std::move(queried));
  if (found.has_ended()) return explain_end(job, fmt("Slurm job {} ended as {}", handle, found.state), found.state);
  if (found.state == "RUNNING" || found.state == "COMPLETING") return follow_contact(contact, handle);
  return Whereabouts{.reason = fmt("Slurm job {} is {}{}{}", handle, to_lower(found.state),
                                   found.reason.empty() ? "" : ": ", found.reason),
                     .has_run = contact.has_value()};
}

}  // namespace

void Locator::expect_start() {
  answer_.emplace();
  next_question_ = steady_time() + 2 * shortest_pause;
}

Result<Whereabouts> Locator::locate(const Job& job, const std::string& handle) {
  const auto contact = TRY(JobFolder(job).contact());
  const bool has_news = answer_ && contact != contact_;
  if (answer_ && !has_news && steady_time() < next_question_) return *answer_;
  // A question that fails counts too: a controller in trouble is the last to be pressed.
  next_question_ = steady_time() + pause_;
  const Whereabouts answer = TRY(has_news ? follow_contact(contact, handle) : ask_slurm(job, handle, contact));
  const bool is_same = answer_ && answer_->state == answer.state && answer_->reason == answer.reason;
  pause_ = is_same ? std::min(pause_ * 3 / 2, longest_pause) : shortest_pause;
  next_question_ = steady_time() + pause_;
  contact_ = contact;
  return answer_.emplace(answer);
}

}  // namespace muster::slurm
