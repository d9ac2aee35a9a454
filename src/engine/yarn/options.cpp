#include "engine/yarn/options.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "job/settings.hpp"

namespace muster::yarn {
namespace {

std::string default_name(const Job& job) {
  const auto program = std::ranges::find_if(job.command(), [](const std::string& word) { return word != "-m"; });
  return fmt("muster {} {}", job.id(), program == job.command().end() ? "" : Path(*program).filename().native());
}

Result<> set_option(Options& options, const std::string& key, const std::string& value, const Path& folder) {
  if (key == "label") {
    options.label = value;
  } else if (key == "am-label") {
    options.master_label = value;
  } else if (key == "am-memory") {
    options.master_memory = TRY(parse_size(value));
  } else if (key == "priority") {
    options.priority = parse_number<int32_t>(value);
    if (!options.priority) return fail(fmt("`{}` is not a whole number", value), "A higher number is served sooner.");
  } else if (key == "name") {
    options.name = value;
  } else if (key == "tags") {
    std::ranges::move(split(value, ','), std::back_inserter(options.tags));
  } else if (key == "dynamic-queue") {
    if (options.queue_must_exist) return fail("it cannot be combined with --queue", "Give one of the two.");
    options.queue = value;
  } else if (key == "keytab") {
    options.login.set_keytab(Setting{.folder = folder}.as_path(value));
  } else if (key == "principal") {
    options.login.set_principal(value);
  } else if (key == "ca") {
    options.authorities = Setting{.folder = folder}.as_path(value);
  } else if (key == "file-systems") {
    options.file_systems = split(value, ',');
    if (!std::ranges::all_of(options.file_systems, [](const auto& url) { return url.starts_with("hdfs://"); })) {
      return fail(fmt("`{}` is not a list of HDFS URLs", value), "Write hdfs://NAMENODE,hdfs://NAMENODE.");
    }
  } else {
    const std::vector<std::string> keys{"am-label", "am-memory", "ca",        "dynamic-queue", "file-systems", "keytab",
                                        "label",    "name",      "principal", "priority",      "tags"};
    return fail("YARN has no such option", suggest(key, keys));
  }
  return {};
}

Result<> check_tags(const std::vector<std::string>& tags) {
  constexpr size_t longest_tag = 100;
  for (const std::string& tag : tags) {
    if (tag.size() > longest_tag ||
        !std::ranges::all_of(tag, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
      return fail_usage(fmt("`{}` cannot be a YARN application tag", tag),
                        fmt("Use at most {} ASCII characters.", longest_tag));
    }
  }
  return {};
}

}  // namespace

Result<Options> parse_options(const Job& job) {
  Options options{.queue_must_exist = !job.queue().empty(), .name = default_name(job)};
  if (!job.queue().empty()) options.queue = job.queue();
  if (!job.account().empty()) options.tags.push_back(job.account());
  for (const auto& [key, value] : job.engine_options()) {
    if (const auto set = set_option(options, key, value, job.folder()); !set) {
      return fail_usage(fmt("engine option `{}`: {}", key, set.error().message), set.error().hint);
    }
  }
  TRY(check_tags(options.tags));
  return options;
}

}  // namespace muster::yarn
