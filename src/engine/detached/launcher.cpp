#include "engine/detached/launcher.hpp"

#include <csignal>

#include "base/process_tree.hpp"
#include "base/text.hpp"
#include "engine/detached/process.hpp"

namespace muster {
namespace {

std::string_view without_note(std::string_view text) { return text.substr(0, text.find('/')); }

// Written as "PID.START@HOST:PORT", and then "/NOTE" if there is one.
struct Handle {
  pid_t process = 0;
  uint64_t started = 0;
  Address address;

  static Result<Handle> parse(std::string_view text) {
    const size_t dot = text.find('.');
    const size_t at = text.find('@');
    Handle handle{parse_number<pid_t>(text.substr(0, dot)).value_or(0),
                  parse_number<uint64_t>(text.substr(dot + 1, at - dot - 1)).value_or(0),
                  TRY(Address::parse(without_note(text).substr(at + 1)))};
    if (handle.address.host != host_name()) {
      return fail(Error::Kind::unreachable, fmt("the job was started on {}", handle.address.host),
                  "Run this command there.");
    }
    return handle;
  }

  bool is_alive() const {
    const auto facts = describe_process(process);
    return facts && facts->started == started && !facts->ended;
  }
};

// From what the coordinator printed as it ended.
Failure last_words(std::string_view said, const ExitStatus& status) {
  constexpr std::string_view error_mark = "error: ";
  constexpr std::string_view hint_mark = "\nhint: ";
  if (!said.starts_with(error_mark)) return fail(fmt("the coordinator {}: {}", status.describe(), said));
  said.remove_prefix(error_mark.size());
  const size_t hint = said.find(hint_mark);
  return fail(std::string(said.substr(0, hint)),
              std::string(hint == std::string_view::npos ? "" : said.substr(hint + hint_mark.size())));
}

}  // namespace

Result<std::string> DetachedLauncher::submit(const Job& job, std::string_view ticket, Store& /*staging*/) {
  Pipe pipe = TRY(make_pipe());
  const pid_t process = TRY(spawn_self("coordinator", job.engine(), ticket,
                                       {.output = pipe.write.get(), .errors = pipe.write.get(), .own_session = true}));
  pipe.write = {};
  const std::string said = TRY(read_to_end(pipe.read.get(), "the coordinator's output"));
  if (!parse_number<uint16_t>(without_note(said))) return last_words(trim(said), wait_for(process));
  return fmt("{}.{}@{}:{}", process, describe_process(process).value_or(ProcessFacts{}).started, host_name(), said);
}

Result<Whereabouts> DetachedLauncher::locate(const Job& /*job*/, const std::string& handle) {
  const Handle coordinator = TRY(Handle::parse(handle));
  if (!coordinator.is_alive()) {
    return Whereabouts{.state = Whereabouts::State::gone, .reason = "it was killed, or the machine restarted"};
  }
  return Whereabouts{.state = Whereabouts::State::running, .coordinator = {"127.0.0.1", coordinator.address.port}};
}

Result<> DetachedLauncher::cancel(const Job& /*job*/, const std::string& handle) {
  if (const Handle coordinator = TRY(Handle::parse(handle)); coordinator.is_alive()) {
    ::kill(coordinator.process, SIGKILL);
  }
  return {};
}

Result<> DetachedLauncher::stage_in_folder(Job& job) {
  if (is_url(job.staging_folder())) {
    return fail_usage(
        fmt("staging is `{}`, but the {} engine stages on this machine", job.staging_folder(), job.engine()),
        "Give a path on a disk, or choose a cluster with --on.");
  }
  const Path standard = xdg_folder("XDG_STATE_HOME", ".local/state") / "muster/staging";
  job.mutable_staging()->set_folder(job.staging_folder().empty() ? standard.native() : job.staging_folder());
  return {};
}

std::string DetachedLauncher::note_in(std::string_view handle) {
  return std::string(handle.substr(std::min(without_note(handle).size() + 1, handle.size())));
}

}  // namespace muster
