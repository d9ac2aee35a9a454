// `muster-kerberos [PRINCIPAL]` lends `muster` the site's own GSSAPI library, which a static binary cannot load. So
// every kind of ticket cache, and all of krb5.conf, work as they do for `klist`. It ends when its input does.
#include <dlfcn.h>
#include <gssapi/gssapi.h>

#include <map>
#include <string_view>

#include "kerberos/protocol.hpp"

// The library is opened at run time, so that its absence can be explained.
#define GSS(function) reinterpret_cast<decltype(&::function)>(::dlsym(RTLD_DEFAULT, #function))

namespace muster::kerberos {
namespace {

using Answer = Message<Reply>;

gss_OID_desc identifier(std::string_view bytes) {
  return {static_cast<OM_uint32>(bytes.size()), const_cast<char*>(bytes.data())};
}

// From RFC 1964 and RFC 2743.
gss_OID_desc mechanism = identifier("\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
gss_OID_desc principal_form = identifier("\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");
gss_OID_desc service_form = identifier("\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04");

gss_buffer_desc lend(const std::string& data) { return {data.size(), const_cast<char*>(data.data())}; }

std::string take(gss_buffer_desc& buffer) {
  std::string data(static_cast<const char*>(buffer.value), buffer.length);
  OM_uint32 ignored = 0;
  GSS(gss_release_buffer)(&ignored, &buffer);
  return data;
}

// Makes a call of the library, whose first parameter is always the minor status. Throws the reason for a failure.
template <class Function, class... Arguments>
OM_uint32 call(Function function, Arguments... arguments) {
  OM_uint32 minor = 0;
  const OM_uint32 major = function(&minor, arguments...);
  if (major == GSS_S_COMPLETE || major == GSS_S_CONTINUE_NEEDED) return major;
  // The library numbers even a minor status that says nothing.
  const bool vague = GSS_ROUTINE_ERROR(major) == GSS_S_FAILURE || GSS_ROUTINE_ERROR(major) == GSS_S_NO_CRED;
  OM_uint32 ignored = 0;
  OM_uint32 more = 0;
  gss_buffer_desc text{};
  GSS(gss_display_status)(&ignored, vague ? minor : major, vague ? GSS_C_MECH_CODE : GSS_C_GSS_CODE, nullptr, &more,
                          &text);
  throw Answer{.kind = Reply::failed, .data = take(text)};
}

// The state of one authentication.
class Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() {
    OM_uint32 ignored = 0;
    GSS(gss_delete_sec_context)(&ignored, &context_, nullptr);
    GSS(gss_release_cred)(&ignored, &credentials_);
    for (gss_name_t* name : {&client_, &server_, &found_}) GSS(gss_release_name)(&ignored, name);
  }

  // Each context looks afresh, so that it finds a ticket that has been renewed.
  std::string log_in(const std::string& principal) {
    auto text = lend(principal);
    if (!principal.empty()) call(GSS(gss_import_name), &text, &principal_form, &client_);
    gss_OID_set_desc mechanisms{1, &mechanism};
    OM_uint32 lifetime = 0;  // Asking for it makes the library use a keytab now, and not where it drops the reason.
    call(GSS(gss_acquire_cred), client_, GSS_C_INDEFINITE, &mechanisms, GSS_C_INITIATE, &credentials_, nullptr,
         &lifetime);
    call(GSS(gss_inquire_cred), credentials_, &found_, nullptr, nullptr, nullptr);
    call(GSS(gss_display_name), found_, &text, nullptr);
    return take(text);
  }

  Answer begin(const std::string& server, gss_OID form) {
    auto text = lend(server);
    call(GSS(gss_import_name), &text, form, &server_);
    return proceed({});
  }

  // The ticket is never delegated.
  Answer proceed(const std::string& token) {
    constexpr OM_uint32 flags =
        GSS_C_MUTUAL_FLAG | GSS_C_REPLAY_FLAG | GSS_C_SEQUENCE_FLAG | GSS_C_INTEG_FLAG | GSS_C_CONF_FLAG;
    auto input = lend(token);
    gss_buffer_desc output{};
    const OM_uint32 state = call(GSS(gss_init_sec_context), credentials_, &context_, server_, &mechanism, flags, 0,
                                 nullptr, &input, nullptr, &output, nullptr, nullptr);
    return {.kind = state == GSS_S_COMPLETE ? Reply::done : Reply::unfinished, .data = take(output)};
  }

  Answer wrap(const std::string& data, bool encrypt) {
    auto input = lend(data);
    gss_buffer_desc output{};
    call(GSS(gss_wrap), context_, encrypt ? 1 : 0, GSS_C_QOP_DEFAULT, &input, nullptr, &output);
    return {.data = take(output)};
  }

  Answer unwrap(const std::string& token) {
    auto input = lend(token);
    gss_buffer_desc output{};
    int encrypted = 0;
    call(GSS(gss_unwrap), context_, &input, &output, &encrypted, nullptr);
    return {.kind = encrypted != 0 ? Reply::decrypted : Reply::done, .data = take(output)};
  }

 private:
  gss_name_t client_ = nullptr;
  gss_name_t server_ = nullptr;
  gss_name_t found_ = nullptr;
  gss_cred_id_t credentials_ = nullptr;
  gss_ctx_id_t context_ = nullptr;
};

class Server {
 public:
  explicit Server(std::string principal) : principal_(std::move(principal)) {}

  Answer answer(const Message<Request>& request) try {
    if (::dlopen("libgssapi_krb5.so.2", RTLD_NOW | RTLD_GLOBAL) == nullptr) {
      return {.kind = Reply::failed, .data = ::dlerror()};
    }
    switch (request.kind) {
      case Request::identify:
        return {.data = Context().log_in(principal_)};
      case Request::begin_with_service:
      case Request::begin_with_principal:
        contexts_[request.context].log_in(principal_);
        return contexts_[request.context].begin(
            request.data, request.kind == Request::begin_with_service ? &service_form : &principal_form);
      case Request::proceed:
        return contexts_[request.context].proceed(request.data);
      case Request::sign:
      case Request::encrypt:
        return contexts_[request.context].wrap(request.data, request.kind == Request::encrypt);
      case Request::unwrap:
        return contexts_[request.context].unwrap(request.data);
      case Request::end:
        contexts_.erase(request.context);
    }
    return {};
  } catch (const Answer& failure) {
    return failure;
  }

 private:
  std::string principal_;
  std::map<uint32_t, Context> contexts_;
};

}  // namespace
}  // namespace muster::kerberos

int main(int count, char** words) {
  using namespace muster::kerberos;
  // KRB5_TRACE may name the standard output.
  const int replies = ::dup(STDOUT_FILENO);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  Server server(count > 1 ? words[1] : "");
  while (const auto request = receive<Request>(STDIN_FILENO)) {
    if (!send(replies, server.answer(*request))) break;
  }
  ::_exit(0);  // The site's plug-ins have nothing to finish.
}
