#pragma once

#include "engine/engine.hpp"

namespace muster::slurm {

// Finds one job, as often as a client likes. A coordinator announces itself in staging, so the controller, which all
// the site's users share, is asked only now and then, and ever less often while its answer stays the same.
class Locator {
 public:
  // Spares the first question, for a job that was submitted just now.
  void expect_start();

  Result<Whereabouts> locate(const Job& job, const std::string& handle);

 private:
  static constexpr Duration shortest_pause = std::chrono::milliseconds(500);
  static constexpr Duration longest_pause = std::chrono::seconds(30);

  std::optional<Whereabouts> answer_;
  std::optional<std::string> contact_;
  Duration next_question_{};
  Duration pause_ = shortest_pause;
};

}  // namespace muster::slurm
