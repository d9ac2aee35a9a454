#include "engine/slurm/job_folder.hpp"

#include <cstdio>

#include "base/stored_format.hpp"
#include "base/text.hpp"
#include "staging/job_files.hpp"

namespace muster::slurm {
namespace {

constexpr StoredFormat contact_format{"slurm-contact", 1};
constexpr size_t length_digits = 10;

Result<std::string> read_input(size_t size) {
  std::string data(size, '\0');
  if (std::fread(data.data(), 1, size, stdin) != size) return fail("the ticket is cut short");
  return data;
}

}  // namespace

JobFolder::JobFolder(const Job& job) : folder_(Path(job.staging().folder()) / area::jobs / job.id()) {}

Result<> JobFolder::put_contact(const std::string& address) const {
  Contact contact;
  contact.set_address(address);
  return publish_file(folder_ / "contact", contact_format.encode(contact));
}

Result<std::optional<std::string>> JobFolder::contact() const {
  auto stored = FolderStore(folder_).get_all("contact");
  if (is_absent(stored)) return std::nullopt;
  return TRY(contact_format.decode<Contact>(TRY(std::move(stored)), (folder_ / "contact").native())).address();
}

Result<std::string> JobFolder::read_output() const { return FolderStore(folder_).get_all(output().filename()); }

Facts facts_of(const Job& job) {
  Facts facts;
  facts.ParseFromString(job.engine_facts());
  return facts;
}

std::string name_of(const Job& job) { return "muster-" + job.id(); }

std::string frame_ticket(std::string_view ticket) { return fmt("{:0{}}{}", ticket.size(), length_digits, ticket); }

Result<std::string> read_ticket() {
  return read_input(parse_number<uint32_t>(TRY(read_input(length_digits))).value_or(0));
}

}  // namespace muster::slurm
