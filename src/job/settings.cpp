#include "job/settings.hpp"

#include <algorithm>
#include <set>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "job/settings_file.hpp"

namespace muster {

Failure Setting::refuse(std::string_view problem, std::string hint) const {
  return fail_usage(fmt("{}: {}", origin, problem), std::move(hint));
}

Path Setting::as_path(std::string_view part) const {
  const Path given = part.starts_with("~/") ? Path(variable("HOME").value_or("/")) / part.substr(2) : folder / part;
  const Path normal = given.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

Result<std::string> Setting::as_place(std::string_view part) const {
  if (!is_url(part)) return as_path(part).native();
  constexpr std::string_view scheme = "hdfs://";
  if (!to_lower(part).starts_with(scheme)) {
    return refuse(fmt("`{}` is a URL that Muster does not read", part),
                  "Give a path on a disk, or hdfs://NAMENODE/PATH.");
  }
  part.remove_prefix(scheme.size());
  return fmt("{}{}", scheme, part.substr(0, part.find_last_not_of('/') + 1));
}

void Settings::add(std::string_view name, Setting setting) { values_[std::string(name)].push_back(std::move(setting)); }

void Settings::add_all(const Settings& stronger) {
  for (const auto& [name, settings] : stronger.values_) values_[name].append_range(settings);
}

std::span<const Setting> Settings::all(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::span<const Setting>() : found->second;
}

const Setting* Settings::last(std::string_view name) const { return all(name).empty() ? nullptr : &all(name).back(); }

std::string Settings::text(std::string_view name, std::string_view fallback) const {
  const Setting* setting = last(name);
  return setting != nullptr ? setting->text : std::string(fallback);
}

std::vector<Path> settings_files(const std::vector<Path>& folders) {
  std::vector<Path> files{xdg_folder("XDG_CONFIG_HOME", ".config") / "muster/config.toml"};
  for (const Path& folder : folders) {
    if (Path file = (folder / "muster.toml").lexically_normal(); !std::ranges::contains(files, file)) {
      files.push_back(std::move(file));
    }
  }
  return files;
}

Result<Settings> load_settings(std::span<const Path> files, const Settings& flags,
                               std::span<const std::string> engines) {
  std::vector<SettingsFile> parsed;
  std::set<std::string> clusters(engines.begin(), engines.end());
  Setting cluster{"local", "--on"};
  for (const Path& file : files) {
    auto text = read_file(file);
    if (is_absent(text)) continue;
    const auto& contents = parsed.emplace_back(TRY(parse_settings_file(TRY(text), file)));
    for (const auto& named : contents.clusters) clusters.insert(named.first);
    if (const Setting* on = contents.top.last("on")) cluster = *on;
  }
  if (const Setting* on = flags.last("on")) cluster = *on;
  if (!clusters.contains(cluster.text) && clusters.contains(to_lower(cluster.text)))
    cluster.text = to_lower(cluster.text);
  if (!clusters.contains(cluster.text)) {
    return cluster.refuse(fmt("there is no cluster or engine `{}`", cluster.text),
                          suggest(cluster.text, std::vector(clusters.begin(), clusters.end())));
  }

  Settings settings;
  settings.add("engine", cluster);
  for (SettingsFile& file : parsed) {
    settings.add_all(file.top);
    settings.add_all(file.clusters[cluster.text]);
  }
  settings.add_all(flags);
  settings.add("on", cluster);
  Setting engine = *settings.last("engine");
  if (!std::ranges::contains(engines, to_lower(engine.text))) {
    return engine.refuse(fmt("`{}` is not an engine", engine.text),
                         fmt("Set `engine` in [clusters.{}] to one of: {}.", cluster.text, join(engines, ", ")));
  }
  engine.text = to_lower(engine.text);
  settings.add("engine", engine);
  return settings;
}

}  // namespace muster
