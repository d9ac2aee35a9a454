#include "engine/ssh/options.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "engine/standby/addresses.hpp"
#include "job/settings.hpp"

namespace muster::ssh {

Result<Facts> read_options(const Job& job) {
  Facts facts;
  std::vector<std::string> command{"ssh"};
  std::vector<std::string> configuration;
  for (const auto& [key, value] : job.engine_options()) {
    const Setting option{value, fmt("engine option `{}`", key), job.folder()};
    if (key == "command") {
      command = split(value, ' ');
      if (command.empty()) return option.refuse("it is empty", "Write it as in command=\"ssh -i KEY\".");
    } else if (key == "config") {
      TRY(option.blame(read_file(option.as_path())));
      configuration = {"-F", option.as_path()};
    } else if (key == "subnet") {
      TRY(option.blame(standby::Subnet::parse(value)));
      facts.set_subnet(value);
    } else {
      return option.refuse("SSH has no such option",
                           suggest(key, std::vector<std::string>{"command", "config", "subnet"}));
    }
  }
  command.append_range(configuration);
  facts.mutable_command()->Assign(command.begin(), command.end());
  return facts;
}

Facts facts_of(const Job& job) {
  Facts facts;
  facts.ParseFromString(job.engine_facts());
  return facts;
}

Result<std::string> destination_of(const std::string& host) {
  constexpr uint16_t standard_port = 22;
  constexpr uint16_t first_free_port = 1024;
  const bool has_number = host.contains("]:") || std::ranges::count(host, ':') == 1;
  if (is_url(host) || !has_number) return host;
  const std::string name = host.substr(0, host.rfind(':'));
  const std::string number = host.substr(name.size() + 1);
  // MPICH and Horovod mean a number of slots by it.
  if (const auto port = parse_number<uint16_t>(number); port == standard_port || port >= first_free_port) {
    return "ssh://" + host;
  }
  return fail_usage(fmt("the `:{}` of `{}` may be a number of tasks or a port", number, host),
                    fmt("Write `{} slots={}` or `ssh://{}`.", name, number, host));
}

}  // namespace muster::ssh
