#include <elf.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include "base/process.hpp"
#include "base/real_path.hpp"
#include "base/text.hpp"
#include "bundle/node_cache.hpp"
#include "bundle/python/environment.hpp"
#include "bundle/python/layout.hpp"
#include "bundle/python/mirror.hpp"
#include "bundle/python/processor.hpp"
#include "bundle/python/system_libraries.hpp"
#include "bundle/upload.hpp"
#include "support/foreign.hpp"
#include "support/support.hpp"

namespace muster::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

std::string output_of(std::vector<std::string> arguments, std::optional<Variables> variables = {}) {
  const auto run = must(capture({.arguments = std::move(arguments), .variables = std::move(variables), .folder = "/"}));
  if (run.status.code != 0 || !run.errors.empty()) throw std::runtime_error(run.status.describe() + ": " + run.errors);
  return std::string(trim(run.output));
}

const std::string& base_python() {
  static const std::string python = output_of({"python3", "-c", "import sys; print(sys._base_executable)"});
  return python;
}

// Sets one of our own variables for as long as it lives.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name), before_(variable(name)) {
    ::setenv(name, value.c_str(), 1);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

// A real venv in client/project/.venv, and a node to ship it to.
class Python : public ::testing::Test {
 protected:
  void make_venv(const std::string& option = "--symlinks") {
    output_of({base_python(), "-m", "venv", "--without-pip", option, venv});
    site = output_of({python, "-c", "import site; print(site.getsitepackages()[0])"});
  }

  void compile(const Path& library, std::string_view source, const std::vector<std::string>& flags = {}) const {
    must(make_folders(library.parent_path()));
    std::vector<std::string> command = {"gcc", "-shared", "-fPIC", "-o", library, root.write("source.c", source)};
    command.append_range(flags);
    output_of(command);
  }

  static std::vector<std::string> files_below(const PythonEnvironment& environment, const Path& folder) {
    std::vector<std::string> files;
    const std::string start = folder / "";
    for (const Item& item : environment.listing.items) {
      if (item.kind != Item::Kind::folder && item.source.starts_with(start)) {
        files.push_back(item.source.substr(start.size()));
      }
    }
    return files;
  }

  // Takes the real path to a node, and then removes the client's files.
  void ship(const PythonEnvironment& environment) {
    FolderStore store(root / "store");
    auto upload = must(Upload::plan({environment.listing}, store, {.area = "environments"}));
    must(upload.send({}));
    tree = must(must(NodeCache::open(root / "node")).obtain(upload.bundles()[0], {.store = &store})).root;
    must(remove_tree(root / "client"));
    must(make_folders(root / "scratch"));
    shipped = must(activate_shipped(environment.launch, tree, root / "scratch", variables));
  }

  std::string run(const std::string& code) const { return output_of({shipped, "-c", code}, variables); }

  TemporaryFolder root;
  Path project = root / "client/project";
  Path venv = project / ".venv";
  Path python = venv / "bin/python";
  Path site;
  Path tree;
  Path shipped;
  Variables variables = {{"PATH", "/usr/bin:/bin"}};
};

