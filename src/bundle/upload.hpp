#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/store.hpp"
#include "bundle/listing.hpp"
#include "bundle/reference.pb.h"

namespace muster {

// Puts trees into a store in two steps, so that nodes can fetch while packs are still on their way.
class Upload {
 public:
  struct Options {
    std::string area;  // The store's folder for manifests and packs. Chunks are shared within it.
    Path cache;        // For the stat cache and pack indexes. Empty for none.
    std::stop_token stop;
  };

  // Both count uncompressed bytes.
  struct Progress {
    uint64_t done = 0;
    uint64_t total = 0;
  };

  // Hashes what the stat cache does not know, shares the missing chunks out among new packs, and stores the manifests.
  static Result<Upload> plan(std::vector<Listing> listings, Store& store, const Options& options);

  Upload(Upload&&) noexcept;
  ~Upload();

  // One for each listing, in order.
  const std::vector<BundleRef>& bundles() const;

  // The store's names for all that the bundles need, and for the packs among them that `send` has yet to put there.
  std::vector<std::string> blobs() const;
  std::vector<std::string> missing_packs() const;

  // Compresses and stores the missing packs. `landed` is called after each, from any thread but one at a time.
  Result<> send(const std::function<void(const std::string& pack, Progress)>& landed);

  // What `send` has to do.
  uint64_t missing_bytes() const;

 private:
  struct State;
  explicit Upload(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace muster
