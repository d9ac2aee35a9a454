#include "bundle/python/metadata.hpp"

#include <boost/json.hpp>

namespace muster {
namespace {

namespace json = boost::json;

json::value read_json(const Path& file, std::string_view pointer) {
  json::error_code error;
  const json::value document = json::parse(read_file(file).value_or(""), error);
  const json::value* found = document.find_pointer(pointer, error);
  return found != nullptr ? *found : json::value();
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char code = text[i];
    if (code == '%' && i + 2 < text.size())
      i = std::from_chars(&text[i + 1], &text[i + 1] + 2, code, 16).ptr - &text[1];
    decoded += static_cast<char>(code);
  }
  return decoded;
}

void add_variables(const json::value& object, Variables& variables) {
  if (!object.is_object()) return;
  for (const auto& [name, value] : object.get_object()) {
    if (value.is_string()) variables[name] = value.get_string();
    if (value == "***unset***") variables.erase(name);
  }
}

}  // namespace

bool is_venv(const Path& prefix) { return is_file(prefix / "pyvenv.cfg"); }
bool is_conda_prefix(const Path& prefix) { return is_folder(prefix / "conda-meta"); }

std::optional<Path> editable_project(const Path& dist_info) {
  constexpr std::string_view scheme = "file://";
  const Path file = dist_info / "direct_url.json";
  if (read_json(file, "/dir_info/editable") != true) return std::nullopt;
  const json::value url = read_json(file, "/url");
  if (!url.is_string() || !url.get_string().starts_with(scheme)) return std::nullopt;
  return percent_decoded(url.get_string().subview(scheme.size()));
}

std::vector<Path> files_outside_site(const Path& dist_info) {
  const std::string record = read_file(dist_info / "RECORD").value_or("");
  std::vector<Path> files;
  // Each line is a path, a hash and a size, as CSV.
  for (size_t start = 0, end = 0; start < record.size(); start = end + 1) {
    end = std::min(record.find('\n', start), record.size());
    std::string_view line = std::string_view(record).substr(start, end - start);
    const bool quoted = line.starts_with('"');
    line.remove_prefix(quoted ? 1 : 0);
    if (!line.starts_with("../")) continue;
    files.push_back((dist_info.parent_path() / line.substr(0, line.find(quoted ? '"' : ','))).lexically_normal());
  }
  return files;
}

Variables conda_variables(const Path& prefix) {
  Variables variables;
  const Path folder = prefix / "etc/conda/env_vars.d";
  for (const auto& name : list_folder(folder).value_or(std::vector<std::string>())) {
    add_variables(read_json(folder / name, ""), variables);
  }
  add_variables(read_json(prefix / "conda-meta/state", "/env_vars"), variables);
  return variables;
}

}  // namespace muster
