#pragma once

#include <span>
#include <string>
#include <vector>

#include "job/options.hpp"
#include "job/settings.hpp"

namespace muster {

struct Invocation {
  Settings flags;
  std::vector<std::string> operands;
};

struct Verb {
  std::string_view name;
  std::string_view operands;  // For the help.
  std::string_view summary;
  std::vector<Option> options;
  size_t most_operands;  // With `passes_through`, all from the first operand on is passed on untouched.
  Result<int> (*perform)(const Invocation&);
};

constexpr size_t passes_through = -1;
constexpr size_t any_number = passes_through - 1;

// Every verb also takes --help.
Result<Invocation> parse_arguments(const Verb& verb, std::span<const std::string> words);

std::string describe_verb(const Verb& verb);
std::string describe_verbs(std::span<const Verb> verbs);

}  // namespace muster
