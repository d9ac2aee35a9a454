#include "bundle/tree.hpp"

#include "bundle/disk_entry.hpp"
#include "bundle/fetch.hpp"

namespace muster {

Result<> copy_bundle(const BundleRef& bundle, const Supply& supply, const Path& folder) {
  const Manifest manifest = TRY(Manifest::load(bundle, *supply.store));
  TRY(make_folders(folder));
  if (!TRY(list_folder(folder)).empty()) return fail(fmt("cannot unpack into {}: it is not empty", folder.native()));
  const Relocation relocation{Prefixes(manifest.prefixes()), (std::filesystem::absolute(folder) / "").parent_path()};
  const auto path_of = [&](const stored::Entry& entry) { return relocation.root + "/" + entry.path(); };

  std::vector<WantedFile> files;
  std::vector<size_t> links;
  for (size_t place = 0; place < manifest.size(); ++place) {
    const auto& entry = manifest[place];
    if (entry.kind() == stored::Entry::FOLDER) {
      TRY(make_folder(entry, path_of(entry)));
    } else if (entry.kind() == stored::Entry::LINK) {
      links.push_back(place);
    } else {
      const std::string path = entry.relocate() ? temporary_name(path_of(entry)).native() : path_of(entry);
      files.push_back({place, path, writable_mode(entry)});
    }
  }
  TRY(fetch_files(manifest, files, supply));
  for (const WantedFile& file : files) {
    const auto& entry = manifest[file.entry];
    if (!entry.relocate()) continue;
    TRY(make_relocated(entry, relocation, file.path, path_of(entry), file.mode));
    TRY(remove_tree(file.path));
  }
  for (const size_t place : links) TRY(make_link(link_target(manifest[place], relocation), path_of(manifest[place])));
  return {};
}

}  // namespace muster
