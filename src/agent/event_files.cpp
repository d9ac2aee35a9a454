#include "agent/event_files.hpp"

#include <fcntl.h>

namespace muster {
namespace {

constexpr Duration shortest_pause = std::chrono::seconds(2);
constexpr int pauses_in_search = 20;  // A folder of a million files must not keep the agent busy.
constexpr size_t events_part_size = 256 * kibibyte;

}  // namespace

EventFiles::EventFiles(Loop& loop, Path folder, std::function<void(const Log&)> wrote)
    : loop_(loop),
      folder_(std::move(folder)),
      wrote_(std::move(wrote)),
      timer_(loop.after(shortest_pause, [this] { send_news(); })) {}

void EventFiles::send_news() {
  namespace fs = std::filesystem;
  const Duration start = steady_time();
  std::error_code error;
  fs::recursive_directory_iterator entry(folder_, fs::directory_options::skip_permission_denied, error);
  // What the tasks change meanwhile is found the next time.
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    const Path& path = entry->path();
    if (path.filename().native().contains("tfevents") && is_file(path)) std::ignore = send_rest_of(path, sent_[path]);
  }
  timer_ = loop_.after(std::max(shortest_pause, (steady_time() - start) * pauses_in_search), [this] { send_news(); });
}

Result<> EventFiles::send_rest_of(const Path& file, uint64_t& sent) {
  const Fd source = TRY(open_file(file, O_RDONLY));
  Log log;
  Log::Events& events = *log.add_events();
  events.set_path(file.lexically_relative(folder_));
  std::string& data = *events.mutable_data();
  do {
    data.resize(events_part_size);
    data.resize(TRY(read_at(source.get(), data, sent, file.native())));
    events.set_offset(std::exchange(sent, sent + data.size()));
    if (!data.empty()) wrote_(log);
  } while (data.size() == events_part_size);
  return {};
}

}  // namespace muster
