#include "engine/ssh/binary.hpp"

#include <map>
#include <mutex>

#include "base/architecture.hpp"
#include "base/crypto.hpp"
#include "base/own_binary.hpp"
#include "bundle/python/elf.hpp"

namespace muster::ssh {
namespace {

// A binary for another architecture cannot be run to ask, so each carries these bytes.
[[gnu::used, gnu::retain]] constexpr char version_stamp[] = "\nThis is Muster " MUSTER_VERSION "\n";

}  // namespace

Result<Binary> find_binary(const std::string& host, const std::string& system, const std::string& machine,
                           const Path& folder) {
  const Architecture* architecture = find_architecture(machine);
  if (system != "Linux" || architecture == nullptr) {
    return fail_usage(fmt("{} runs {} on {}, and Muster needs Linux on x86_64 or aarch64", host, system, machine),
                      "Leave that host out, or give it a 64-bit Linux.");
  }
  if (machine == own_architecture.name) return Binary{own_binary, TRY(own_binary_hash())};

  const Path path = folder / ("muster-" + machine);
  const auto refuse = [&](std::string_view problem) {
    return fail_usage(fmt("{} is {}, and {} {}", host, machine, path.native(), problem),
                      fmt("Put Muster " MUSTER_VERSION " for {0} there; in its source, `./dev build --arch {0}` makes "
                          "it. Or leave that host out.",
                          machine));
  };
  const auto contents = read_file(path);
  if (is_absent(contents)) return refuse("does not exist");
  if (!contents) return Failure(contents.error());
  if (read_elf(path).value_or(Elf{}).machine != architecture->machine) return refuse("is no program for " + machine);
  if (!contents->contains(version_stamp)) return refuse("is another version than this one");
  return Binary{path, to_hex(bytes_of(sha256(*contents)))};
}

Result<Binary> binary_for(const std::string& host, const std::string& system, const std::string& machine) {
  static std::mutex mutex;
  static std::map<std::string, Binary> found;
  const std::lock_guard lock(mutex);
  const std::string key = system + " " + machine;
  if (!found.contains(key)) {
    const Path folder = std::filesystem::read_symlink(own_binary).parent_path();
    found.emplace(key, TRY(find_binary(host, system, machine, folder)));
  }
  return found.at(key);
}

}  // namespace muster::ssh
