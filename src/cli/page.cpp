#include "cli/page.hpp"

#include <csignal>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/model_run.hpp"
#include "cli/terminal.hpp"

namespace muster {
namespace {

Result<> check_only_jobs(const Settings& flags) {
  for (const Option& option : web_options()) {
    const Setting* given = flags.last(option.name);
    if (given == nullptr || option.name == page_port_option.name) continue;
    return given->refuse("is for a model's devices",
                         "Write `muster web MODEL`. Without one, the page shows the jobs of all clusters.");
  }
  return {};
}

}  // namespace

std::vector<Option> web_options() {
  std::vector<Option> options = model_options({page_port_option, camera_option});
  // The page chooses these for each run.
  constexpr std::array<std::string_view, 6> left_out{"policy", "assign", "batch", "replication", "place", "timings"};
  std::erase_if(options, [&](const Option& option) { return std::ranges::contains(left_out, option.name); });
  return options;
}

Result<std::unique_ptr<web::Page>> open_page(Loop& loop, const Settings& flags) {
  const std::string text = flags.text(page_port_option.name, "0");
  const auto port = parse_number<uint16_t>(text);
  if (!port)
    return fail_usage(fmt("--page-port: `{}` is no port", text),
                      "Give a number up to 65535; the page listens only on loopback.");
  auto page = web::Page::open(loop, *port);
  if (!page) page.error().hint = "Choose another with --page-port.";
  return page;
}

Result<int> perform_web(const Invocation& invocation) {
  const Settings& flags = invocation.flags;
  Loop loop;
  const auto page = TRY(open_page(loop, flags));
  const auto announce = [&] {
    say("open this link; Ctrl-C closes the page");
    print(page->link() + "\n");
  };
  if (invocation.operands.empty()) {
    TRY(check_only_jobs(flags));
    bool is_ending = false;
    const auto end = [&] { is_ending = true; };
    const std::array signals{loop.on_signal(SIGINT, end), loop.on_signal(SIGTERM, end)};
    announce();
    loop.run_until([&] { return is_ending; });
    return 0;
  }

  const Path model = invocation.operands.front();
  ModelRun run(loop, flags);
  TRY(run.prepare(model, false, [] { return Result<>(); }));
  infer::Lab& lab = *TRY(run.open_lab());
  page->show(lab, model);
  TRY(run.start());
  announce();
  Errand& errand = run.errand();
  errand.work_until([] { return false; });
  const int code = errand.finish(errand.was_interrupted());
  if (errand.was_interrupted()) return code;
  lab.end("the job has ended");
  say("the devices have gone, and the page still shows the jobs; Ctrl-C closes it");
  // The errand has the signals, SIGHUP among them.
  loop.run_until([&] { return errand.was_interrupted(); });
  return code;
}

}  // namespace muster
