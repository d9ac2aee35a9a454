#include "job/settings_file.hpp"

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/options.hpp"

namespace muster {
namespace {

constexpr Option engine_key{"engine", Option::Kind::value};

std::string canonical(std::string_view key) {
  std::string name = to_lower(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

class Reader {
 public:
  explicit Reader(const Path& file) : file_(file) {}

  Result<SettingsFile> read(const toml::table& root) {
    SettingsFile contents;
    for (const auto& [key, node] : root) {
      if (canonical(key) != "clusters") {
        TRY(read_entry(key, node, false, contents.top));
        continue;
      }
      for (const auto& [name, cluster] : *TRY(as_table(key, node))) {
        Settings& settings = contents.clusters[std::string(name)];
        for (const auto& [inner, value] : *TRY(as_table(name, cluster))) TRY(read_entry(inner, value, true, settings));
      }
    }
    return contents;
  }

 private:
  Setting at(const toml::key& key, std::string text = {}) const {
    return {std::move(text), fmt("{}:{}: {}", file_.native(), key.source().begin.line, key.str()), file_.parent_path()};
  }

  Result<const toml::table*> as_table(const toml::key& key, const toml::node& node) const {
    if (!node.is_table()) return at(key).refuse("must be a table", "Start each cluster with a line [clusters.NAME].");
    return node.as_table();
  }

  Result<std::string> scalar(const toml::key& key, const toml::node& node) const {
    if (node.is_string()) return node.as_string()->get();
    if (node.is_integer()) return fmt("{}", node.as_integer()->get());
    if (node.is_floating_point()) return fmt("{}", node.as_floating_point()->get());
    if (node.is_boolean()) return node.as_boolean()->get() ? "true" : "false";
    return at(key).refuse("must be one string or number");
  }

  Result<const Option*> option_for(const toml::key& key, bool in_cluster) const {
    const std::string name = canonical(key);
    if (in_cluster && name == engine_key.name) return &engine_key;
    if (in_cluster && name == "on") return at(key).refuse("belongs at the top of the file", "Here, set `engine`.");
    if (const Option* option = find_option(job_options(), "--" + name)) return option;
    std::vector<std::string> names;
    for (const Option& option : job_options()) names.emplace_back(option.name);
    return at(key).refuse("there is no such setting", suggest(name, names));
  }

  Result<> read_entry(const toml::key& key, const toml::node& node, bool in_cluster, Settings& settings) const {
    const Option& option = *TRY(option_for(key, in_cluster));
    if (option.kind == Option::Kind::flag && !node.is_boolean()) return at(key).refuse("must be true or false");
    if (option.kind == Option::Kind::list && node.is_array()) {
      for (const auto& element : *node.as_array()) settings.add(option.name, at(key, TRY(scalar(key, element))));
    } else if (option.kind == Option::Kind::list && node.is_table()) {
      for (const auto& [name, value] : *node.as_table()) {
        const std::string text = TRY(scalar(name, value));
        settings.add(option.name, at(name, fmt("{}={}", name.str(), text)));
      }
    } else {
      settings.add(option.name, at(key, TRY(scalar(key, node))));
    }
    return {};
  }

  const Path& file_;
};

}  // namespace

Result<SettingsFile> parse_settings_file(std::string_view text, const Path& file) {
  const toml::parse_result parsed = toml::parse(text);
  if (!parsed) {
    return fail_usage(fmt("{}:{}: {}", file.native(), parsed.error().source().begin.line, parsed.error().description()),
                      "Settings are TOML, saved as UTF-8. Text needs quotes, as in: memory = \"4G\"");
  }
  return Reader(file).read(parsed.table());
}

}  // namespace muster
