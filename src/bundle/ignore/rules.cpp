#include "bundle/ignore/rules.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/text.hpp"

namespace muster {
namespace {

bool is_repository(const Path& folder) { return ::access((folder / ".git").c_str(), F_OK) == 0; }

// Like git, this takes a .gitignore that is a link for an empty one.
std::string read_gitignore(const Path& folder) {
  const auto file = open_file(folder / ".gitignore", O_RDONLY | O_NOFOLLOW);
  return file ? read_to_end(file->get(), ".gitignore").value_or("") : "";
}

// In a submodule or a worktree .git is a file that names the real folder, and worktrees share one list.
std::string read_excludes(const Path& repository) {
  constexpr std::string_view label = "gitdir: ";
  Path git = repository / ".git";
  if (const auto text = read_file(git); text && text->starts_with(label)) {
    git = repository / trim(std::string_view(*text).substr(label.size()));
  }
  if (const auto common = read_file(git / "commondir")) git /= trim(*common);
  return read_file(git / "info/exclude").value_or("");
}

std::string_view without_line_end(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  size_t length = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == ' ') continue;
    if (line[i] == '\\') ++i;
    length = i + 1;
  }
  return line.substr(0, length);
}

}  // namespace

IgnoreRules IgnoreRules::with_git(const Path& folder) {
  std::vector<Path> chain = {folder};
  while (!is_repository(chain.back()) && chain.back().has_relative_path()) chain.push_back(chain.back().parent_path());
  if (!is_repository(chain.back())) chain.resize(1);

  IgnoreRules rules(true);
  for (const Path& step : chain | std::views::reverse) {
    const Verdict verdict =
        rules.scopes_.empty() ? Verdict::kept : rules.judge({.source = step, .kind = Item::Kind::folder});
    // The folder is no part of that repository, as when a home folder's own ignores `*`.
    if (verdict == Verdict::ignored_by_git || verdict == Verdict::ignored_by_muster) rules.scopes_.clear();
    rules.enter(step, rules.scopes_.empty() ? Verdict::kept : verdict);
  }
  return rules;
}

IgnoreRules IgnoreRules::without_git(const Path& folder) {
  IgnoreRules rules(false);
  rules.enter(folder, Verdict::kept);
  return rules;
}

void IgnoreRules::enter(const Path& folder, Verdict verdict) {
  Scope scope{.prefix = folder / "", .inherited = verdict == Verdict::named ? Verdict::brought_back : verdict};
  parse(read_file(folder / ".musterignore").value_or(""), scope.muster);
  if (use_git_) {
    scope.is_repository = is_repository(folder);
    if (scope.is_repository) parse(read_excludes(folder), scope.git);
    parse(read_gitignore(folder), scope.git);
  }
  scopes_.push_back(std::move(scope));
}

IgnoreRules::Verdict IgnoreRules::judge(const Item& item) {
  while (!item.source.starts_with(scopes_.back().prefix)) scopes_.pop_back();
  for (const Scope& scope : scopes_ | std::views::reverse) {
    const Rule* rule = last_match(scope.muster, scope, item);
    if (rule == nullptr) continue;
    if (!rule->negated) return Verdict::ignored_by_muster;
    return rule->glob.is_literal() ? Verdict::named : Verdict::brought_back;
  }
  if (scopes_.back().inherited != Verdict::kept) return scopes_.back().inherited;
  for (const Scope& scope : scopes_ | std::views::reverse) {
    if (const Rule* rule = last_match(scope.git, scope, item)) {
      return rule->negated ? Verdict::kept : Verdict::ignored_by_git;
    }
    if (scope.is_repository) break;
  }
  return Verdict::kept;
}

bool IgnoreRules::wants_something_in(const Item& folder) const {
  return std::ranges::any_of(scopes_, [&](const Scope& scope) {
    const std::string inside = folder.source.substr(scope.prefix.size()) + "/";
    return std::ranges::any_of(scope.muster,
                               [&](const Rule& rule) { return rule.negated && rule.glob.head().starts_with(inside); });
  });
}

void IgnoreRules::parse(std::string_view text, std::vector<Rule>& rules) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  for (const auto part : std::views::split(text, '\n')) {
    std::string_view line = without_line_end(std::string_view(part));
    if (line.empty() || line.starts_with('#')) continue;
    const bool negated = line.starts_with('!');
    if (negated) line.remove_prefix(1);
    const bool folders_only = line.ends_with('/');
    if (folders_only) line.remove_suffix(1);
    const bool anchored = line.contains('/');
    if (line.starts_with('/')) line.remove_prefix(1);
    if (auto glob = Glob::parse(line)) rules.push_back({*std::move(glob), negated, folders_only, anchored});
  }
}

const IgnoreRules::Rule* IgnoreRules::last_match(const std::vector<Rule>& rules, const Scope& scope, const Item& item) {
  const std::string_view path = std::string_view(item.source).substr(scope.prefix.size());
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const Rule& rule : rules | std::views::reverse) {
    if (rule.folders_only && item.kind != Item::Kind::folder) continue;
    if (rule.glob.matches(rule.anchored ? path : name)) return &rule;
  }
  return nullptr;
}

}  // namespace muster
