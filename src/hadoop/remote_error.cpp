#include "hadoop/remote_error.hpp"

#include <array>

#include "base/text.hpp"

namespace muster::hadoop {
namespace {

struct Known {
  std::string_view mark;  // In the exception's name, or in its message when another wraps it.
  Error::Kind kind;
  std::string_view hint;
};

constexpr auto known = std::to_array<Known>({
    {"StandbyException", Error::Kind::unreachable, "No server is active; try again once the failover is over."},
    {"RetriableException", Error::Kind::unreachable, "The server is starting or busy; try again shortly."},
    {"FileNotFoundException", Error::Kind::absent, ""},
    {"ApplicationNotFoundException", Error::Kind::absent, ""},
    {"SIMPLE authentication is not enabled", Error::Kind::failed, kerberos_hint},
    {"GSS initiate failed", Error::Kind::failed, login_hint},
    {"QuotaExceededException", Error::Kind::failed,
     "Free some of your HDFS quota, ask for more, or set the staging folder to another place."},
    {"SafeModeException", Error::Kind::failed, "HDFS is read-only in safe mode; try again once it has left it."},
    {"Permission denied", Error::Kind::failed,
     "Ask the administrator for a home folder in HDFS, or set the staging folder to one that you may write."},
});

}  // namespace

Error remote_error(std::string_view exception, std::string_view message) {
  const std::string_view name = exception.substr(exception.find_last_of(".$") + 1);
  message = trim(message);
  Error error{fmt("{} ({})", trim(message.substr(0, message.find('\n'))), name)};
  for (const Known& entry : known) {
    if (error.message.contains(entry.mark)) return {error.message, std::string(entry.hint), entry.kind};
  }
  return error;
}

bool is_exception(const Error& error, std::string_view name) { return error.message.contains(fmt("({})", name)); }

}  // namespace muster::hadoop
