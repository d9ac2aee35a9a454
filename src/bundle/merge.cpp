#include "bundle/merge.hpp"

#include <climits>
#include <cstdio>
#include <map>
#include <unordered_set>

#include "bundle/disk_entry.hpp"
#include "bundle/fetch.hpp"

namespace muster {
namespace {

struct Origin {
  size_t contribution;
  size_t place;
  const stored::Entry* entry;
};

struct Layout {
  std::map<std::string, Origin> paths;  // A folder comes before what is in it.
  std::vector<std::string> set_aside;
};

bool are_alike(const stored::Entry& one, const stored::Entry& other) {
  return one.kind() == other.kind() && one.chunks() == other.chunks() && one.target() == other.target();
}

// The name is shortened where the suffix would take it past what a disk allows.
std::string with_suffix(const std::string& path, std::string_view suffix) {
  const size_t name_start = path.rfind('/') + 1;
  return path.substr(0, name_start + NAME_MAX - std::min<size_t>(suffix.size(), NAME_MAX)).append(suffix);
}

Layout lay_out(std::span<const Contribution> contributions, const std::vector<Manifest>& manifests) {
  std::unordered_set<std::string_view> own_names;
  for (const Manifest& manifest : manifests) {
    for (size_t place = 0; place < manifest.size(); ++place) own_names.insert(manifest[place].path());
  }
  Layout layout;
  for (size_t number = 0; number < manifests.size(); ++number) {
    std::string task = contributions[number].task;
    std::ranges::replace(task, '/', '-');
    std::map<std::string_view, std::string> folders{{"", ""}};  // Where this task's folders went, with a slash.
    for (size_t place = 0; place < manifests[number].size(); ++place) {
      const auto& entry = manifests[number][place];
      const std::string wanted = folders[parent_of(entry.path())] + entry.path().substr(entry.path().rfind('/') + 1);
      std::string path = wanted;
      if (const auto held = layout.paths.find(path);
          held != layout.paths.end() && !are_alike(*held->second.entry, entry)) {
        for (int attempt = 1; layout.paths.contains(path) || own_names.contains(path); ++attempt) {
          path = with_suffix(wanted, attempt == 1 ? "." + task : fmt(".{}.{}", task, attempt));
        }
        layout.set_aside.push_back(path);
      }
      layout.paths.try_emplace(path, number, place, &entry);
      if (entry.kind() == stored::Entry::FOLDER) folders[entry.path()] = path + "/";
    }
  }
  return layout;
}

bool is_in_place(const stored::Entry& entry, const std::string& path) {
  if (entry.kind() == stored::Entry::FILE) return has_contents_of(entry, path);
  if (entry.kind() == stored::Entry::LINK) return is_link_to(entry.target(), path);
  const auto status = status_of(path);
  return status && S_ISDIR(status->st_mode);
}

Result<> move(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) return fail_errno("move a file to", to);
  return {};
}

Result<> clear_the_way(const Path& folder, const std::string& path, const Layout& layout) {
  if (!status_of(folder / path)) return {};
  for (int number = 1;; ++number) {
    const std::string aside = with_suffix(path, fmt(".before-{}", number));
    if (!layout.paths.contains(aside) && !status_of(folder / aside)) return move(folder / path, folder / aside);
  }
}

// All files are fetched into `drafts` first, so a failure leaves the folder as it was.
Result<> write_layout(const Layout& layout, const std::vector<Manifest>& manifests, Store& store, const Path& folder,
                      const Path& drafts) {
  std::vector<std::pair<std::string_view, const stored::Entry*>> missing;
  std::unordered_set<std::string_view> missing_folders;
  std::vector<std::vector<WantedFile>> wanted(manifests.size());
  const auto draft_of = [&](size_t number) { return drafts / std::to_string(number); };
  for (const auto& [path, origin] : layout.paths) {
    const auto& entry = *origin.entry;
    if (!missing_folders.contains(parent_of(path)) && is_in_place(entry, folder / path)) continue;
    if (entry.kind() == stored::Entry::FOLDER) missing_folders.insert(path);
    if (entry.kind() == stored::Entry::FILE) {
      wanted[origin.contribution].push_back({origin.place, draft_of(missing.size()), writable_mode(entry)});
    }
    missing.emplace_back(path, &entry);
  }
  if (missing.empty()) return {};

  TRY(make_folders(drafts));
  for (size_t number = 0; number < manifests.size(); ++number) {
    TRY(fetch_files(manifests[number], wanted[number], {.store = &store}));
  }
  for (size_t number = 0; number < missing.size(); ++number) {
    const auto& [path, entry] = missing[number];
    if (is_in_place(*entry, folder / path)) continue;  // Another merge got there first.
    TRY(clear_the_way(folder, std::string(path), layout));
    if (entry->kind() == stored::Entry::FOLDER) TRY(make_folder(*entry, folder / path));
    if (entry->kind() == stored::Entry::LINK) TRY(make_link(entry->target(), folder / path));
    if (entry->kind() == stored::Entry::FILE) TRY(move(draft_of(number), folder / path));
  }
  return {};
}

}  // namespace

Result<Merged> merge_results(std::span<const Contribution> contributions, Store& store, const Path& folder) {
  std::vector<Manifest> manifests;
  for (const auto& contribution : contributions) manifests.push_back(TRY(Manifest::load(contribution.bundle, store)));
  Layout layout = lay_out(contributions, manifests);

  TRY(make_folders(folder, 0777));
  const Path drafts = temporary_name(folder / "");
  auto written = write_layout(layout, manifests, store, folder, drafts);
  auto removed = remove_tree(drafts);
  TRY(written);
  TRY(removed);

  Merged merged{.set_aside = std::move(layout.set_aside)};
  for (const auto& [path, origin] : layout.paths) {
    if (origin.entry->kind() != stored::Entry::FOLDER) ++merged.files;
    merged.bytes += origin.entry->size();
  }
  return merged;
}

}  // namespace muster
