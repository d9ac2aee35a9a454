#include "hadoop/site_config.hpp"

#include <algorithm>
#include <array>
#include <pugixml.hpp>

#include "base/text.hpp"

namespace muster::hadoop {
namespace {

using NamePair = std::pair<std::string_view, std::string_view>;

// Hadoop's own defaults are inside its jars.
constexpr auto defaults = std::to_array<NamePair>({
    {"dfs.namenode.delegation.token.max-lifetime", "604800000"},
    {"fs.defaultFS", "file:///"},
    {"hadoop.rpc.protection", "authentication"},
    {"hadoop.security.authentication", "simple"},
    {"hadoop.security.token.service.use_ip", "true"},
    {"hadoop.ssl.client.conf", "ssl-client.xml"},
    {"yarn.application.classpath",
     "$HADOOP_CONF_DIR,$HADOOP_COMMON_HOME/share/hadoop/common/*,$HADOOP_COMMON_HOME/share/hadoop/common/lib/*,"
     "$HADOOP_HDFS_HOME/share/hadoop/hdfs/*,$HADOOP_HDFS_HOME/share/hadoop/hdfs/lib/*"},
    {"yarn.nodemanager.vmem-check-enabled", "true"},
    {"yarn.nodemanager.vmem-pmem-ratio", "2.1"},
    {"yarn.scheduler.minimum-allocation-mb", "1024"},
});

constexpr auto renamed = std::to_array<NamePair>({
    {"fs.default.name", "fs.defaultFS"},
    {"dfs.http.address", "dfs.namenode.http-address"},
    {"dfs.https.address", "dfs.namenode.https-address"},
    {"dfs.federation.nameservices", "dfs.nameservices"},
});

constexpr int most_substitutions = 20;  // As in Hadoop.
constexpr int deepest_include = 8;
constexpr auto configuration_hint =
    "Set HADOOP_CONF_DIR to a folder with the cluster's core-site.xml, hdfs-site.xml and yarn-site.xml.";

std::optional<std::string> look_up(std::span<const NamePair> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamePair::first);
  return found == table.end() ? std::nullopt : std::optional(std::string(found->second));
}

std::string_view local_name(const pugi::xml_node& element) {
  const std::string_view name = element.name();
  return name.substr(name.find(':') + 1);
}

// A property's part is a child element, or else an attribute. Comments may divide the element's text.
std::string part_of(const pugi::xml_node& property, const char* part) {
  std::string text = property.child(part) ? "" : property.attribute(part).value();
  for (const auto& piece : property.child(part).children()) text += piece.value();
  return std::string(trim(text));
}

Result<std::vector<Path>> configuration_folders(const Variables& variables) {
  std::vector<Path> folders;
  for (const char* name : {"HADOOP_CONF_DIR", "YARN_CONF_DIR"}) {
    const auto found = variables.find(name);
    if (found == variables.end() || found->second.empty()) continue;
    if (!is_folder(found->second)) {
      return fail_usage(fmt("{} is `{}`, which is not a folder", name, found->second), configuration_hint);
    }
    folders.emplace_back(found->second);
  }
  if (!folders.empty()) return folders;
  if (const auto home = variables.find("HADOOP_HOME"); home != variables.end() && !home->second.empty()) {
    folders.push_back(Path(home->second) / "etc/hadoop");
  }
  folders.emplace_back("/etc/hadoop/conf");
  return folders;
}

std::optional<Path> find_in(const std::vector<Path>& folders, std::string_view name) {
  for (const Path& folder : folders) {
    if (is_file(folder / name)) return folder / name;
  }
  return std::nullopt;
}

}  // namespace

struct SiteConfig::Source {
  Path file;
  std::string text;
  int depth = 0;
  mutable size_t counted = 0;  // Places are asked for in order, so each line is counted once.
  mutable size_t line = 1;

  std::string place(ptrdiff_t offset) const {
    for (; std::cmp_less(counted, offset) && counted < text.size(); ++counted) line += text[counted] == '\n' ? 1 : 0;
    return fmt("{}:{}", file.native(), line);
  }
  Failure complain(ptrdiff_t offset, std::string_view problem) const {
    return fail_usage(fmt("{}: {}", place(offset), problem), "Correct the file, or copy it from the cluster again.");
  }
};

Result<SiteConfig> SiteConfig::discover(const Variables& variables, std::string_view needed) {
  auto folders = TRY(configuration_folders(variables));
  SiteConfig config(variables);
  config.folders_ = folders;
  for (const char* name : {"core-site.xml", "hdfs-site.xml"}) {
    if (const auto file = find_in(folders, name)) TRY(config.read(*file));
  }
  if (folders.size() > 1 && variables.contains("YARN_CONF_DIR")) std::ranges::reverse(folders);
  if (!find_in(folders, needed)) {
    const std::vector<std::string> names(folders.begin(), folders.end());
    return fail_usage(fmt("found no Hadoop configuration: there is no {} in {}", needed, join(names, " or ")),
                      configuration_hint);
  }
  if (const auto file = find_in(folders, "yarn-site.xml")) TRY(config.read(*file));
  return config;
}

