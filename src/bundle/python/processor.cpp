#include "bundle/python/processor.hpp"

#include <elf.h>

#include <algorithm>
#include <array>

#include "base/environment.hpp"

namespace muster {
namespace {

constexpr const char* avx = "avx";

// Their makers' wheels for x86-64 use it without asking.
constexpr auto built_with_avx =
    std::to_array<std::string_view>({"jaxlib", "tensorflow", "tensorflow_cpu", "tf_nightly", "tf_nightly_cpu"});

bool lacks_avx() {
#ifdef __x86_64__
  return !__builtin_cpu_supports("avx");
#else
  return true;
#endif
}

}  // namespace

void note_processor_features(const PythonFacts& facts, PythonLaunch& launch) {
  if (launch.machine() != EM_X86_64) return;
  for (const Path& site : facts.sites) {
    for (const auto& name : list_folder(site).value_or(std::vector<std::string>())) {
      const std::string package = name.substr(0, name.find('-'));
      if (!name.ends_with(".dist-info") || !std::ranges::contains(built_with_avx, package)) continue;
      // Whoever builds one for an old processor gets the plain tag linux_x86_64.
      if (!read_file(site / name / "WHEEL").value_or("").contains("-manylinux")) continue;
      std::string& needers = (*launch.mutable_processor_features())[avx];
      needers += (needers.empty() ? "" : " and ") + package;
    }
  }
}

Result<> check_processor(const PythonLaunch& launch) {
  const auto needers = launch.processor_features().find(avx);
  if (needers == launch.processor_features().end() || !lacks_avx()) return {};
  return fail(fmt("the processor of {} lacks AVX, which the environment needs for {}", host_name(), needers->second),
              "Leave that node out, or use an environment without those wheels. A virtual machine may only hide AVX: "
              "set its CPU type to `host`.");
}

}  // namespace muster
