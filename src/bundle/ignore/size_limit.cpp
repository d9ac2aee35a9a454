#include "bundle/ignore/size_limit.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"

namespace muster {

void SizeLimit::count(const Item& item) {
  const std::string_view path = std::string_view(item.source).substr(folder_.size());
  for (Size* size : {&total_, &by_top_[std::string(path.substr(0, path.find('/')))]}) {
    size->bytes += item.kind == Item::Kind::file ? item.stat.size : 0;
    ++size->files;
  }
}

Result<> SizeLimit::check() const {
  if (total_.bytes <= max_bytes && !should_stop()) return {};
  std::vector<std::pair<std::string, Size>> tops(by_top_.begin(), by_top_.end());
  std::ranges::stable_sort(tops, std::greater(), [](const auto& top) {
    return std::max(top.second.bytes, top.second.files * (max_bytes / max_files));
  });
  std::vector<std::string> largest;
  for (const auto& [name, size] : tops | std::views::take(3)) {
    largest.push_back(
        fmt("{} ({}{})", name, format_size(size.bytes), size.files > 1 ? ", " + count_of(size.files, "file") : ""));
  }
  return fail(fmt("{} holds more than {}; the largest items{} are {}", folder_,
                  should_stop() ? count_of(max_files, "file") : format_size(max_bytes), should_stop() ? " so far" : "",
                  join(largest, ", ")));
}

}  // namespace muster
