#pragma once

#include <map>
#include <string>

#include "base/environment.hpp"

namespace pugi {
class xml_node;  // NOLINT(readability-identifier-naming)
}

namespace muster::hadoop {

// The properties in a site's XML files, by Hadoop's rules: a later value wins unless the earlier one is final.
class SiteConfig {
 public:
  // `variables` are for ${env.NAME}, ${user.name} and ${user.home}.
  explicit SiteConfig(Variables variables) : variables_(std::move(variables)) {}

  // Reads core-site.xml, hdfs-site.xml and yarn-site.xml from where the `hadoop` command would. Only `needed` must be
  // there.
  static Result<SiteConfig> discover(const Variables& variables, std::string_view needed = "yarn-site.xml");

  Result<> read(const Path& file) { return read(file, 0); }

  // Another file in the folders where those were discovered.
  std::optional<Path> find(std::string_view name) const;

  // Trimmed and expanded. Without a value in the files it is Hadoop's default, or empty.
  Result<std::string> get(const std::string& name) const;
  Result<bool> get_flag(const std::string& name) const;

  // "NAME (FILE:LINE)", for messages.
  std::string describe(const std::string& name) const;

 private:
  struct Property {
    std::string value;
    std::string origin;
    bool is_final = false;
  };
  struct Source;

  Result<> read(const Path& file, int depth);
  Result<> take(const pugi::xml_node& element, const Source& source);
  Result<> take_children(const pugi::xml_node& element, const Source& source);
  Result<> take_property(const pugi::xml_node& element, const Source& source);
  Result<> take_include(const pugi::xml_node& element, const Source& source);
  std::optional<std::string> unexpanded(const std::string& name) const;
  std::optional<std::string> substitute(const std::string& reference) const;

  Variables variables_;
  std::vector<Path> folders_;
  std::map<std::string, Property> properties_;
};

}  // namespace muster::hadoop
