#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/model_run.hpp"
#include "cli/page.hpp"
#include "cli/terminal.hpp"
#include "infer/serve/rest_api.hpp"

namespace muster {
namespace {

constexpr uint16_t serving_port = 8501;  // TensorFlow Serving's.
constexpr uint32_t usual_queue = 1024;
constexpr size_t shortest_token = 16;
constexpr Duration draining_patience = std::chrono::seconds(10);
constexpr auto token_hint = "Make one with `(umask 077; openssl rand -hex 32 > token)`, and give --token-file token.";

Result<std::string> read_token(const Settings& flags) {
  const Setting* file = flags.last("token-file");
  if (file == nullptr) return "";
  std::string token(trim(TRY(file->blame(read_file(file->as_path())))));
  if (token.size() >= shortest_token && !token.contains('\n')) return token;
  return file->refuse(fmt("the token must be one line of {} or more characters", shortest_token), token_hint);
}

Result<infer::OpenPort> listen_as_asked(Loop& loop, const Settings& flags, bool has_token) {
  const std::string text = flags.text("listen", "127.0.0.1");
  const auto port = parse_number<uint16_t>(text);
  const auto address = port ? Address{"127.0.0.1", *port} : Address::parse(text, serving_port);
  if (!address) return fail_usage(fmt("--listen: `{}` is not HOST:PORT or PORT", text));
  return infer::open_http_port(loop, *address, [&](bool is_loopback) -> Result<> {
    if (is_loopback || has_token) return {};
    return fail_usage(fmt("others can reach {}, so it needs a token", address->text()), token_hint);
  });
}

Result<std::string> model_name(const Settings& flags, const Path& model) {
  Path path = std::filesystem::absolute(model).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  std::string name = flags.text("name", (is_folder(path) ? path.filename() : path.stem()).native());
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || std::strchr("-_.", letter); };
  if (std::ranges::all_of(name, is_plain)) return name;
  return fail_usage(fmt("`{}` cannot be part of a URL", name), "Give a --name of letters, digits, `-`, `_` and `.`.");
}

}  // namespace

Result<int> perform_serve(const Invocation& invocation) {
  const Settings& flags = invocation.flags;
  if (invocation.operands.empty()) return fail_usage("there is no model to serve", "Write `muster serve MODEL`.");
  const Path model = invocation.operands.front();
  infer::RestApi::Options options{.name = TRY(model_name(flags, model)),
                                  .token = TRY(read_token(flags)),
                                  .most_waiting = TRY(count_option(flags, "max-waiting", usual_queue))};
  Loop loop;
  const infer::OpenPort port = TRY(listen_as_asked(loop, flags, !options.token.empty()));
  const auto page = TRY(open_page(loop, flags));
  ModelRun run(loop, flags);
  TRY(run.prepare(model, true, [] { return Result<>(); }));
  options.version = run.model().version;
  const std::string url = fmt("http://{}/v1/models/{}", port.address.text(), options.name);
  infer::RestApi api(std::move(options), run.feeds(), run.fleet());
  port.serve(api.site());
  page->show(*TRY(run.open_lab()), model);

  TRY(run.start());
  Errand& errand = run.errand();
  const bool started =
      run.timings().measure("start", [&] { return errand.work_until([&] { return run.fleet().is_ready(); }); });
  if (started) {
    errand.view().note("the page is at " + page->link());
    errand.view().note("serving; Ctrl-C stops it");
    print(url + "\n");
    errand.work_until([] { return false; });
  }
  api.close();
  bool is_late = false;
  const Loop::Watch patience = loop.after(draining_patience, [&] { is_late = true; });
  // A signal is how serving is meant to end.
  const bool satisfied = started && errand.was_interrupted();
  if (satisfied) errand.work_until([&] { return api.is_idle() || is_late; });
  const int code = errand.finish(satisfied);
  run.report();
  return code;
}

}  // namespace muster