TEST_F(Python, AVenvRunsFromTheTreeAlone) {
  make_venv();
  root.write(site / "tool.py", "def main(): print('tool')");
  root.write(venv / "bin/tool", "#!" + python.native() + "\nimport tool; tool.main()", 0755);
  root.write(venv / "bin/wrapper", "#!/usr/bin/env sh\necho wrapper", 0755);
  root.write(venv / "pip.conf", "password");
  fs::create_symlink(root.write("client/elsewhere/linked.py", "name = 'linked'"), site / "linked.py");
  fs::create_symlink(root.write("client/elsewhere/pack/__init__.py", "").parent_path(), site / "pack");
  fs::create_symlink("loop", site / "loop");
  fs::create_symlink(root / "client", site / "above");
  compile(root / "client/libs/libhelper.so", "int helper() { return 7; }");
  compile(root / "client/near/libnear.so", "int near() { return 6; }");
  compile(site / "libuser.so", "int helper(), near(); int answer() { return helper() * near(); }",
          {"-L" + (root / "client/libs").native(), "-L" + (root / "client/near").native(), "-lhelper", "-lnear",
           "-Wl,-rpath," + (root / "client/libs").native() + ":$ORIGIN/../../../../../near"});

  const auto environment = must(describe_environment(python));
  EXPECT_THAT(environment.warnings, ElementsAre(HasSubstr("above itself")));
  EXPECT_THAT(files_below(environment, "/"),
              AllOf(Not(Contains(EndsWith("pip.conf"))), Not(Contains(HasSubstr("site-packages/pip/"))),
                    Not(Contains(EndsWith("/libc.so.6"))), Not(Contains(HasSubstr(".opt-1.pyc")))));
  variables["PYTHONHOME"] = "/nodes/own";
  ship(environment);

  EXPECT_EQ(run("import ssl, sqlite3, ctypes, pack, linked; print(linked.name)"), "linked");
  EXPECT_EQ(run("import ssl; print(ssl.create_default_context().cert_store_stats()['x509'] > 0)"), "True");
  EXPECT_THAT(run("import os; print(os.path.realpath(os.__file__))"), StartsWith(tree));
  EXPECT_THAT(run("import sys, subprocess; subprocess.run([sys.executable, '-c', 'import os; print(os.__file__)'])"),
              StartsWith(tree));
  EXPECT_EQ(output_of({"sh", "-c", "tool; wrapper"}, variables), "tool\nwrapper");
  EXPECT_EQ(variables["VIRTUAL_ENV"], tree / tree_path(venv));
  EXPECT_EQ(run(fmt("import ctypes; print(ctypes.CDLL('{}/libuser.so').answer())", (tree / tree_path(site)).native())),
            "42");
  // What the node has already is not put in front of its own programs.
  EXPECT_THAT(must(list_folder(root / "scratch/libraries")),
              AllOf(Contains("libhelper.so"), Not(Contains("libnear.so")), Not(Contains("libz.so.1"))));

  // The tree had no bytecode for the tool. It is kept beside the tree, and read from there.
  const auto imports = must(capture({.arguments = {shipped, "-v", "-c", "import tool"}, .variables = variables}));
  EXPECT_THAT(imports.errors, HasSubstr("matches " + (tree / tree_path(site) / "tool.py").native()));
  EXPECT_FALSE(is_folder(tree / tree_path(site) / "__pycache__"));
}

