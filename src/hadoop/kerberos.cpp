#include "hadoop/kerberos.hpp"

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "base/crypto.hpp"
#include "base/process.hpp"
#include "kerberos/protocol.hpp"

// See cmake/companions.cmake.
extern const char companion_start[] asm("_binary_muster_kerberos_start");
extern const char companion_end[] asm("_binary_muster_kerberos_end");

namespace muster::hadoop {
namespace {

using kerberos::Reply;
using kerberos::Request;

// The hints for troubles that are not about the user's own credentials, by a part of MIT's message.
constexpr auto advice = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"libgssapi_krb5", "Have MIT Kerberos installed on this machine (libgssapi-krb5-2 or krb5-libs)."},
    {" KDC for", "Check that this machine reaches the KDC, and that /etc/krb5.conf or KRB5_CONFIG names it."},
    {"onfiguration", "Correct /etc/krb5.conf, or set KRB5_CONFIG to a copy of the cluster's."},
    {"Clock skew", "Set this machine's clock."},
    {"Server ", "The site files must name each server by its full host name, as its principal does."},
});

Failure explain(const KerberosLogin& login, const std::string& reason) {
  for (const auto& [mark, hint] : advice) {
    if (reason.contains(mark)) return fail("Kerberos: " + reason, std::string(hint));
  }
  if (!login.has_keytab()) {
    return fail(fmt("you have no valid Kerberos ticket: {}", reason),
                fmt("Run `kinit{}`, or submit with --engine-option keytab=FILE.",
                    login.has_principal() ? " " + login.principal() : ""));
  }
  // The library blames the empty cache that it was meant to fill.
  const bool has_no_key = reason.contains("MEMORY:") || reason.contains("cache collection");
  return fail(fmt("cannot log in{} with the keytab {}: {}", login.has_principal() ? " as " + login.principal() : "",
                  login.keytab(), has_no_key ? "it holds no such key" : reason),
              "See what it holds with `klist -k FILE`, and choose with --engine-option principal=NAME. A keytab is "
              "void once the password has changed.");
}

}  // namespace

class KerberosCompanion {
 public:
  static KerberosCompanion& of(const KerberosLogin& login) {
    static std::mutex mutex;
    static auto& all = *new std::map<std::string, KerberosCompanion>;  // Threads may use it until the very end.
    const std::scoped_lock lock(mutex);
    return all.try_emplace(login.SerializeAsString(), login).first->second;
  }

  explicit KerberosCompanion(KerberosLogin login) : login_(std::move(login)) {}

  uint32_t new_context() { return ++contexts_; }

  Result<kerberos::Message<Reply>> ask(Request request, uint32_t context, std::string_view data) {
    const std::scoped_lock lock(mutex_);
    if (!requests_) TRY(start());
    const bool sent = kerberos::send<Request>(requests_.get(), {request, context, std::string(data)});
    auto reply = sent ? kerberos::receive<Reply>(replies_.get()) : std::nullopt;
    if (!reply) {
      requests_ = {};
      return fail(fmt("the Kerberos companion {}", wait_for(process_).describe()),
                  "If it names a missing GLIBC version, use a `muster` that was built for this system.");
    }
    if (reply->kind == Reply::failed) return explain(login_, reply->data);
    return *std::move(reply);
  }

 private:
  Result<> start() {
    Variables variables = current_variables();
    if (login_.has_keytab()) {
      if (const auto readable = read_file(login_.keytab()); !readable) {
        return fail_usage("the keytab: " + readable.error().message, "Correct --engine-option keytab=FILE.");
      }
      // The library then fetches and refreshes tickets by itself, and the user's own cache stays as it is.
      variables["KRB5_CLIENT_KTNAME"] = "FILE:" + login_.keytab();
      variables["KRB5CCNAME"] = "MEMORY:muster";
    }
    const Fd program = TRY(memory_file({companion_start, companion_end}));
    Pipe requests = TRY(make_pipe());
    Pipe replies = TRY(make_pipe());
    // In its own session it survives Ctrl-C, after which it is needed to stop the job.
    const auto process = spawn({.arguments = {"muster-kerberos", login_.principal()},
                                .program = fmt("/proc/self/fd/{}", program.get()),
                                .variables = std::move(variables),
                                .input = requests.read.get(),
                                .output = replies.write.get(),
                                .errors = STDERR_FILENO,
                                .own_session = true});
    if (!process) {
      return fail("cannot start the Kerberos companion: " + process.error().message,
                  "Submit from a machine that has glibc, and lets programs run from memory.");
    }
    process_ = *process;
    requests_ = std::move(requests.write);
    replies_ = std::move(replies.read);
    return {};
  }

  KerberosLogin login_;
  std::atomic<uint32_t> contexts_ = 0;
  std::mutex mutex_;
  pid_t process_ = 0;
  Fd requests_;
  Fd replies_;
};

Result<std::string> kerberos_principal(const KerberosLogin& login) {
  return TRY(KerberosCompanion::of(login).ask(Request::identify, 0, {})).data;
}

// Like Hadoop's own client, it sends the Kerberos token without SPNEGO's wrapping, as there is no other to offer.
Result<std::string> negotiate_header(const KerberosLogin& login, const std::string& host) {
  return "Negotiate " + to_base64(TRY(KerberosContext(login).begin_with_service("HTTP", host)));
}

KerberosContext::KerberosContext(const KerberosLogin& login)
    : companion_(KerberosCompanion::of(login)), number_(companion_.new_context()) {}

KerberosContext::~KerberosContext() { std::ignore = companion_.ask(Request::end, number_, {}); }

Result<std::string> KerberosContext::begin_with_principal(const std::string& principal) {
  return TRY(companion_.ask(Request::begin_with_principal, number_, principal)).data;
}

Result<std::string> KerberosContext::begin_with_service(const std::string& service, const std::string& host) {
  return TRY(companion_.ask(Request::begin_with_service, number_, fmt("{}@{}", service, host))).data;
}

Result<std::string> KerberosContext::finish(const std::string& token) {
  auto reply = companion_.ask(Request::proceed, number_, token);
  if (!reply || reply->kind != Reply::done) return fail("the server could not prove by Kerberos who it is");
  return std::move(reply->data);
}

Result<std::string> KerberosContext::wrap(std::string_view data, bool encrypted) {
  return TRY(companion_.ask(encrypted ? Request::encrypt : Request::sign, number_, data)).data;
}

Result<std::string> KerberosContext::unwrap(std::string_view token, bool encrypted) {
  auto reply = companion_.ask(Request::unwrap, number_, token);
  if (!reply || (encrypted && reply->kind != Reply::decrypted)) return fail("a message fails its Kerberos check");
  return std::move(reply->data);
}

}  // namespace muster::hadoop
