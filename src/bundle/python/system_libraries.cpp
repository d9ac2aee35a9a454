#include "bundle/python/system_libraries.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"

namespace muster {
namespace {

// Names to paths. Before glibc 2.32 a table in an older format came first.
std::multimap<std::string, std::string> read_loader_cache() {
  struct Header {
    std::array<char, 20> magic;
    uint32_t count;
    std::array<char, 24> unused;
  };
  struct Entry {
    uint32_t flags, name, path, unused;
    uint64_t processor_features;
  };
  const std::string file = read_file("/etc/ld.so.cache").value_or("");
  const std::string_view table =
      std::string_view(file).substr(std::min(file.find("glibc-ld.so.cache1.1"), file.size()));
  if (table.size() < sizeof(Header)) return {};
  Header header;
  std::memcpy(&header, table.data(), sizeof header);

  std::multimap<std::string, std::string> paths;
  for (size_t i = 0; i < std::min<size_t>(header.count, (table.size() - sizeof header) / sizeof(Entry)); ++i) {
    Entry entry;
    std::memcpy(&entry, &table[sizeof header + i * sizeof entry], sizeof entry);
    // A build for this processor's features might not run on another node's.
    if (entry.processor_features == 0 && entry.name < table.size() && entry.path < table.size()) {
      paths.emplace(&table[entry.name], &table[entry.path]);
    }
  }
  return paths;
}

}  // namespace

SystemLibraries::SystemLibraries(uint16_t machine, std::string_view ld_library_path)
    : machine_(machine), first_folders_(split(ld_library_path, ':')), cached_(read_loader_cache()) {}

std::optional<FoundLibrary> SystemLibraries::find(const std::string& name) const {
  std::vector<Path> candidates;
  for (const Path folder : first_folders_) {
    if (folder.is_absolute()) candidates.push_back(folder / name);
  }
  for (auto [entry, end] = cached_.equal_range(name); entry != end; ++entry) candidates.emplace_back(entry->second);
  for (const Path root : {"/", "/usr"}) {
    for (const auto* folder : {"lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64", "lib"}) {
      candidates.push_back(root / folder / name);
    }
  }
  for (const Path& path : candidates) {
    if (auto elf = read_elf(path); elf && elf->machine == machine_) return FoundLibrary{path, *std::move(elf)};
  }
  return std::nullopt;
}

uint32_t SystemLibraries::glibc() const {
  const auto libc = find("libc.so.6");
  return libc ? newest_glibc(libc->elf.defined_versions) : 0;
}

bool must_be_the_nodes_own(std::string_view library) {
  static constexpr auto starts = std::to_array<std::string_view>(
      {"ld-linux",    "ld-musl",       "libc.so",         "libc.musl",          "libm.so",      "libmvec.so",
       "libdl.so",    "libpthread.so", "librt.so",        "libutil.so",         "libresolv.so", "libanl.so",
       "libnsl.so.1", "libnss_",       "libthread_db.so", "libBrokenLocale.so", "libcuda.so",   "libcudadebugger.so",
       "libnvidia-",  "libnvcuvid.so", "libnvoptix.so"});
  return std::ranges::any_of(starts, [&](std::string_view start) { return library.starts_with(start); }) ||
         library.contains("_nvidia.so");
}

}  // namespace muster
