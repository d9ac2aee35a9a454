#include "bundle/python/requirements.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "base/crypto.hpp"
#include "base/process.hpp"
#include "base/real_path.hpp"
#include "base/text.hpp"
#include "bundle/python/elf.hpp"
#include "bundle/python/layout.hpp"

namespace muster {
namespace {

// In a venv that is complete. Its time is that of the last use.
constexpr const char* finished_mark = "finished";
constexpr auto unused_lifetime = std::chrono::days(14);

// For a line that names a wheel on this disk, what tells one build of it from the next.
Result<std::string> stamp_of_local(const Path& file, std::string_view line) {
  for (const std::string_view lead : {"-e ", "--editable ", "file://"}) {
    if (const size_t at = line.find(lead); at != std::string::npos) line = trim(line.substr(at + lead.size()));
  }
  const std::string name(line.substr(0, line.find_first_of(" \t;[#")));
  const Path path = file.parent_path() / name;
  if (is_folder(path) && (name.starts_with('.') || name.contains('/'))) {
    return fail_usage(fmt("{} names the folder {}, whose edits would not reach the nodes", file.native(), name),
                      "Name a wheel of it, or import it from the working folder, which travels with each job.");
  }
  if (!is_file(path)) return "";
  return fmt("\n{}", std::filesystem::last_write_time(path).time_since_epoch().count());
}

// The file's text, and that of the files which it names with -r and -c.
Result<std::string> text_with_includes(const Path& file, std::set<Path>& seen) {
  if (!seen.insert(TRY(real_path(file))).second) return "";
  std::string text = TRY(read_file(file));
  for (const std::string& line : split(text, '\n')) {
    if (!line.starts_with('#')) text += TRY(stamp_of_local(file, line));
    for (const std::string_view flag : {"-r", "-c", "--requirement", "--constraint"}) {
      const size_t start = line.find_first_not_of(" \t=", flag.size());
      if (!line.starts_with(flag) || start == std::string::npos) continue;
      const Path included = file.parent_path() / trim(line.substr(start, line.find(" #", start) - start));
      if (is_file(included)) text += TRY(text_with_includes(included, seen));
    }
  }
  return text;
}

Result<std::string> name_for(const Requirements& requirements) {
  std::set<Path> seen;
  const std::string text = TRY(text_with_includes(requirements.file, seen));
  const Path like = real_path(requirements.like).value_or("");
  const std::string hash = to_hex(bytes_of(sha256(fmt("{}\n{}\n{}", requirements.file.native(), like.native(), text))));
  return fmt("{}-{}", requirements.architecture, hash.substr(0, 16));
}

// In the file's folder, from which its relative paths start and uv finds the project's settings.
Result<> run_uv(const Requirements& requirements, std::vector<std::string> words, std::string_view goal,
                std::string hint) {
  words.insert(words.begin(), {TRY(find_uv()), "--quiet", "--color", "never"});
  const Captured run = TRY(capture({.arguments = std::move(words), .folder = requirements.file.parent_path()}));
  if (run.status.code == 0) return {};
  return fail(fmt("uv could not {} for {}:\n{}", goal, requirements.architecture, trim(run.errors)), std::move(hint));
}

Result<Path> install_interpreter(const Requirements& requirements, const std::string& version, const Path& cache) {
  const std::string request = fmt("cpython-{}-linux-{}-gnu", version, requirements.architecture);
  const Path folder = cache / "interpreters" / request;
  TRY(run_uv(requirements, {"python", "install", "--no-bin", "--install-dir", folder, request}, "get Python " + version,
             "Set UV_PYTHON_INSTALL_MIRROR to a mirror that this machine reaches, or name an environment instead."));
  for (const std::string& name : TRY(list_folder(folder))) {
    if (name.starts_with("cpython") && is_file(folder / name / "bin/python3")) {
      return real_path(folder / name / "bin/python3");
    }
  }
  return fail(fmt("uv left no Python in {}", folder.native()), "Run `muster cache trim --all`.");
}

// The venv starts out on an interpreter that runs here, which uv needs and which writes the same bytecode.
Result<> make_venv(const Requirements& requirements, const Path& venv, const Path& cache) {
  const Path python = venv / "bin/python";
  std::vector<std::string> words{"venv", "--no-project", venv};
  if (!requirements.like.empty()) words.insert(words.end(), {"--python", requirements.like});
  TRY(run_uv(requirements, words, "make a venv", "Name a working Python for this machine with --python."));
  TRY(run_uv(
      requirements,
      {"pip", "install", "--python", python, "--python-platform", requirements.architecture + "-unknown-linux-gnu",
       "--only-binary", ":all:", "--compile-bytecode", "--requirements", requirements.file},
      "install " + requirements.file.native(),
      "Each package needs a wheel. For one in pure Python that has none, add the line `--no-binary NAME`."));

  const auto libraries = TRY(list_folder(venv / "lib"));
  constexpr std::string_view lead = "python";
  if (libraries.size() != 1 || !libraries.front().starts_with(lead)) {
    return fail(fmt("{} is not CPython", TRY(real_path(python)).native()), "Name another with --python.");
  }
  const Path base = TRY(install_interpreter(requirements, libraries.front().substr(lead.size()), cache));
  // It fails on the tests' samples of bad syntax, and whatever it skips is compiled on the node.
  TRY(capture({.arguments = {python, "-I", "-m", "compileall", "-q", "-j0", "-x", "/(test|idlelib|site-packages)/",
                             TRY(read_layout(base)).stdlib}}));

  if (::unlink(python.c_str()) != 0 || ::symlink(base.c_str(), python.c_str()) != 0) {
    return fail_errno("replace the link", python.native());
  }
  TRY(publish_file(venv / "pyvenv.cfg",
                   fmt("home = {}\ninclude-system-site-packages = false\n", base.parent_path().native()), 0644));
  return publish_file(venv / finished_mark, "");
}

Result<> remove_unused(const Path& venvs) {
  for (const std::string& name : TRY(list_folder(venvs))) {
    std::error_code unfinished;
    const auto used = std::filesystem::last_write_time(venvs / name / finished_mark, unfinished);
    if (unfinished || used < std::chrono::file_clock::now() - unused_lifetime) TRY(remove_tree(venvs / name));
  }
  return {};
}

}  // namespace

bool is_requirements_file(const Path& path) { return is_file(path) && !read_elf(path); }

Result<Path> find_uv() {
  if (const auto uv = find_program("uv", variable("PATH").value_or(""))) return *uv;
  return fail_usage("a requirements file needs `uv`, which is not on PATH",
                    "Install it with `pip install uv`, or name an environment instead.");
}

Result<Path> resolve_requirements(const Requirements& requirements, const Path& cache,
                                  const std::function<void()>& starting) {
  const Path venv = cache / "venvs" / TRY(name_for(requirements));
  const auto reuse = [&] { return ::utimensat(AT_FDCWD, (venv / finished_mark).c_str(), nullptr, 0) == 0; };
  if (reuse()) return venv / "bin/python";

  // It is made in place, as its scripts name their own path.
  starting();
  TRY(make_folders(venv.parent_path()));
  const Fd lock = TRY(open_file(cache / "lock", O_RDWR | O_CREAT));
  if (TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_EX)) != 0) return fail_errno("lock", cache.native());
  if (reuse()) return venv / "bin/python";
  TRY(remove_unused(venv.parent_path()));
  if (const auto made = make_venv(requirements, venv, cache); !made) {
    std::ignore = remove_tree(venv);
    return Failure(made.error());
  }
  return venv / "bin/python";
}

}  // namespace muster
