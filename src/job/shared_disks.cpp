#include "job/shared_disks.hpp"

#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "base/real_path.hpp"

namespace muster {
namespace {

// As statfs gives them. FUSE is left out, as it is as often one user's own mount.
constexpr auto network_types = std::to_array<uint32_t>({
    0x00006969,  // NFS
    0x0bd00bd0,  // Lustre
    0x47504653,  // GPFS
    0x19830326,  // BeeGFS
    0x00c36400,  // CephFS
    0xaad7aaea,  // PanFS
    0xff534d42,  // CIFS
    0xfe534d42,  // SMB 2
});

bool is_on_network(const Path& path) {
  struct statfs disk{};
  return ::statfs(path.c_str(), &disk) == 0 && std::ranges::contains(network_types, static_cast<uint32_t>(disk.f_type));
}

}  // namespace

SharedDisks::SharedDisks(const Job& job, bool network) : network_(network) {
  for (const auto& folder : job.shared_folders()) folders_.push_back(real_path(folder).value_or(folder));
}

bool SharedDisks::holds(const Path& path) const {
  const auto real = real_path(path);
  if (!real) return false;
  return std::ranges::any_of(folders_, [&](const Path& folder) { return is_within(*real, folder); }) ||
         (network_ && is_on_network(*real));
}

}  // namespace muster
