#include "bundle/relocation.hpp"

#include <fcntl.h>

#include <cctype>
#include <climits>
#include <cstring>

#include "bundle/chunk.hpp"

namespace muster {
namespace {

constexpr size_t npos = std::string_view::npos;

// A file is read in windows that overlap by enough to judge a prefix by its surroundings.
constexpr size_t look_behind = 32;
constexpr size_t look_ahead = 4 * size_t{PATH_MAX};

// Kernels before 5.1 cut a script's first line here.
constexpr size_t shebang_limit = 127;

// The node's own shell, even where /bin is a prefix as the home of a venv's Python.
constexpr std::string_view shell_line = "#!/bin/sh\n";

size_t find_bytes(std::string_view data, std::string_view needle, size_t from) {
  const void* found = ::memmem(data.data() + from, data.size() - from, needle.data(), needle.size());
  return found == nullptr ? npos : static_cast<const char*>(found) - data.data();
}

bool is_name_byte(unsigned char byte) {
  return std::isalnum(byte) != 0 || byte >= 0x80 || std::string_view("_-.+~@").contains(static_cast<char>(byte));
}

// A closing bracket ends a variable, as in ${ROOT}/a.
bool continues_path(char byte) { return is_name_byte(byte) || byte == '/' || byte == '}' || byte == ')'; }

bool path_may_start_after(std::string_view before) {
  if (before.empty() || !continues_path(before.back()) || before.ends_with("file://")) return true;
  // An option may have its path attached, as in -I/a/include.
  const size_t dash = before.find_last_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return dash != npos && before[dash] == '-' && (dash == 0 || !continues_path(before[dash - 1]));
}

Result<bool> holds_nul(int fd, std::span<char> buffer, std::string_view name) {
  for (uint64_t offset = 0;; offset += buffer.size()) {
    const std::string_view data(buffer.data(), TRY(read_at(fd, buffer, offset, name)));
    if (data.contains('\0')) return true;
    if (data.size() < buffer.size()) return false;
  }
}

// The part of a file in memory, of which the bytes from `next` to `limit` are to be copied.
struct Window {
  std::string_view data;
  size_t next;
  size_t limit;
  std::string out;

  void copy_to(size_t end) {
    if (end > next) out.append(data.substr(next, end - next));
    next = std::max(next, end);
  }
  void insert_at(size_t place, std::string_view text) {
    copy_to(place);
    out.append(text);
  }
};

void relocate_text(Window& window, std::span<const size_t> places, std::string_view root) {
  for (const size_t place : places) {
    if (place >= window.next && place < window.limit) window.insert_at(place, root);
  }
}

void relocate_strings(Window& window, std::span<const size_t> places, std::string_view root) {
  while (!places.empty() && places.front() < window.limit) {
    const size_t end = window.data.find('\0', places.front());
    if (end == npos) return;
    const auto in_string = places.first(std::ranges::lower_bound(places, end) - places.begin());
    places = places.subspan(in_string.size());

    const size_t growth = in_string.size() * root.size();
    const std::string_view padding = window.data.substr(end, growth + 1);
    if (in_string.front() < window.next || padding.size() <= growth || padding.find_first_not_of('\0') != npos)
      continue;
    for (const size_t place : in_string) window.insert_at(place, root);
    window.copy_to(end);
    window.next += growth;
  }
}

// Where the kernel could not follow the new first line, the interpreter is found on PATH, which starts with the
// environment's own programs.
void mend_shebang(std::string& script, std::string_view root) {
  const size_t start = script.find_first_not_of(' ', 2);
  if (!script.starts_with("#!") || start == npos || script.compare(start, root.size(), root) != 0) return;
  const size_t end = std::min(script.find('\n'), script.size());
  if (end <= shebang_limit && !root.contains(' ')) return;
  const std::string_view command = std::string_view(script).substr(0, end).substr(start + root.size());
  const size_t space = command.find(' ');
  const std::string_view name_and_arguments = command.substr(command.rfind('/', space) + 1);
  script.replace(0, end, fmt("#!/usr/bin/env {}{}", space == npos ? "" : "-S ", name_and_arguments));
}

}  // namespace

Prefixes::Prefixes(const std::vector<std::string>& paths) {
  for (std::string path : paths) {
    while (path.ends_with('/')) path.pop_back();
    if (path.starts_with('/')) paths_.push_back(std::move(path));
  }
}

size_t Prefixes::longest() const {
  return paths_.empty() ? 0 : std::ranges::max_element(paths_, {}, &std::string::size)->size();
}

bool Prefixes::start(std::string_view path) const {
  return std::ranges::any_of(paths_, [&](const std::string& prefix) {
    return path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/');
  });
}

bool Prefixes::occur_in(std::string_view data) const {
  return std::ranges::any_of(paths_, [&](const std::string& prefix) { return find_bytes(data, prefix, 0) != npos; });
}

std::vector<size_t> Prefixes::find_in(std::string_view data) const {
  std::vector<size_t> places;
  for (const std::string& prefix : paths_) {
    for (size_t place = find_bytes(data, prefix, 0); place != npos; place = find_bytes(data, prefix, place + 1)) {
      const size_t end = place + prefix.size();
      const size_t behind = std::min(place, look_behind);
      if ((end == data.size() || !is_name_byte(data[end])) &&
          path_may_start_after(data.substr(place - behind, behind))) {
        places.push_back(place);
      }
    }
  }
  std::ranges::sort(places);
  places.erase(std::ranges::unique(places).begin(), places.end());
  return places;
}

Result<uint64_t> Relocation::copy(const Path& original, int out, std::string_view out_name) const {
  const Fd file = TRY(open_file(original, O_RDONLY));
  const Buffer buffer(chunk_size);
  const bool binary = TRY(holds_nul(file.get(), buffer.span(), original.native()));
  uint64_t written = 0;
  for (uint64_t offset = 0;;) {
    const size_t behind = std::min<uint64_t>(offset, look_behind);
    const size_t size = TRY(read_at(file.get(), buffer.span(), offset - behind, original.native()));
    const bool last = size < chunk_size;
    Window window{.data = {buffer.span().data(), size}, .next = behind, .limit = last ? size : size - look_ahead};
    if (offset == 0 && window.data.starts_with(shell_line)) window.copy_to(shell_line.size());
    (binary ? relocate_strings : relocate_text)(window, prefixes.find_in(window.data), root);
    window.copy_to(window.limit);
    if (offset == 0 && !binary) mend_shebang(window.out, root);
    TRY(write_all(out, window.out, out_name));
    written += window.out.size();
    if (last) return written;
    offset += window.next - behind;
  }
}

}  // namespace muster
