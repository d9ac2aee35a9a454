#include "engine/yarn/hdfs_clients.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"

namespace muster::yarn {
namespace {

constexpr size_t longest_class_path = 100 * kibibyte;  // Linux starts no program that has a variable of 128K.

// Fills in $NAME, ${NAME} and {{NAME}}. Nothing if the node lacks one.
std::optional<std::string> expand(std::string_view entry, const Variables& node) {
  const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  std::string expanded;
  for (size_t at = entry.find_first_of("${"); at != std::string_view::npos; at = entry.find_first_of("${")) {
    expanded += entry.substr(0, at);
    entry.remove_prefix(std::min(entry.find_first_not_of("${", at), entry.size()));
    const std::string name(entry.begin(), std::ranges::find_if_not(entry, is_in_name));
    if (!node.contains(name)) return std::nullopt;
    expanded += node.at(name);
    entry.remove_prefix(std::min(entry.find_first_not_of('}', name.size()), entry.size()));
  }
  return expanded.append(entry);
}

// Only the `java` command reads FOLDER/* as its jars. A JVM inside a task needs them listed.
std::vector<std::string> list_jars(const std::vector<std::string>& entries) {
  std::vector<std::string> listed;
  for (const std::string& entry : entries) {
    if (!entry.ends_with("/*")) {
      listed.push_back(entry);
      continue;
    }
    const std::string folder = entry.substr(0, entry.size() - 1);
    for (const std::string& name : list_folder(folder).value_or({})) {
      if (name.ends_with(".jar")) listed.push_back(folder + name);
    }
  }
  return listed;
}

std::string class_path(const HdfsClients& clients, const Variables& node) {
  std::vector<std::string> entries;
  for (const std::string& entry : clients.class_path()) {
    if (auto expanded = expand(entry, node)) entries.push_back(*std::move(expanded));
  }
  entries.emplace_back(".");  // Java's default.
  const std::string listed = join(list_jars(entries), ":");
  return listed.size() <= longest_class_path ? listed : join(entries, ":");
}

}  // namespace

Variables hdfs_client_variables(const HdfsClients& clients, const Variables& node) {
  Variables variables{{"CLASSPATH", class_path(clients, node)}};
  if (clients.has_user()) variables["HADOOP_USER_NAME"] = clients.user();
  // libhdfs links to libjvm, which lies in the first of these folders from Java 9 on.
  for (const auto* place : {"$JAVA_HOME/lib/server", "$JAVA_HOME/jre/lib/amd64/server"}) {
    const auto folder = expand(place, node);
    if (!folder || !is_folder(*folder)) continue;
    const auto before = expand("$LD_LIBRARY_PATH", node).value_or("");
    variables["LD_LIBRARY_PATH"] = before.empty() ? *folder : before + ":" + *folder;
  }
  return variables;
}

}  // namespace muster::yarn
