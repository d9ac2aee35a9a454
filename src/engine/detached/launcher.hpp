#pragma once

#include "engine/engine.hpp"

namespace muster {

// For engines whose coordinator is a detached process on the submitting host, with staging in a folder there. Their
// pools call `announce_coordinator`.
class DetachedLauncher : public Launcher {
 public:
  Result<std::string> submit(const Job& job, std::string_view ticket, Store& staging) override;
  Result<Whereabouts> locate(const Job& job, const std::string& handle) override;

  // Kills the coordinator. An engine adds the return of whatever outlives it.
  Result<> cancel(const Job& job, const std::string& handle) override;

 protected:
  // For `prepare`.
  static Result<> stage_in_folder(Job& job);

  // What the pool announced.
  static std::string note_in(std::string_view handle);
};

}  // namespace muster
