#pragma once

#include <span>
#include <string>

#include "bundle/manifest.hpp"
#include "bundle/tree.hpp"

namespace muster {

struct WantedFile {
  size_t entry;      // Its place in the manifest.
  std::string path;  // On this disk. Its folder exists, and it does not.
  mode_t mode;
};

// Makes the files from their chunks, each of which is fetched once and checked against its hash. Packs are read in the
// order of their upload. A file gets its time last, so one that has the entry's time is whole.
Result<> fetch_files(const Manifest& manifest, std::span<const WantedFile> files, const Supply& supply);

}  // namespace muster