TEST_F(Python, CopiesAndSourcesOutsideTheEnvironmentRun) {
  make_venv("--copies");
  root.write("client/other/src/edited/__init__.py", "");
  root.write(site / "edited.pth", "# a comment\r\n" + (root / "client/other/src").native() + "\r\n");
  root.write("client/extra/on_path.py", "");
  root.write("client/extra/sitecustomize.py", "mine = True");
  root.write("client/built/code/found.py", "");
  root.write(site / "built-1.dist-info/direct_url.json",
             fmt(R"({{"url": "file://{}/client/b%75ilt", "dir_info": {{"editable": true}}}})", root.path().native()));
  root.write(site / "_built_editable.py", fmt("path = '{}/client/built/code/found.py'", root.path().native()));
  const Setting path("PYTHONPATH", root / "client/extra");
  ship(must(describe_environment(python)));
  EXPECT_THAT(run("import os, edited, on_path; print(os.__file__)"), StartsWith(tree));
  EXPECT_EQ(run("import sitecustomize; print(sitecustomize.mine)"), "True");
  EXPECT_EQ(run("import os, _built_editable as finder; print(os.path.exists(finder.path))"), "True");
}

TEST_F(Python, AVenvMadeThroughALinkFindsItsBaseInTheTree) {
  const Path link = root / "client/tools/python3";
  must(make_folders(link.parent_path()));
  fs::create_symlink(base_python(), link);
  EXPECT_EQ(must(describe_environment(link)).launch.interpreter(), tree_path(must(real_path(link))));
  output_of({link, "-m", "venv", "--without-pip", venv});
  ship(must(describe_environment(python)));
  EXPECT_THAT(run("import ssl; print(ssl.__file__)"), StartsWith(tree));
}

TEST_F(Python, AnEditableProjectShipsItsCodeAndNothingElse) {
  make_venv();
  root.write(site / "project.pth", project.native());
  root.write(project / ".gitignore", "*.so\nlib/\n_version.py\n*.egg-info\n*.ckpt\nbuild/\nlocal.py\n");
  const std::vector<std::string> wanted = {"pack/__init__.py", "pack/_version.py", "pack/fast.so",
                                           "pack/lib/libx.so", "pack/vocab.txt",   "space/inner/a.py",
                                           "train.py",         "configs/a.yaml",   "pack.egg-info/PKG-INFO"};
  for (const auto& file : wanted) root.write(project / file, "");
  for (const auto* file : {".git/HEAD", ".env", "pack/.env", "pack/best.ckpt", "pack/__pycache__/a.pyc", "data/1.png",
                           "model.pt", "build/lib/pack/a.py", "local.py", "space/table.csv", "muster-runs/1/a.py"}) {
    root.write(project / file, "");
  }
  auto files = files_below(must(describe_environment(python)), project);
  std::erase_if(files, [](const std::string& file) { return file.starts_with(".venv/"); });
  EXPECT_THAT(files, ::testing::UnorderedElementsAreArray(wanted));
}

TEST_F(Python, EditsInTheWorkingFolderLeaveTheEnvironmentAsItWas) {
  make_venv();
  root.write(site / "project.pth", (project / "src").native() + "\nimport __editable___flat_finder");
  root.write(site / "__editable___flat_finder.py", fmt("MAPPING = {{'flat': '{}/flat'}}", project.native()));
  root.write(project / ".gitignore", "*.so\n");
  for (const auto* file : {"src/pack/__init__.py", "src/pack/fast.so", "flat/__init__.py"})
    root.write(project / file, "");

  const auto first = must(describe_environment(python, project));
  EXPECT_THAT(first.required, UnorderedElementsAre("src/pack/__init__.py", "src/pack/fast.so", "flat/__init__.py"));
  root.write(project / "src/pack/new.py", "");
  const auto second = must(describe_environment(python, project));
  EXPECT_TRUE(std::ranges::equal(first.listing.items, second.listing.items, [](const Item& one, const Item& other) {
    return one.path == other.path && one.stat == other.stat && one.target == other.target;
  }));
  EXPECT_EQ(first.launch.SerializeAsString(), second.launch.SerializeAsString());

  Variables task = {{"PYTHONPATH", "/shim"}};
  activate_working_folder(first.launch, "/task", task);
  EXPECT_EQ(task["PYTHONPATH"], "/shim:/task/src:/task");
}

TEST_F(Python, TheUserSiteIsShippedWithAWarning) {
  make_venv("--system-site-packages");
  const Setting base("PYTHONUSERBASE", root / "client/user");
  const Path user_site = output_of({python, "-m", "site", "--user-site"});
  root.write(user_site / "mine-1.dist-info/RECORD", "mine.py,,\r\n../../../bin/mine,,\r\n\"../../../a,b\",,\r\n");
  root.write("client/user/bin/mine", "#!" + python.native(), 0755);
  root.write("client/user/a,b", "");
  root.write("client/user/bin/unrelated", "");
  const auto environment = must(describe_environment(python));
  EXPECT_THAT(environment.warnings, Contains(HasSubstr("PYTHONNOUSERSITE")));
  EXPECT_THAT(files_below(environment, root / "client/user"),
              UnorderedElementsAre("bin/mine", "a,b", EndsWith("RECORD")));

  must(activate_shipped(environment.launch, "/tree", root / "scratch", variables));
  EXPECT_EQ(variables["PYTHONUSERBASE"], "/tree" + (root / "client/user").native());
  EXPECT_THAT(variables["PATH"], HasSubstr("/client/user/bin:"));
}

TEST_F(Python, FindsInterpretersAndExplainsBadOnes) {
  make_venv();
  EXPECT_EQ(must(find_interpreter(venv / "")), python);
  EXPECT_EQ(must(find_interpreter(python)), python);
  EXPECT_THAT(complaint(find_interpreter(project)), HasSubstr("has no bin/python"));
  EXPECT_THAT(complaint(find_interpreter(root / "missing")), HasSubstr("does not exist"));
  EXPECT_THAT(complaint(find_interpreter(venv / "pyvenv.cfg")), HasSubstr("not executable"));
  EXPECT_THAT(complaint(find_interpreter("python0")), HasSubstr("no such program"));
  EXPECT_THAT(complaint(describe_environment(root.write("broken", "#!/bin/sh\necho no version >&2; exit 3", 0755))),
              HasSubstr("exited with code 3 (no version)"));
  root.write(venv / "pyvenv.cfg", "home = /gone\r\ninclude-system-site-packages = false\r\n");
  EXPECT_THAT(complaint(describe_environment(python)), HasSubstr("`home = /gone`"));

  const Setting path("PATH", venv / "bin");
  EXPECT_EQ(must(find_interpreter("")), python);
  fs::remove(python);
  EXPECT_EQ(must(find_interpreter("")).filename(), "python3");
  fs::remove(venv / "bin/python3");
  fs::create_symlink("/gone/python", python);
  EXPECT_THAT(complaint(find_interpreter(venv)), HasSubstr("/gone/python, which leads nowhere"));
}

TEST_F(Python, ActivatesInPlace) {
  make_venv();
  must(activate_in_place(python, variables));
  must(activate_in_place(python, variables));
  EXPECT_EQ(variables, (Variables{{"PATH", (venv / "bin").native() + ":/usr/bin:/bin"}, {"VIRTUAL_ENV", venv}}));

  const Path conda = root / "conda";
  root.write("conda/conda-meta/state", R"({"env_vars": {"STATE": "s"}})");
  root.write("conda/etc/conda/env_vars.d/a.json", R"({"STATE": "lost", "PACKAGE": "p"})");
  root.write("conda/etc/conda/activate.d/a.sh", "echo noise; export SEEN=\"$STATE\n$CONDA_PREFIX\"; false");
  variables = {{"PATH", "/usr/bin:/bin"}};
  must(activate_in_place(root.write("conda/bin/python", "", 0755), variables));
  EXPECT_EQ(variables, (Variables{{"PATH", (conda / "bin").native() + ":/usr/bin:/bin"},
                                  {"CONDA_PREFIX", conda},
                                  {"CONDA_DEFAULT_ENV", "conda"},
                                  {"STATE", "s"},
                                  {"PACKAGE", "p"},
                                  {"SEEN", "s\n" + conda.native()}}));
}

TEST_F(Python, ANodeIsCheckedBeforeAnythingRuns) {
  const Elf shell = read_elf("/bin/sh").value();
  PythonLaunch fits;
  fits.set_machine(shell.machine);
  fits.set_loader(shell.loader);
  fits.set_glibc(shell.needed_glibc());
  const auto activate = [&](const PythonLaunch& launch) {
    return complaint(activate_shipped(launch, "/tree", root.path(), variables));
  };
  PythonLaunch launch = fits;
  launch.set_machine(shell.machine == EM_AARCH64 ? EM_X86_64 : EM_AARCH64);
  EXPECT_THAT(activate(launch), AllOf(HasSubstr("aarch64"), HasSubstr("x86_64")));
  launch = fits;
  launch.set_loader("/lib/ld-other.so");
  EXPECT_THAT(activate(launch), HasSubstr("needs the loader /lib/ld-other.so"));
  launch = fits;
  launch.set_glibc(99);
  launch.set_glibc_needed_by("/a/b.so");
  EXPECT_THAT(activate(launch), HasSubstr("/a/b.so needs glibc 2.99"));

  auto& library = *fits.add_libraries();
  library.set_name("libstdc++.so.6");
  library.add_versions("GLIBCXX_3.4");
  EXPECT_EQ(activate(fits), "no error");
  library.add_versions("GLIBCXX_9");
  library.set_glibc(99);
  EXPECT_EQ(activate(fits), "no error");
  EXPECT_THAT(must(list_folder(root / "libraries")), IsEmpty());
  library.set_glibc(17);
  EXPECT_EQ(activate(fits), "no error");
  EXPECT_THAT(must(list_folder(root / "libraries")), ElementsAre("libstdc++.so.6"));
  EXPECT_EQ(variables["LD_LIBRARY_PATH"], root / "libraries");
}

TEST_F(Python, TheFilesSayWhatTheInterpreterWould) {
  const Setting path("PYTHONPATH", root.write("client/given/a.py", "").parent_path());
  const auto resolved = [](std::vector<Path> paths) {
    std::erase_if(paths, [](const Path& entry) { return !real_path(entry); });
    for (Path& entry : paths) entry = must(real_path(entry));
    return paths;
  };
  for (const auto* option : {"--symlinks", "--copies", "--system-site-packages"}) {
    must(remove_tree(venv));
    make_venv(option);
    root.write(site / "more.pth", "# note\r\nimport os\r\nmissing\r\n../../../..\r\n");
    root.write(site / "mapped.pth", "import __editable___finder");
    root.write(site / "__editable___finder.py", "MAPPING: dict[str, str] = {'a': '/x/a', 'b.c': '/y z/c'}");
    const Setting no_user_site("PYTHONNOUSERSITE", "1");
    const PythonFacts said = must(probe_python(python));
    const PythonFacts read = must(read_layout(python));
    const auto folders = [&](const PythonFacts& facts) {
      return resolved({facts.prefix, facts.base_prefix, facts.home, facts.stdlib});
    };
    EXPECT_EQ(read.executable, said.executable) << option;
    EXPECT_EQ(read.cache_tag, said.cache_tag) << option;
    EXPECT_EQ(folders(read), folders(said)) << option;
    EXPECT_EQ(resolved(read.sites), resolved(said.sites)) << option;
    EXPECT_EQ(resolved(read.search_path), resolved(said.search_path)) << option;
    ASSERT_EQ(read.mapped.size(), 2);
    EXPECT_EQ(read.mapped[1].package, said.mapped.at(1).package);
    EXPECT_EQ(read.mapped[1].source, said.mapped.at(1).source);
  }
}

TEST_F(Python, OneForAnotherArchitectureIsDescribedWithoutRunningIt) {
  const Path prefix = root / "client/other";
  const Path interpreter = root.write(prefix / "bin/python3", disguised("/bin/sh"), 0755);
  EXPECT_THAT(complaint(describe_environment(interpreter)), HasSubstr("has no standard library"));
  for (const auto* file :
       {"os.py", "__pycache__/os.cpython-312.pyc", "__pycache__/os.cpython-39.pyc", "site-packages/a.py"}) {
    root.write(prefix / "lib/python3.12" / file, "");
  }
  fs::create_directory_symlink("python3.12", prefix / "lib/python3.1");

  const auto environment = must(describe_environment(interpreter));
  EXPECT_THAT(files_below(environment, prefix),
              UnorderedElementsAre("bin/python3", "lib/python3.12/os.py", "lib/python3.12/site-packages/a.py",
                                   "lib/python3.12/__pycache__/os.cpython-312.pyc"));
  EXPECT_EQ(environment.launch.machine(), other_architecture.machine);
  EXPECT_EQ(environment.launch.glibc(), read_elf("/bin/sh").value().needed_glibc());
}

TEST_F(Python, OnlyTheMakersWheelsAreTakenToNeedAvx) {
  root.write("site/jaxlib-0.1.dist-info/WHEEL", "Tag: cp314-cp314-manylinux_2_27_x86_64");
  root.write("site/tensorflow_cpu-2.1.dist-info/WHEEL", "Tag: cp314-cp314-manylinux_2_27_x86_64");
  root.write("site/tensorflow-2.1.dist-info/WHEEL", "Tag: cp314-cp314-linux_x86_64");
  root.write("site/tensorflow_text-2.1.dist-info/WHEEL", "Tag: cp314-cp314-manylinux_2_27_x86_64");
  PythonLaunch launch;
  launch.set_machine(EM_AARCH64);
  note_processor_features({.sites = {root / "site"}}, launch);
  EXPECT_EQ(launch.processor_features_size(), 0);
  launch.set_machine(EM_X86_64);
  note_processor_features({.sites = {root / "site"}}, launch);
  EXPECT_EQ(launch.processor_features().at("avx"), "jaxlib and tensorflow_cpu");
}

// JAX is not among the unit tests' needs, so this stands in for the two modules that the shim relies on.
TEST_F(Python, TheShimFillsInABareJaxCall) {
  root.write("path/jax/__init__.py", "from jax import distributed");
  root.write("path/jax/distributed.py", "from jax._src.distributed import initialize");
  root.write("path/jax/_src/distributed.py",
             "def initialize(coordinator_address=None, num_processes=None, process_id=None):\n"
             "  print(num_processes, process_id)");
  variables = {{"PYTHONPATH", root / "path"}, {"JAX_NUM_PROCESSES", "4"}, {"JAX_PROCESS_ID", "3"}};
  must(write_startup_shim(root / "scratch", variables));
  shipped = base_python();
  EXPECT_EQ(run("import jax; jax.distributed.initialize(); jax.distributed.initialize('a:1', 2)"), "4 3\n2 None");
}

RC_GTEST_PROP(ElfProperty, DamagedFilesAreSurvived, (const std::vector<std::pair<uint16_t, char>>& damage)) {
  static const std::string whole = must(read_file("/bin/true"));
  const TemporaryFolder root;
  RC_ASSERT(std::ranges::contains(read_elf(root.write("whole", whole)).value().needed, "libc.so.6"));
  std::string bytes = whole.substr(0, *rc::gen::inRange<size_t>(whole.size() / 2, whole.size() * 4));
  for (const auto& [place, byte] : damage) bytes[(place % 2 == 0 ? place % 4096 : place) % bytes.size()] = byte;
  const auto elf = read_elf(root.write("damaged", bytes));
  RC_ASSERT(!elf || bytes.starts_with(ELFMAG));
}

}  // namespace
}  // namespace muster::testing