std::optional<Path> SiteConfig::find(std::string_view name) const { return find_in(folders_, name); }

Result<> SiteConfig::read(const Path& file, int depth) {
  const Source source{file, TRY(read_file(file)), depth};
  pugi::xml_document document;
  if (const auto parsed = document.load_buffer(source.text.data(), source.text.size()); !parsed) {
    return source.complain(parsed.offset, fmt("not valid XML: {}", to_lower(parsed.description())));
  }
  const auto root = document.document_element();
  if (depth == 0 && local_name(root) != "configuration") {
    return source.complain(root.offset_debug(), fmt("expected <configuration>, but found <{}>", root.name()));
  }
  return take_children(document, source);
}

Result<> SiteConfig::take_children(const pugi::xml_node& element, const Source& source) {
  for (const auto& child : element.children()) TRY(take(child, source));
  return {};
}

Result<> SiteConfig::take(const pugi::xml_node& element, const Source& source) {
  const std::string_view name = local_name(element);
  if (name == "property") return take_property(element, source);
  if (name == "include") return take_include(element, source);
  if (name == "configuration") return take_children(element, source);
  return {};
}

Result<> SiteConfig::take_property(const pugi::xml_node& element, const Source& source) {
  const std::string name = part_of(element, "name");
  std::string value = part_of(element, "value");
  if (name.empty()) return {};  // Hadoop passes over these, so working sites have them.
  Property& property = properties_[look_up(renamed, name).value_or(name)];
  if (property.is_final) return {};
  property.is_final = part_of(element, "final") == "true";
  if (value.empty()) return {};
  property.value = std::move(value);
  property.origin = source.place(element.offset_debug());
  return {};
}

Result<> SiteConfig::take_include(const pugi::xml_node& element, const Source& source) {
  std::string_view target = element.attribute("href").value();
  if (target.starts_with("file:")) target.remove_prefix(std::string_view("file:").size());
  const Path file = (source.file.parent_path() / target).lexically_normal();
  if (source.depth == deepest_include) return source.complain(element.offset_debug(), "the includes form a loop");
  if (is_file(file)) return read(file, source.depth + 1);
  const auto fallback = element.find_child([](const pugi::xml_node& child) { return local_name(child) == "fallback"; });
  if (fallback) return take_children(fallback, source);
  return source.complain(element.offset_debug(), fmt("the included file `{}` does not exist", target));
}

std::optional<std::string> SiteConfig::unexpanded(const std::string& name) const {
  const auto found = properties_.find(name);
  return found == properties_.end() || found->second.value.empty() ? look_up(defaults, name) : found->second.value;
}

std::optional<std::string> SiteConfig::substitute(const std::string& reference) const {
  if (reference == "user.name") return substitute("env.USER:-" + user_name());
  if (reference == "user.home") return substitute("env.HOME");
  if (!reference.starts_with("env.")) return unexpanded(reference);
  const std::string expression = reference.substr(std::string_view("env.").size());
  const size_t dash = expression.find('-');
  std::string name = expression.substr(0, dash);
  const bool empty_is_unset = dash != std::string::npos && name.ends_with(':');
  if (empty_is_unset) name.pop_back();
  const auto found = variables_.find(name);
  if (found != variables_.end() && !(empty_is_unset && found->second.empty())) return found->second;
  return dash == std::string::npos ? std::nullopt : std::optional(expression.substr(dash + 1));
}

Result<std::string> SiteConfig::get(const std::string& name) const {
  std::string value = unexpanded(name).value_or("");
  for (int round = 0; round <= most_substitutions; ++round) {
    // The first closing brace ends the innermost reference.
    const size_t end = value.find('}', value.find("${"));
    if (end == std::string::npos) return value;
    const size_t start = value.rfind("${", end);
    const auto replacement = substitute(value.substr(start + 2, end - start - 2));
    if (!replacement) return value;
    value.replace(start, end + 1 - start, *replacement);
  }
  return fail_usage(fmt("{} needs more than {} substitutions", describe(name), most_substitutions),
                    "Look for a ${...} that refers back to itself.");
}

Result<bool> SiteConfig::get_flag(const std::string& name) const { return to_lower(TRY(get(name))) == "true"; }

std::string SiteConfig::describe(const std::string& name) const {
  const auto found = properties_.find(name);
  return fmt("{} ({})", name,
             found == properties_.end() || found->second.origin.empty() ? "not set" : found->second.origin);
}

}  // namespace muster::hadoop
