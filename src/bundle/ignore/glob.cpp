#include "bundle/ignore/glob.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

namespace muster {
namespace {

using Bytes = std::bitset<256>;

size_t code_of(char letter) { return static_cast<unsigned char>(letter); }

bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// The next character, which may be escaped. Nothing at the end.
std::optional<char> take_literal(std::string_view& text) {
  skip(text, "\\");
  if (text.empty()) return std::nullopt;
  const char letter = text.front();
  text.remove_prefix(1);
  return letter;
}

bool add_class(Bytes& bytes, std::string_view name) {
  static const std::map<std::string_view, int (*)(int)> classes = {
      {"alnum", ::isalnum}, {"alpha", ::isalpha}, {"blank", ::isblank}, {"cntrl", ::iscntrl},
      {"digit", ::isdigit}, {"graph", ::isgraph}, {"lower", ::islower}, {"print", ::isprint},
      {"punct", ::ispunct}, {"space", ::isspace}, {"upper", ::isupper}, {"xdigit", ::isxdigit}};
  const auto found = classes.find(name);
  if (found == classes.end()) return false;
  for (int code = 0; code < 128; ++code) bytes[code] = bytes[code] || found->second(code) != 0;
  return true;
}

// Reads from just after the opening bracket. The first member may be a closing one.
std::optional<Bytes> take_set(std::string_view& text) {
  const bool negated = skip(text, "!") || skip(text, "^");
  Bytes bytes;
  do {
    const size_t close = text.find(']');
    if (text.starts_with("[:") && close != std::string_view::npos && close > 2 && text[close - 1] == ':') {
      if (!add_class(bytes, text.substr(2, close - 3))) return std::nullopt;
      text.remove_prefix(close + 1);
      continue;
    }
    const auto first = take_literal(text);
    const auto last = !text.starts_with("-]") && skip(text, "-") ? take_literal(text) : first;
    if (!first || !last) return std::nullopt;
    bytes.set(code_of(*first));
    for (size_t code = code_of(*first); code <= code_of(*last); ++code) bytes.set(code);
  } while (!skip(text, "]"));
  return (negated ? ~bytes : bytes).reset('/');
}

}  // namespace

std::optional<Glob> Glob::parse(std::string_view pattern) {
  const Bytes in_name = Bytes().set().reset('/');
  Glob glob;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (rest.starts_with('*')) {
      const bool starts_segment = rest.size() == pattern.size() || pattern[pattern.size() - rest.size() - 1] == '/';
      const size_t stars = std::min(rest.find_first_not_of('*'), rest.size());
      rest.remove_prefix(stars);
      const bool deep = stars > 1 && starts_segment;
      if (deep && skip(rest, "/")) {
        glob.add_wildcard({Step::Kind::folders});
      } else {
        glob.add_wildcard({Step::Kind::many, deep && (rest.empty() || rest.starts_with("\\/")) ? ~Bytes() : in_name});
      }
    } else if (skip(rest, "?")) {
      glob.add_wildcard({Step::Kind::one, in_name});
    } else if (skip(rest, "[")) {
      const auto bytes = take_set(rest);
      if (!bytes) return std::nullopt;
      glob.add_wildcard({Step::Kind::one, *bytes});
    } else {
      const auto letter = take_literal(rest);
      if (!letter) return std::nullopt;
      glob.add_literal(*letter);
    }
  }
  return glob;
}

void Glob::add_literal(char letter) { (steps_.empty() ? head_ : tail_) += letter; }

void Glob::add_wildcard(const Step& step) {
  for (const char letter : std::exchange(tail_, {})) steps_.push_back({Step::Kind::one, Bytes().set(code_of(letter))});
  steps_.push_back(step);
}

bool Glob::matches(std::string_view text) const {
  if (!skip(text, head_) || !text.ends_with(tail_)) return false;
  text.remove_suffix(tail_.size());

  // reached[n]: the steps so far can match the first n bytes.
  std::vector<char> reached(text.size() + 1);
  reached[0] = 1;
  for (const Step& step : steps_) {
    if (step.kind == Step::Kind::one) {
      for (size_t n = text.size(); n > 0; --n) reached[n] = reached[n - 1] != 0 && step.bytes[code_of(text[n - 1])];
      reached[0] = 0;
      continue;
    }
    bool started = false;
    for (size_t n = 0; n < text.size(); ++n) {
      started = started || reached[n] != 0;
      const bool goes_on =
          step.kind == Step::Kind::many ? reached[n] != 0 && step.bytes[code_of(text[n])] : started && text[n] == '/';
      if (goes_on) reached[n + 1] = 1;
    }
  }
  return reached.back() != 0;
}

}  // namespace muster
