#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bundle/ignore/glob.hpp"
#include "bundle/listing.hpp"

namespace muster {

// The ignore files that bear on a folder, followed along one depth-first walk of it. A line of any .musterignore
// outranks all of git's.
class IgnoreRules {
 public:
  enum class Verdict {
    kept,
    brought_back,  // By a `!` line of .musterignore, for it or a folder above. Git's rules no longer count.
    named,         // Likewise, by a line without wildcards for this very item.
    ignored_by_git,
    ignored_by_muster,
  };

  // Includes the files of the folders above, up to the repository's root, unless they ignore `folder` itself.
  // `folder` has no links in its path.
  static IgnoreRules with_git(const Path& folder);
  static IgnoreRules without_git(const Path& folder);

  Verdict judge(const Item& item);

  // Call it with the verdict on each folder before judging what it holds.
  void enter(const Path& folder, Verdict verdict);

  // Whether .musterignore asks by path for something below this folder, which was the last to be judged.
  bool wants_something_in(const Item& folder) const;

 private:
  struct Rule {
    Glob glob;
    bool negated;
    bool folders_only;
    bool anchored;  // It matches the path from its file's folder, and not the name alone.
  };
  struct Scope {
    std::string prefix;  // The folder's path, ending in a slash.
    Verdict inherited;
    bool is_repository = false;
    std::vector<Rule> git;
    std::vector<Rule> muster;
  };

  explicit IgnoreRules(bool use_git) : use_git_(use_git) {}

  static void parse(std::string_view text, std::vector<Rule>& rules);
  static const Rule* last_match(const std::vector<Rule>& rules, const Scope& scope, const Item& item);

  bool use_git_;
  std::vector<Scope> scopes_;
};

}  // namespace muster
