#include <rapidcheck/gtest.h>

#include "coordinator/archivist.hpp"
#include "support/support.hpp"

namespace muster::testing {
namespace {

// Lines of up to 1.5M, so that they fill stretches and overflow them.
RC_GTEST_PROP(LogProperty, AReaderOfStagingGetsEveryLineOnceWhileTheLogGrows, ()) {
  const TemporaryFolder folder;
  FolderStore store(folder / "staging");
  const JobFiles files(store, "job");
  Spool spool(must(Spool::unnamed_file(folder.path())));
  Archivist archivist(spool, files);
  std::vector<size_t> written;
  std::vector<size_t> read;
  uint64_t offset = 0;
  const auto catch_up = [&] {
    must(archivist.catch_up());
    must(files.read_log(offset, [&](const LogStretch& stretch) {
      offset += stretch.frames().size();
      for_each_line(stretch.frames(), [&](const Log::Line& line) { read.push_back(line.text().size()); });
    }));
  };
  for (int count = *rc::gen::inRange(0, 6); count > 0; --count) {
    Log log;
    written.push_back(*rc::gen::element<size_t>(0, 10, 400'000, 1'500'000) + count);
    log.add_lines()->set_text(std::string(written.back(), 'x'));
    must(spool.append(log));
    if (*rc::gen::arbitrary<bool>()) catch_up();
  }
  catch_up();
  RC_ASSERT(read == written);
}

}  // namespace
}  // namespace muster::testing
