#pragma once

#include <span>
#include <string_view>

namespace muster {

// One table of these drives the flags, the settings files and the help.
struct Option {
  enum class Kind {
    flag,   // Takes no value.
    value,  // The last one given counts.
    list,   // All that are given count, in order.
  };

  std::string_view name;
  Kind kind;
  std::string_view placeholder;
  std::string_view help;
  std::string_view alias;  // With its dashes.
};

// The options that describe a job.
std::span<const Option> job_options();

// By name or alias, with dashes: "--workers", "-e". Null if there is none.
const Option* find_option(std::span<const Option> options, std::string_view flag);

}  // namespace muster
