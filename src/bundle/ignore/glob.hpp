#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

// A pattern in git's dialect: `?`, `*`, `[sets]`, `**` as a whole segment, and backslash escapes. It matches bytes, in
// time bounded by the product of the two lengths.
class Glob {
 public:
  // Nothing for a pattern that can never match, such as one with an unclosed set.
  static std::optional<Glob> parse(std::string_view pattern);

  bool matches(std::string_view text) const;

  // The plain text before the first wildcard, and whether that is all.
  const std::string& head() const { return head_; }
  bool is_literal() const { return steps_.empty(); }

 private:
  struct Step {
    enum class Kind { one, many, folders };
    Kind kind;
    std::bitset<256> bytes;
  };

  void add_literal(char letter);
  void add_wildcard(const Step& step);

  // Most names are turned down by the plain text at either end, so the steps cover only what lies between.
  std::string head_;
  std::vector<Step> steps_;
  std::string tail_;
};

}  // namespace muster
