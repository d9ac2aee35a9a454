#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace muster {

// A value as the user wrote it.
struct Setting {
  std::string text;
  std::string origin;  // "--memory", or "muster.toml:3: memory".
  Path folder;         // What a relative path in it starts from.

  Failure refuse(std::string_view problem, std::string hint = {}) const;
  Path as_path(std::string_view part) const;
  Path as_path() const { return as_path(text); }
  // Like `as_path`, where an hdfs:// URL will do too.
  Result<std::string> as_place(std::string_view part) const;

  // Marks an error from reading the text as this setting's.
  template <class T>
  Result<T> blame(Result<T> result) const {
    if (!result) return refuse(result.error().message, result.error().hint);
    return result;
  }
};

// Values by option name, the weakest first.
class Settings {
 public:
  void add(std::string_view name, Setting setting);
  void add_all(const Settings& stronger);

  std::span<const Setting> all(std::string_view name) const;
  const Setting* last(std::string_view name) const;  // Null if not given.
  std::string text(std::string_view name, std::string_view fallback = {}) const;
  bool is_on(std::string_view flag) const { return text(flag) == "true"; }

 private:
  std::map<std::string, std::vector<Setting>, std::less<>> values_;
};

// The user's config.toml, then muster.toml in each of `folders`.
std::vector<Path> settings_files(const std::vector<Path>& folders);

// Reads those of the files that exist, the weakest first, and puts `flags` over them. In each file the chosen
// cluster's table stands over the top level. The result always has `on` and `engine`.
Result<Settings> load_settings(std::span<const Path> files, const Settings& flags,
                               std::span<const std::string> engines);

}  // namespace muster
