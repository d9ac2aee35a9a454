#include "engine/spark/site.hpp"

#include "base/real_path.hpp"
#include "base/text.hpp"

namespace muster::spark {
namespace {

Result<Path> find_spark_submit(const Variables& variables) {
  const std::string home = property(variables, "SPARK_HOME");
  const std::string places = home.empty() ? property(variables, "PATH") : home + "/bin";
  if (const auto found = find_program("spark-submit", places)) return *found;
  if (home.empty()) {
    return fail_usage("there is no spark-submit on PATH", "Set SPARK_HOME to a Spark of the cluster's version.");
  }
  return fail_usage(fmt("SPARK_HOME is {}, which has no bin/spark-submit", home),
                    "Set it to the folder that holds Spark's bin and jars.");
}

// Takes the text before the first of `ends` that has no backslash before it.
std::string take_unescaped(std::string_view& text, std::string_view ends) {
  std::string taken;
  for (; !text.empty() && !ends.contains(text.front()); text.remove_prefix(1)) {
    if (text.front() == '\\' && text.size() > 1) text.remove_prefix(1);
    taken += text.front();
  }
  return taken;
}

void add_property(std::string_view line, Properties& properties) {
  const std::string key = take_unescaped(line, "=: \t");
  line = trim(line);
  if (line.starts_with('=') || line.starts_with(':')) line.remove_prefix(1);
  properties[key] = trim(take_unescaped(line, ""));
}

}  // namespace

std::string property(const Properties& properties, const std::string& key) {
  const auto found = properties.find(key);
  return found == properties.end() ? "" : found->second;
}

Properties parse_properties(std::string_view text) {
  Properties properties;
  std::string entry;
  for (const std::string& line : split(text, '\n')) {
    if (entry.empty() && (line.starts_with('#') || line.starts_with('!'))) continue;
    entry += line;
    const size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
    if (backslashes % 2 == 1) {
      entry.pop_back();
    } else {
      add_property(std::exchange(entry, {}), properties);
    }
  }
  if (!entry.empty()) add_property(entry, properties);
  return properties;
}

Result<Site> Site::find(const Variables& variables) {
  Site site{TRY(find_spark_submit(variables))};
  Path home = property(variables, "SPARK_HOME");
  if (home.empty()) home = TRY(real_path(site.spark_submit)).parent_path().parent_path();
  const Path folder = property(variables, "SPARK_CONF_DIR");
  const auto text = read_file((folder.empty() ? home / "conf" : folder) / "spark-defaults.conf");
  if (!text && !is_absent(text)) return Failure(text.error());
  site.defaults = parse_properties(text.value_or(""));
  site.defaults.try_emplace("spark.master", property(variables, "MASTER"));
  site.defaults.try_emplace("spark.master.ui.port", property(variables, "SPARK_MASTER_WEBUI_PORT"));
  return site;
}

}  // namespace muster::spark
