#include "bundle/python/elf.hpp"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/architecture.hpp"
#include "base/text.hpp"

namespace muster {
namespace {

// Past these a file is damaged. They bound the work that its counts and offsets can cause.
constexpr size_t max_entries = 512;
constexpr size_t max_text = 1 << 16;

// Reads through a cache of pages. All that lies past the end reads as zeros, which end every ELF list.
class Pages {
 public:
  explicit Pages(Fd file) : file_(std::move(file)) {}

  template <class T>
  T read(uint64_t offset) {
    std::array<char, sizeof(T)> bytes;
    for (size_t done = 0; done < sizeof(T);) done += from(offset + done).copy(&bytes[done], sizeof(T) - done);
    return std::bit_cast<T>(bytes);
  }

  std::string text(uint64_t offset) {
    std::string text;
    while (text.size() < max_text) {
      const std::string_view part = from(offset + text.size());
      text += part.substr(0, part.find('\0'));
      if (part.contains('\0')) break;
    }
    return text;
  }

 private:
  std::string_view from(uint64_t offset) {
    constexpr size_t page_size = 4096;
    const auto [page, is_new] = pages_.try_emplace(offset / page_size, page_size, '\0');
    if (is_new) std::ignore = read_at(file_.get(), page->second, page->first * page_size, "");
    return std::string_view(page->second).substr(offset % page_size);
  }

  Fd file_;
  std::map<uint64_t, std::string> pages_;
};

// Calls `visit` with each record of a list in which each gives the distance to the next.
template <class Record, class Visit>
void follow(Pages& file, uint64_t offset, Elf64_Word Record::* next, Visit visit) {
  for (size_t count = 0; count < max_entries; ++count) {
    const auto record = file.read<Record>(offset);
    visit(record, offset);
    if (record.*next == 0) return;
    offset += record.*next;
  }
}

void read_dynamic(Pages& file, const std::vector<Elf64_Phdr>& segments, uint64_t start, Elf& elf) {
  std::multimap<int64_t, uint64_t> tags;
  while (tags.size() < max_entries) {
    const auto entry = file.read<Elf64_Dyn>(start + tags.size() * sizeof(Elf64_Dyn));
    if (entry.d_tag == DT_NULL) break;
    tags.emplace(entry.d_tag, entry.d_un.d_val);
  }
  const auto table = [&](int64_t tag) -> std::optional<uint64_t> {
    const auto found = tags.find(tag);
    for (const auto& segment : segments) {
      if (found != tags.end() && segment.p_type == PT_LOAD && found->second - segment.p_vaddr < segment.p_filesz) {
        return found->second - segment.p_vaddr + segment.p_offset;
      }
    }
    return std::nullopt;
  };
  const auto strings = table(DT_STRTAB);
  if (!strings) return;
  const auto text = [&](uint64_t index) { return file.text(*strings + index); };

  elf.has_runpath = tags.contains(DT_RUNPATH);
  for (const auto& [tag, value] : tags) {
    if (tag == DT_NEEDED) elf.needed.push_back(text(value));
    if (tag == (elf.has_runpath ? DT_RUNPATH : DT_RPATH)) elf.library_path = text(value);
  }
  if (const auto needs = table(DT_VERNEED)) {
    follow(file, *needs, &Elf64_Verneed::vn_next, [&](const Elf64_Verneed& library, uint64_t offset) {
      auto& versions = elf.needed_versions[text(library.vn_file)];
      follow(file, offset + library.vn_aux, &Elf64_Vernaux::vna_next, [&](const Elf64_Vernaux& version, uint64_t) {
        if ((version.vna_flags & VER_FLG_WEAK) == 0) versions.insert(text(version.vna_name));
      });
    });
  }
  if (const auto definitions = table(DT_VERDEF)) {
    follow(file, *definitions, &Elf64_Verdef::vd_next, [&](const Elf64_Verdef& version, uint64_t offset) {
      elf.defined_versions.insert(text(file.read<Elf64_Verdaux>(offset + version.vd_aux).vda_name));
    });
  }
}

}  // namespace

std::optional<Elf> read_elf(const Path& path) {
  auto opened = open_file(path, O_RDONLY);
  if (!opened) return std::nullopt;
  Pages file(*std::move(opened));
  const auto header = file.read<Elf64_Ehdr>(0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_phnum == 0 || header.e_phnum > max_entries) {
    return std::nullopt;
  }
  std::vector<Elf64_Phdr> segments(header.e_phnum);
  for (size_t i = 0; i < segments.size(); ++i) {
    segments[i] = file.read<Elf64_Phdr>(header.e_phoff + i * sizeof(Elf64_Phdr));
  }

  Elf elf{.machine = header.e_machine};
  if (const auto found = std::ranges::find(segments, PT_INTERP, &Elf64_Phdr::p_type); found != segments.end()) {
    elf.loader = file.text(found->p_offset);
  }
  if (const auto found = std::ranges::find(segments, PT_DYNAMIC, &Elf64_Phdr::p_type); found != segments.end()) {
    read_dynamic(file, segments, found->p_offset, elf);
  }
  return elf;
}

uint32_t Elf::needed_glibc() const {
  uint32_t newest = 0;
  for (const auto& versions : needed_versions | std::views::values) newest = std::max(newest, newest_glibc(versions));
  return newest;
}

uint32_t newest_glibc(const std::set<std::string>& versions) {
  constexpr std::string_view label = "GLIBC_2.";
  uint32_t newest = 0;
  for (std::string_view version : versions) {
    if (!version.starts_with(label)) continue;
    version.remove_prefix(label.size());
    newest = std::max(newest, parse_number<uint32_t>(version.substr(0, version.find('.'))).value_or(0));
  }
  return newest;
}

std::string machine_name(uint16_t machine) {
  const auto* const known = std::ranges::find(architectures, machine, &Architecture::machine);
  return known == architectures.end() ? fmt("ELF machine {}", machine) : std::string(known->name);
}

}  // namespace muster
