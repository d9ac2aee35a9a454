#include "bundle/manifest.hpp"

#include <unordered_set>

#include "base/stored_format.hpp"
#include "bundle/pack.hpp"

namespace muster {
namespace {

constexpr StoredFormat manifest_format{"manifest", 1};

bool has_plain_name(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return !name.empty() && name != "." && name != ".." && !name.contains('\0') && !path.starts_with('/');
}

bool is_consistent(const stored::Entry& entry) {
  return stored::Entry::Kind_IsValid(entry.kind()) && entry.mode() <= 0777 &&
         entry.chunks().size() == chunk_count(entry.size()) * sizeof(Digest);
}

}  // namespace

std::string encode_manifest(const stored::Manifest& manifest) { return manifest_format.encode(manifest); }

std::string tree_hash(const stored::Manifest& manifest) { return to_hex(bytes_of(sha256(manifest.tree()))); }

std::string_view parent_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

Result<> check_tree(const stored::Tree& tree) {
  std::unordered_set<std::string_view> folders{""};
  std::string_view previous;
  for (const auto& entry : tree.entries()) {
    const std::string_view path = entry.path();
    if (!has_plain_name(path)) return fail(fmt("`{}` is not a path inside the tree", path));
    if (parent_of(path) != parent_of(previous) && !folders.contains(parent_of(path))) {
      return fail(fmt("`{}` is not a path inside the tree, where `{}` is not a folder", path, parent_of(path)));
    }
    if (path <= previous || !is_consistent(entry)) return fail(fmt("the entry for `{}` is malformed", path));
    if (entry.kind() == stored::Entry::FOLDER) folders.insert(path);
    previous = path;
  }
  return {};
}

Result<Manifest> Manifest::check(stored::Manifest message) {
  Manifest manifest;
  if (!manifest.tree_.ParseFromString(message.tree())) return fail("the list of files is malformed");
  TRY(check_tree(manifest.tree_));
  size_t chunks = 0;
  for (const auto& entry : manifest.tree_.entries()) {
    manifest.first_chunks_.push_back(std::exchange(chunks, chunks + chunk_count(entry.size())));
  }
  const auto is_listed = [&](uint32_t pack) { return std::cmp_less(pack, message.packs_size()); };
  if (std::cmp_not_equal(chunks, message.chunk_packs_size()) ||
      !std::ranges::all_of(message.chunk_packs(), is_listed)) {
    return fail("the list of packs is malformed");
  }
  manifest.message_ = std::move(message);
  return manifest;
}

Result<Manifest> Manifest::load(const BundleRef& bundle, Store& store) {
  const std::string& name = bundle.manifest();
  auto message = manifest_format.decode<stored::Manifest>(TRY(store.get_all(name)), name);
  if (!message && !message.error().hint.empty()) return Failure(message.error());  // A newer format.
  if (!message || tree_hash(*message) != bundle.tree()) return damaged_blob(name, store);
  auto manifest = check(*std::move(message));
  if (!manifest) return fail_while(fmt("refusing {} in {}", name, store.location()), manifest.error());
  return manifest;
}

}  // namespace muster
