#include "web/page.hpp"

#include <boost/json/value.hpp>

#include "base/crypto.hpp"
#include "infer/serve/http_server.hpp"
#include "web/jobs_api.hpp"
#include "web/lab_api.hpp"

// See cmake/page.cmake.
extern const char markup_start[] asm("_binary_muster_markup_start");
extern const char markup_end[] asm("_binary_muster_markup_end");
extern const char script_start[] asm("_binary_muster_script_start");
extern const char script_end[] asm("_binary_muster_script_end");
extern const char style_start[] asm("_binary_muster_style_start");
extern const char style_end[] asm("_binary_muster_style_end");

namespace muster::web {
namespace {

constexpr size_t token_size = 16;
constexpr int forbidden = 403;

// Nothing is loaded from elsewhere, and no text that found its way into the page could run.
constexpr auto content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

HttpResponse guarded(HttpResponse response) {
  response.headers.insert({{"content-security-policy", content_policy},
                           {"x-content-type-options", "nosniff"},
                           {"cross-origin-resource-policy", "same-origin"},
                           {"referrer-policy", "same-origin"},
                           {"cache-control", "no-store"}});
  return response;
}

Result<HttpResponse> built_in_file(const Request& request) {
  const auto file = [](std::string_view type, std::string_view bytes) {
    return HttpResponse{200, {{"content-type", fmt("text/{}; charset=utf-8", type)}}, std::string(bytes)};
  };
  const std::string name = request.method == "GET" ? "/" + join(request.target.path, "/") : "";
  if (name == "/") return file("html", {markup_start, markup_end});
  if (name == "/main.js") return file("javascript", {script_start, script_end});
  if (name == "/page.css") return file("css", {style_start, style_end});
  return no_such_route(request);
}

class ServedPage final : public Page {
 public:
  ServedPage(Loop& loop, infer::OpenPort port) : port_(std::move(port)), jobs_(loop) {
    port_.serve(
        {.screen = [this](const HttpRequest& head) { return screen(head); },
         .answer = [this](const HttpRequest& request,
                          const infer::Site::Respond& respond) { answer(request, respond); },
         .refusal = [](int status,
                       std::string_view reason) { return guarded(error_response({std::string(reason)}, status)); }});
  }

  std::string link() const override { return fmt("http://{}/{}/", port_.address.text(), token_); }
  void show(infer::Lab& lab, const Path& model) override { lab_.emplace(lab, model); }

 private:
  std::optional<HttpResponse> screen(const HttpRequest& head) const {
    const auto target = admit(head, token_);
    return target ? std::nullopt : std::optional(guarded(error_response(target.error(), forbidden)));
  }

  void answer(const HttpRequest& whole, const infer::Site::Respond& send) {
    const Respond respond = [send](Result<HttpResponse> response) {
      send(guarded(response ? *std::move(response) : error_response(response.error())));
    };
    // A body's trailers may have added headers since it was screened.
    auto target = admit(whole, token_);
    if (!target) return respond(error_response(target.error(), forbidden));
    Request request{whole.method, *std::move(target), std::string(whole.body)};
    const std::string area =
        request.target.path.size() > 1 && request.target.path.front() == "api" ? request.part(0) : "";
    if (area == "jobs") return jobs_.answer(std::move(request), respond);
    if (area != "lab") return respond(built_in_file(request));
    if (lab_) return lab_->answer(request, respond);
    if (request.is("GET", "lab")) return respond(json_response({{"model", nullptr}}));
    respond(fail(Error::Kind::absent, "there is no model", "Start the page with `muster web MODEL`."));
  }

  std::string token_ = to_hex(random_bytes(token_size));
  infer::OpenPort port_;
  JobsApi jobs_;
  std::optional<LabApi> lab_;
};

}  // namespace

Result<std::unique_ptr<Page>> Page::open(Loop& loop, uint16_t port) {
  return std::make_unique<ServedPage>(
      loop, TRY(infer::open_http_port(loop, {"127.0.0.1", port}, [](bool) { return Result<>(); })));
}

}  // namespace muster::web
