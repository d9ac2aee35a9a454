#include "bundle/fetch.hpp"

#include <mutex>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/parallel.hpp"
#include "bundle/disk_entry.hpp"
#include "bundle/pack.hpp"

namespace muster {
namespace {

// Some packs are unpacked while others are on their way. This bounds the memory, on any number of cores.
constexpr unsigned packs_at_once = 4;

// Reading this much that is not needed takes less time than another round trip to the store.
constexpr uint64_t cheap_gap = 2 * mebibyte;

struct Destination {
  size_t file;
  size_t chunk;
};

struct PackNeeds {
  std::unordered_map<ChunkId, std::vector<Destination>> chunks;
  uint64_t bytes = 0;
};

// A needed chunk, and where it lies in its pack.
struct Piece {
  uint64_t start;
  uint64_t end;
  std::span<const Destination> destinations;
};

class Fetch {
 public:
  Fetch(const Manifest& manifest, std::span<const WantedFile> files, const Supply& supply)
      : manifest_(manifest), files_(files), supply_(supply), chunks_left_(files.size()) {}

  Result<> run() {
    std::vector<PackNeeds> needs(manifest_.message().packs_size());
    for (size_t file = 0; file < files_.size(); ++file) {
      const auto& entry = entry_of(file);
      chunks_left_[file] = chunk_count(entry.size());
      if (entry.size() == 0) TRY(write_chunk({file, 0}, {}));
      for (size_t chunk = 0; chunk < chunk_count(entry.size()); ++chunk) {
        PackNeeds& pack = needs[manifest_.pack_of(files_[file].entry, chunk)];
        auto& destinations = pack.chunks[chunk_id(entry.chunks(), chunk)];
        if (destinations.empty()) pack.bytes += chunk_length(entry.size(), chunk);
        destinations.push_back({file, chunk});
      }
    }
    std::array<std::vector<Expander>, packs_at_once> expanders;
    return parallel_for(needs.size(), packs_at_once, [&](size_t pack, unsigned thread) -> Result<> {
      if (needs[pack].chunks.empty()) return {};
      expanders[thread].resize((chunk_threads() + packs_at_once - 1) / packs_at_once);
      return fetch_pack(manifest_.message().packs(static_cast<int>(pack)), needs[pack], expanders[thread]);
    });
  }

 private:
  const stored::Entry& entry_of(size_t file) const { return manifest_[files_[file].entry]; }

  Failure failed_for(const Destination& destination, Error error) const {
    return fail_while(fmt("cannot get {}", entry_of(destination.file).path()), std::move(error));
  }

  Result<std::string> read(const std::string& pack, std::optional<Store::Range> range, const Destination& need) const {
    TRY(check_stop(supply_.stop));
    auto data = supply_.store->get(pack, range);
    if (!data) return failed_for(need, data.error());
    return data;
  }

  Result<> fetch_pack(const stored::Manifest::Pack& pack, const PackNeeds& needs, std::span<Expander> expanders) {
    TRY(check_stop(supply_.stop));
    if (supply_.await_pack) TRY(supply_.await_pack(pack.name()));
    const Destination& any = needs.chunks.begin()->second.front();
    const bool whole = pack.bytes() <= needs.bytes + cheap_gap;
    const std::string front =
        TRY(read(pack.name(), whole ? std::nullopt : std::optional(Store::Range{0, pack_head_limit}), any));
    const auto pieces = find_pieces(front, pack.name(), needs);
    if (!pieces) return failed_for(any, pieces.error());
    if (whole) return unpack(*pieces, front, 0, pack.name(), expanders);

    for (std::span<const Piece> rest = *pieces; !rest.empty();) {
      size_t count = 1;
      while (count < rest.size() && rest[count].start - rest[count - 1].end <= cheap_gap) ++count;
      const Store::Range range{rest.front().start, rest[count - 1].end - rest.front().start};
      const std::string data = TRY(read(pack.name(), range, rest.front().destinations.front()));
      TRY(unpack(rest.first(count), data, range.offset, pack.name(), expanders));
      rest = rest.subspan(count);
    }
    return {};
  }

  Result<std::vector<Piece>> find_pieces(std::string_view front, const std::string& pack,
                                         const PackNeeds& needs) const {
    const PackHead head = TRY(decode_pack_head(front, pack, *supply_.store));
    auto unfound = needs.chunks | std::views::keys | std::ranges::to<std::unordered_set>();
    std::vector<Piece> pieces;
    for (size_t place = 0; place + 1 < head.offsets.size(); ++place) {
      const ChunkId id = chunk_id(head.index.chunks(), place);
      if (unfound.erase(id) != 0) pieces.push_back({head.offsets[place], head.offsets[place + 1], needs.chunks.at(id)});
    }
    if (!unfound.empty()) return damaged_blob(pack, *supply_.store);
    return pieces;
  }

  // `data` is the part of the pack from `offset` on.
  Result<> unpack(std::span<const Piece> pieces, std::string_view data, uint64_t offset, const std::string& pack,
                  std::span<Expander> expanders) {
    return parallel_for(pieces.size(), expanders.size(), [&](size_t index, unsigned thread) -> Result<> {
      const Piece& piece = pieces[index];
      const Destination& first = piece.destinations.front();
      const auto& entry = entry_of(first.file);
      const auto stored = data.substr(std::min<uint64_t>(piece.start - offset, data.size()), piece.end - piece.start);
      const auto chunk = expanders[thread].expand(stored, chunk_length(entry.size(), first.chunk),
                                                  chunk_id(entry.chunks(), first.chunk));
      if (!chunk) return failed_for(first, damaged_blob(pack, *supply_.store).error());
      for (const Destination& destination : piece.destinations) {
        TRY(check_stop(supply_.stop));
        TRY(write_chunk(destination, *chunk));
      }
      return {};
    });
  }

  // A file is opened for each chunk, which costs little beside the chunk and holds no descriptors.
  Result<> write_chunk(const Destination& destination, std::string_view data) {
    const WantedFile& wanted = files_[destination.file];
    const std::scoped_lock turn(writing_[destination.file % writing_.size()]);
    const auto file = TRY(DraftFile::open(wanted.path));
    TRY(file.write_at(destination.chunk * chunk_size, data));
    if (!data.empty() && --chunks_left_[destination.file] > 0) return {};
    return file.finish(wanted.mode, entry_of(destination.file).modified_ns());
  }

  const Manifest& manifest_;
  std::span<const WantedFile> files_;
  const Supply& supply_;
  std::vector<size_t> chunks_left_;

  // One thread writes to a file at a time. The kernel sees to that too, but its waiters spin, and these sleep.
  std::array<std::mutex, 251> writing_;
};

}  // namespace

Result<> fetch_files(const Manifest& manifest, std::span<const WantedFile> files, const Supply& supply) {
  return Fetch(manifest, files, supply).run();
}

}  // namespace muster
